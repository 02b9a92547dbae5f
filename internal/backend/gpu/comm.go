// Package gpu is the backend that runs NCCL's collectives on GPU memory.
package gpu

import (
	"errors"
	"fmt"
	"runtime"

	"gocomm/cuda"
	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job/bootstrap"
	"gocomm/nccl"
)

// fp8Capability is the first GPU generation that reduces fp8.
const fp8Capability = 90

type comm struct {
	*process
	ranks    bootstrap.Group
	gpus     *nccl.Comm
	stream   *cuda.Stream
	timer    timer
	barrier  barrier
	queue    queue
	scratch  scratch
	shares   shares
	ordering ordering
	// registered is what AllocRegistered has returned.
	registered []*ncclMemory
	// broken is the error for which the communicator was aborted, or that stopped a started call.
	broken error
}

// newComm makes a communicator of ranks, and closes them if it fails. connect runs with the device's context current.
func newComm(p *process, ranks bootstrap.Group, connect func(bootstrap.Group) (*nccl.Comm, error)) (backend.Comm, error) {
	c := &comm{process: p, ranks: ranks}
	err := p.context.Do(func() (err error) {
		c.gpus, err = connect(ranks)
		if err != nil {
			return err
		}
		c.stream, err = p.newStream()
		if err != nil {
			return err
		}
		return c.timer.open(p.context, c.stream)
	})
	if err != nil {
		c.abandon()
		return nil, err
	}
	p.users.Add(1)
	return c, nil
}

// abandon releases what a communicator had got when making it failed. That error is the one worth reporting.
func (c *comm) abandon() {
	_ = c.context.Do(func() error {
		t := &c.timer
		_ = destroyEvents(t.start, t.stop)
		if t.markSource != 0 {
			_ = c.context.Free(t.markSource)
		}
		if t.mark != nil {
			_ = c.context.FreeHost(t.mark)
		}
		if c.gpus != nil {
			_ = c.gpus.Abort() // destroying it would wait for the peers
		}
		if c.stream != nil {
			_ = c.stream.Destroy()
		}
		return nil
	})
	_ = c.ranks.Close()
}

func (p *process) newStream() (*cuda.Stream, error) {
	if p.options.DefaultStream {
		return p.context.DefaultStream(), nil
	}
	return p.context.NewStream()
}

func (p *process) connectByID(ranks bootstrap.Group) (*nccl.Comm, error) {
	id, err := shareID(ranks, nccl.NewUniqueID)
	if err != nil {
		return nil, err
	}
	return nccl.Config(p.options.NCCL).NewComm(id, ranks.Rank(), ranks.Size())
}

// shareID has the first rank make an ID, and broadcasts it.
func shareID(ranks bootstrap.Group, newID func() (nccl.UniqueID, error)) (nccl.UniqueID, error) {
	var own []byte // stays empty after an error, which tells the others not to wait
	var idErr error
	if ranks.Rank() == 0 {
		id, err := newID()
		if err == nil {
			own = id[:]
		}
		idErr = err
	}
	shared, err := ranks.Broadcast(own)
	if err := errors.Join(idErr, err); err != nil {
		return nccl.UniqueID{}, err
	}
	if len(shared) == 0 {
		return nccl.UniqueID{}, errNoID
	}
	return nccl.UniqueID(shared), nil
}

func (c *comm) Rank() int { return c.ranks.Rank() }
func (c *comm) Size() int { return c.ranks.Size() }

func (c *comm) Split(color, key int) (backend.Comm, error) {
	if err := c.drain(); err != nil { // NCCL splits only an idle communicator
		return nil, err
	}
	ranks, err := c.ranks.Split(color, key)
	if err != nil {
		return nil, err
	}
	if c.library.Version.SupportsSplit() != nil {
		return newComm(c.process, ranks, c.connectByID)
	}
	part, err := newComm(c.process, ranks, func(bootstrap.Group) (*nccl.Comm, error) { return c.gpus.Split(color, key) })
	return part, markRejection(err)
}

