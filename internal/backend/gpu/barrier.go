package gpu

// #include "loop.h"
import "C"

import (
	"errors"
	"runtime/cgo"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
)

// lineUpBytes holds the two buffers of the call that lines the ranks up.
const lineUpBytes = 32

// barrier lets the C loop line the ranks up between calls.
type barrier struct {
	wait func() error
	err  error
	// allReduceRejected means that the ranks cannot line up through NCCL.
	allReduceRejected bool
}

//export gocommGPUBarrier
func gocommGPUBarrier(handle C.uintptr_t) (failed C.int) {
	b, _ := cgo.Handle(handle).Value().(*barrier)
	b.err = b.wait()
	if b.err != nil {
		return 1
	}
	return 0
}

// linesUpByNCCL is true where the control plane is TCP, whose barrier lets the ranks go too far apart.
func (c *comm) linesUpByNCCL() bool {
	return c.job.Bootstrap == job.TCP && c.Size() > 1 && !c.barrier.allReduceRejected
}

// lineUp returns on all ranks at nearly the same time.
func (c *comm) lineUp() error {
	if c.linesUpByNCCL() {
		if err := c.tinyAllReduce(c.check, nil); err != nil || !c.barrier.allReduceRejected {
			return err
		}
	}
	return c.ranks.Barrier()
}

// tinyAllReduce notes if NCCL rejects the call. It then does so on every rank: NCCL_ALGO may allow only
// an algorithm that has no allreduce.
func (c *comm) tinyAllReduce(check func(C.struct_gpu_status) error, cancel *C.int) error {
	send := uintptr(c.lineUpBuffer)
	call := backend.Call{Routine: routine.AllReduce, Type: dtype.Float32, Op: dtype.Sum, Count: 1, Send: send, Recv: send + lineUpBytes/2}
	prepared, err := c.prepare(backend.Batch{Call: call, Calls: 1, Style: backend.Style{HostClock: true}})
	if err != nil {
		return err
	}
	prepared.cancel = cancel
	err = check(C.gocomm_gpu_batch(&prepared, c.pulse(), new(C.int64_t)))
	if errors.Is(markRejection(err), backend.ErrRejected) && c.broken == nil {
		c.barrier.allReduceRejected = true
		return nil
	}
	return err
}
