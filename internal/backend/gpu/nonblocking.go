package gpu

// #include "loop.h"
import "C"

import (
	"errors"
	"fmt"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/deadline"
	"gocomm/nccl"
)

// nonBlocking is a communicator whose calls give up at the deadline. They run on a thread of their own,
// which is left behind if the driver, or an NCCL that blocks, keeps it.
type nonBlocking struct {
	*comm  // all but its ranks belongs to the thread
	until  *time.Time
	thread deadline.Thread
}

func (b *withDeadline) Connect(ranks bootstrap.Group) (backend.Comm, error) {
	id, err := shareID(ranks, func() (nccl.UniqueID, error) { return deadline.Get(*b.until, nccl.NewUniqueID) })
	if err != nil {
		return nil, markPeerFailure(err)
	}
	if err := b.setUp(); err != nil {
		return nil, err
	}
	c := &nonBlocking{comm: &comm{process: b.process, ranks: ranks}, until: b.until, thread: deadline.NewThread()}
	err = c.onThread(func(limit C.int64_t) (err error) {
		c.stream, err = c.context.NewStream()
		if err != nil {
			return err
		}
		c.gpus, err = nccl.StartComm(id, c.Rank(), c.Size())
		if err != nil {
			return err
		}
		return statusError(C.gocomm_gpu_settle(C.nccl_comm(c.gpus.Handle()), limit))
	})
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", err)
	}
	return c, nil
}

// Time always uses the host's clock, since a call reaches its stream only some time after it is made.
func (c *nonBlocking) Time(batch backend.Batch) (time.Duration, error) {
	if err := c.ranks.Barrier(); err != nil {
		return 0, err
	}
	batch.HostClock, batch.CallsPerBeat = true, 0
	var nanoseconds C.int64_t
	err := c.onThread(func(limit C.int64_t) error {
		prepared, err := c.prepare(batch)
		if err != nil {
			return err
		}
		prepared.deadline = limit
		return statusError(C.gocomm_gpu_batch(&prepared, c.pulse(), &nanoseconds))
	})
	if err != nil {
		return 0, err
	}
	return time.Duration(nanoseconds), nil
}

func (*nonBlocking) Do(backend.Call) error                       { return errors.ErrUnsupported }
func (*nonBlocking) Start(backend.Call) (backend.Request, error) { return 0, errors.ErrUnsupported }
func (*nonBlocking) Split(int, int) (backend.Comm, error)        { return nil, errors.ErrUnsupported }

// onThread gives work the deadline on the C loop's clock. After an error it aborts the communicator at
// once, which is how the peers that wait for this rank learn of it.
func (c *nonBlocking) onThread(work func(limit C.int64_t) error) error {
	if c.thread == nil {
		return errors.New("the NCCL communicator was aborted")
	}
	limit := C.gocomm_gpu_now() + C.int64_t(time.Until(*c.until))
	err := c.thread.Do(c.until.Add(backend.Grace/4), func() error {
		return c.context.Do(func() error { return work(limit) })
	})
	if err != nil {
		_ = c.Close() // the first error is the one worth reporting
	}
	return markPeerFailure(err)
}

// Close aborts even a healthy communicator, because destroying one waits for its peers.
func (c *nonBlocking) Close() error {
	thread := c.thread
	if thread == nil {
		return nil
	}
	c.thread = nil
	defer close(thread)
	return thread.Do(deadline.After(backend.Grace/2), func() error { return c.context.Do(c.release) })
}

func (c *nonBlocking) release() (err error) {
	if c.gpus != nil {
		err = c.gpus.Abort()
	}
	if c.stream == nil {
		return err
	}
	until := deadline.After(backend.Grace)
	drained := await(c.stream, func() error {
		if time.Now().After(until) {
			return deadline.ErrPassed
		}
		return nil
	})
	return errors.Join(err, drained, c.stream.Destroy())
}

func markPeerFailure(err error) error {
	if errors.Is(err, nccl.ErrRemote) || errors.Is(err, errNoID) {
		return fmt.Errorf("%w: %w", backend.ErrPeer, err)
	}
	return err
}