func (c *comm) Close() error {
	c.shares.free()
	return errors.Join(c.drain(), c.context.Do(func() error {
		// NCCL waits for the graphs that hold its work, so they go first.
		return errors.Join(c.timer.close(c.context), c.deregisterAll(), c.gpus.Destroy(), c.heap.end(len(c.queue.ends)),
			c.scratch.close(), c.queue.close(), c.ordering.close(), c.stream.Destroy())
	}), c.ranks.Close(), c.release())
}

func (c *comm) Supports(call backend.Call) error {
	if call.Routine == routine.Split {
		return nil
	}
	if enqueuers[call.Routine] == nil {
		return fmt.Errorf("the nccl backend has no %s", call.Routine)
	}
	if err := c.library.Version.Supports(call.Type, c.op(call)); err != nil {
		return err
	}
	if !call.Type.Float() || call.Type.Size() > 1 || c.oldestGPU >= fp8Capability {
		return nil
	}
	if call.Routine.Reduces() {
		return fmt.Errorf("fp8 reductions need a GPU of sm%d or later, found sm%d", fp8Capability, c.oldestGPU)
	}
	if flow := call.Routine.Flow(); (flow == routine.Ring || flow == routine.Chain) && c.library.Version.Before(28) {
		return fmt.Errorf("fp8 collectives need NCCL 2.28 or a GPU of sm%d or later, found %s and sm%d", fp8Capability, c.library.Version, c.oldestGPU)
	}
	return nil
}

// op returns the reduction to ask NCCL for. Package dtype numbers its ops and types as NCCL does.
func (c *comm) op(call backend.Call) dtype.Op {
	// NCCL refuses to average fp8 on one rank, where the sum is the same.
	if !call.Routine.Reduces() || call.Op == dtype.Avg && call.Type.Size() == 1 && c.Size() == 1 {
		return dtype.Sum
	}
	return call.Op
}

func (c *comm) InPlace(call backend.Call, address uintptr) backend.Call {
	return backend.Overlay(call, address, c.Rank())
}

// canMake is Supports, for a communicator that may have been aborted.
func (c *comm) canMake(call backend.Call) error {
	if c.broken != nil {
		return c.broken
	}
	return c.Supports(call)
}

func (c *comm) Do(call backend.Call) error {
	if err := c.canMake(call); err != nil {
		return err
	}
	return c.context.Do(func() error {
		c.heap.begin()
		err := markRejection(c.enqueue(call))
		if err == nil {
			err = await(c.stream, func() error { return c.abort(c.gpus.AsyncError()) })
		}
		return errors.Join(err, c.heap.end(1))
	})
}

// await polls a stream until it is done, or healthy returns an error.
func await(stream *cuda.Stream, healthy func() error) error {
	for {
		if done, err := stream.Done(); done || err != nil {
			return err
		}
		if err := healthy(); err != nil {
			return err
		}
		runtime.Gosched()
	}
}

// abort stops the work that an asynchronous error has left spinning on the GPU.
func (c *comm) abort(cause error) error {
	if cause != nil {
		c.broken = cause
		c.job.Failing(cause) // in case aborting blocks
		defer c.job.Failing(nil)
		_, _ = c.timer.dropGraph(), c.gpus.Abort() // the cause is the error worth reporting
	}
	return cause
}

// The codes with which NCCL declines a request, leaving the communicator usable.
const (
	invalidArgument nccl.Error = 4
	invalidUsage    nccl.Error = 5
)

// rejection keeps the text that the error had at first: NCCL's detail is that of its latest warning.
type rejection string

func (r rejection) Error() string      { return string(r) }
func (rejection) Is(target error) bool { return target == backend.ErrRejected }

func markRejection(err error) error {
	if errors.Is(err, invalidArgument) || errors.Is(err, invalidUsage) {
		return rejection(err.Error())
	}
	return err
}

// IsNCCLError reports whether NCCL returned the error.
func IsNCCLError(err error) bool { return errors.As(err, new(nccl.Error)) }

// IsCUDAError reports whether the driver returned the error, or is missing.
func IsCUDAError(err error) bool {
	return errors.As(err, new(cuda.Error)) || errors.Is(err, cuda.ErrNoDriver)
}
