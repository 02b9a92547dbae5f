// Package host is the backend that runs MPI's collectives on host memory.
package host

// #include "loop.h"
import "C"

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/backend/host/hostmem"
	"gocomm/internal/job"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/bootstrap/mpigroup"
	"gocomm/mpi"
)

// process is what the communicators of one rank share.
type process struct {
	job        *job.Job
	tuned      bool
	reductions *reductions
}

type comm struct {
	*process
	group   *mpi.Comm
	spare   *hostmem.Mapping
	queue   queue
	latest  latestCall
	yielder yielder
}

// Open is called by all ranks.
func Open(j *job.Job, options backend.Options) (backend.Backend, error) {
	if j.Bootstrap == job.TCP {
		const need = "this job has no GPU, and host memory needs MPI"
		if j.NoMPI != nil {
			return nil, fmt.Errorf("%s: %w", need, j.NoMPI)
		}
		return nil, errors.New(need + ". Start every rank with mpirun, or with srun --mpi=pmix or --mpi=pmi2, and leave out --bootstrap tcp")
	}
	if options.TuneHost {
		hostmem.KeepFreedMemory()
	}
	reductions, err := newReductions(j)
	if err != nil {
		return nil, err
	}
	return &process{j, options.TuneHost, reductions}, nil
}

// Connect makes a communicator of its own, which keeps data apart from the messages by which ranks agree.
func (p *process) Connect(ranks bootstrap.Group) (backend.Comm, error) {
	group, isMPI := ranks.(*mpigroup.Group)
	if !isMPI {
		return nil, errors.New("collectives on host memory need MPI, and this job does not use it")
	}
	return (&comm{process: p, group: group.Comm}).Split(0, ranks.Rank())
}

func (*process) Info() backend.Info { return backend.Info{Backend: backend.MPI} }
func (c *comm) Rank() int           { return c.group.Rank() }
func (c *comm) Size() int           { return c.group.Size() }

func (c *comm) Close() error {
	c.latest.free()
	return errors.Join(c.drain(), c.dropSpare(), c.group.Free())
}

func (c *comm) Split(color, key int) (backend.Comm, error) {
	if err := c.drain(); err != nil {
		return nil, err
	}
	group, err := c.group.Split(color, key)
	if err != nil {
		return nil, err
	}
	return &comm{process: c.process, group: group}, nil
}

func (c *comm) Do(call backend.Call) error {
	if err := c.drain(); err != nil {
		return err
	}
	if !c.latest.is(&call) {
		prepared, err := c.prepare(call, blocking)
		if err != nil {
			return err
		}
		c.latest.set(call, prepared)
	}
	return c.runLatest()
}

func (c *comm) Repeat() error {
	if len(c.queue.lengths) > 0 || !c.latest.valid {
		return c.Do(c.latest.call)
	}
	return c.runLatest()
}

func (c *comm) Time(batch backend.Batch) (time.Duration, error) {
	if err := c.drain(); err != nil {
		return 0, err
	}
	prepared, err := c.prepare(batch.Call, blocking)
	if err != nil {
		return 0, err
	}
	pulse := (*C.uint32_t)(unsafe.Pointer(c.job.Watchdog.Pulse()))
	if batch.Detail == nil {
		return timeWhole(&prepared, batch, pulse)
	}
	timeBatch := timeWhole
	if len(batch.Detail.Iterations) > 0 {
		timeBatch = timeIterations
	}
	batch.Detail.Enqueue, err = timeBatch(&prepared, batch, pulse)
	return batch.Detail.Enqueue, err
}

func timeWhole(prepared *C.struct_host_call, batch backend.Batch, pulse *C.uint32_t) (_ time.Duration, err error) {
	var nanoseconds C.int64_t
	switch calls := C.int64_t(batch.Calls); batch.Wait {
	case backend.BarrierEachCall:
		err = check(C.gocomm_host_grouped(prepared, calls, 1, 1, pulse, &nanoseconds))
	case backend.BarrierEachGroup:
		err = check(C.gocomm_host_grouped(prepared, calls, C.int64_t(max(batch.CallsPerGroup, 1)), 0, pulse, &nanoseconds))
	default: // MPI's calls always wait, and cannot be grouped
		err = check(C.gocomm_host_batch(prepared, calls, C.int64_t(batch.Pause), pulse, &nanoseconds))
	}
	return time.Duration(nanoseconds), err
}

func timeIterations(prepared *C.struct_host_call, batch backend.Batch, pulse *C.uint32_t) (total time.Duration, err error) {
	times, flag := batch.Detail.Iterations, map[bool]C.int{true: 1}
	err = check(C.gocomm_host_each_group(prepared, C.int64_t(len(times)), C.int64_t(max(batch.CallsPerGroup, 1)),
		flag[batch.Wait == backend.BarrierEachCall], flag[batch.Wait == backend.BarrierEachGroup], pulse, (*C.int64_t)(&times[0])))
	for _, took := range times {
		total += took
	}
	return total, err
}

func check(code C.int) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("MPI: %w", mpi.Error(code))
}
