// Package cuda is a thin binding to the CUDA driver API. The driver, libcuda.so.1 from CUDA 11.4 or
// later, is loaded at run time, so a program builds and starts without it.
//
// The current context belongs to an OS thread. Memory, streams, events and graphs are used inside
// [Context.Do], which sees to that.
package cuda

// #cgo LDFLAGS: -ldl
// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"sync"

	"gocomm/internal/backend/dl"
)

// ErrNoDriver means that the machine has no libcuda.so.1.
var ErrNoDriver = errors.New("the NVIDIA driver's libcuda.so.1 was not found")

// Error is a code other than success from the driver.
type Error int

// The errors that callers tell apart.
const (
	ErrOutOfMemory Error = C.CUDA_OUT_OF_MEMORY
	ErrStubLibrary Error = C.CUDA_STUB_LIBRARY
	ErrNoDevice    Error = C.CUDA_NO_DEVICE
)

func (e Error) Error() string {
	if e == ErrStubLibrary { // the stub cannot name its own error
		return "libcuda.so.1 is the CUDA toolkit's stub, not a driver"
	}
	var name, text *C.char
	if C.gocomm_cuda.GetErrorString == nil ||
		C.cuda_GetErrorName(C.cuda_result(e), &name) != 0 || C.cuda_GetErrorString(C.cuda_result(e), &text) != 0 {
		return fmt.Sprintf("CUDA error %d", int(e))
	}
	return fmt.Sprintf("%s (%s)", C.GoString(text), C.GoString(name))
}

func check(call string, code C.cuda_result) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", call, Error(code))
}

var load = sync.OnceValue(func() error {
	file, err := dl.Open("libcuda.so.1")
	if errors.Is(err, dl.ErrNotFound) {
		return ErrNoDriver
	}
	if err != nil {
		return err
	}
	if missing := C.gocomm_cuda_bind(file.Handle); missing != nil {
		return fmt.Errorf("%s has no %s: the driver must support CUDA 11.4 or later", file.Path, C.GoString(missing))
	}
	return check("cuInit", C.cuda_Init(0))
})

// DriverVersion returns the newest CUDA version that the driver supports, such as "12.4".
func DriverVersion() (string, error) {
	if err := load(); err != nil {
		return "", err
	}
	var code C.int
	if err := check("cuDriverGetVersion", C.cuda_DriverGetVersion(&code)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d.%d", code/1000, code%1000/10), nil
}
