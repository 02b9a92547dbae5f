package gpu

// #include <stdint.h>
import "C"

import (
	"runtime/cgo"

	"gocomm/internal/job/bootstrap"
)

// barrier lets the C loop line the ranks up between calls.
type barrier struct {
	ranks bootstrap.Group
	err   error
}

//export gocommGPUBarrier
func gocommGPUBarrier(handle C.uintptr_t) (failed C.int) {
	b, _ := cgo.Handle(handle).Value().(*barrier)
	b.err = b.ranks.Barrier()
	if b.err != nil {
		return 1
	}
	return 0
}
