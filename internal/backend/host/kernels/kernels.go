// Package kernels supplies, in C, the arithmetic that MPI lacks: reductions of float16, bfloat16 and
// fp8, and the division that makes an average. It also has a vectorised sum of float32 and
// float64, and the strided copy that packs tensors.
// kernels.h is the interface for C callers.
package kernels

// #cgo CFLAGS: -O3
// #include "kernels.h"
import "C"

import (
	"unsafe"

	"gocomm/internal/coll/dtype"
)

// Reducer returns an MPI_User_function for a type and an op other than Avg, or nil if there is none.
func Reducer(t dtype.Type, op dtype.Op) unsafe.Pointer {
	return unsafe.Pointer(C.gocomm_reducer(C.enum_kernel_type(t), C.enum_kernel_op(op)))
}
