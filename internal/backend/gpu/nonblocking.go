package gpu

// #include <stdlib.h>
// #include "loop.h"
import "C"

import (
	"errors"
	"fmt"
	"regexp"
	"time"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/deadline"
	"gocomm/nccl"
)

// voteInterval is longer than a timed batch, so that a vote seldom wakes a rank during one.
const voteInterval = time.Second

var errCancelled = errors.New("cancelled")

// nonBlocking is a communicator whose calls give up at the deadline, or when a peer's call fails. They run
// on a thread of their own, which is left behind if the driver, or an NCCL that blocks, keeps it.
type nonBlocking struct {
	*comm  // all but its ranks belongs to the thread
	until  *time.Time
	thread deadline.Thread
	// cancel is a word of C memory that ends the thread's wait.
	cancel *C.int
	// failed means that a call has failed, and stuck that it has not returned.
	failed, stuck bool
}

func (b *withDeadline) Connect(ranks bootstrap.Group) (backend.Comm, error) {
	id, err := shareID(ranks, func() (nccl.UniqueID, error) { return deadline.Get(*b.until, nccl.NewUniqueID) })
	if err != nil {
		return nil, markPeerFailure(err)
	}
	if err := b.setUp(); err != nil {
		_, _, voteErr := vote(ranks, false, true)
		return nil, errors.Join(err, voteErr)
	}
	c := &nonBlocking{
		comm: &comm{process: b.process, ranks: ranks}, until: b.until, thread: deadline.NewThread(), cancel: (*C.int)(C.calloc(1, C.sizeof_int)),
	}
	err = c.onThread(b.whileConnecting, func() (err error) {
		if err := b.anchor(c.cancel); err != nil {
			return err
		}
		c.stream, err = c.context.NewStream()
		if err != nil {
			return err
		}
		c.gpus, err = nccl.StartComm(id, c.Rank(), c.Size())
		if err != nil {
			return err
		}
		return settle(c.gpus, c.cancel)
	})
	if err != nil {
		_ = c.closeBy(deadline.After(backend.Grace / 2)) // the first error is the one worth reporting
		return nil, fmt.Errorf("connecting: %w", err)
	}
	return c, nil
}

// anchor starts a communicator of one rank that is never closed. From 2.28, NCCL unloads its network
// plugin with the last communicator, and some releases cannot load it again.
func (b *withDeadline) anchor(cancel *C.int) error {
	if b.process.library.Version.Before(28) || b.anchored.Load() {
		return nil
	}
	id, err := nccl.NewUniqueID()
	if err != nil {
		return err
	}
	alone, err := nccl.StartComm(id, 0, 1)
	if err != nil {
		return err
	}
	b.anchored.Store(true)
	err = settle(alone, cancel)
	if err != nil && !errors.Is(err, errCancelled) { // if only a peer has failed, it goes on connecting
		b.anchored.Store(false)
		_ = alone.Abort() // the first error is the one worth reporting
	}
	return err
}

func settle(gpus *nccl.Comm, cancel *C.int) error {
	return statusError(C.gocomm_gpu_settle(C.nccl_comm(gpus.Handle()), cancel))
}

// Time always uses the host's clock, since a call reaches its stream only some time after it is made.
func (c *nonBlocking) Time(batch backend.Batch) (time.Duration, error) {
	if c.failed {
		return 0, errors.New("an earlier call on the NCCL communicator failed")
	}
	if err := c.ranks.Barrier(); err != nil {
		return 0, err
	}
	batch.HostClock, batch.CallsPerBeat = true, 0
	var nanoseconds C.int64_t
	err := c.onThread(nil, func() error {
		if c.linesUpByNCCL() {
			if err := c.tinyAllReduce(statusError, c.cancel); err != nil {
				return err
			}
		}
		prepared, err := c.prepare(batch)
		if err != nil {
			return err
		}
		prepared.cancel = c.cancel
		return statusError(C.gocomm_gpu_batch(&prepared, c.pulse(), &nanoseconds))
	})
	if err != nil {
		c.abortLater()
		return 0, err
	}
	return time.Duration(nanoseconds), nil
}

func (*nonBlocking) Do(backend.Call) error                          { return errors.ErrUnsupported }
func (*nonBlocking) Start(...backend.Call) (backend.Request, error) { return 0, errors.ErrUnsupported }
func (*nonBlocking) Split(int, int) (backend.Comm, error)           { return nil, errors.ErrUnsupported }

// onThread runs work on every rank, and returns when all have finished or any has failed. The ranks vote
// while they wait, because NCCL tells no peer of an error or an abort. waiting, if set, follows each vote.
func (c *nonBlocking) onThread(waiting, work func() error) error {
	done := make(chan error, 1)
	c.thread <- func() { done <- c.context.Do(work) }
	var own error
	for busy := true; ; {
		if busy {
			select {
			case own = <-done:
				busy = false
			case <-time.After(min(voteInterval, time.Until(*c.until))):
			}
		}
		if busy && own == nil && time.Now().After(*c.until) {
			own = deadline.ErrPassed
		}
		anyBusy, anyFailed, err := vote(c.ranks, busy, own != nil)
		if err == nil && anyBusy && !anyFailed && waiting != nil {
			err = waiting()
		}
		if err != nil || anyFailed {
			c.failed = true
			if busy {
				own = c.stop(done, own)
			}
			if own == nil && err == nil {
				return backend.ErrPeer
			}
			return errors.Join(markPeerFailure(own), err)
		}
		if !anyBusy {
			return nil
		}
	}
}

func vote(ranks bootstrap.Group, busy, failed bool) (anyBusy, anyFailed bool, err error) {
	number := map[bool]float64{true: 1}
	highest, err := ranks.Max(number[busy], number[failed])
	if err != nil {
		return false, false, err
	}
	return highest[0] > 0, highest[1] > 0, nil
}

// stop ends the thread's work. It returns the work's own error if there is one, and otherwise the reason.
func (c *nonBlocking) stop(done <-chan error, reason error) error {
	C.gocomm_gpu_cancel(c.cancel)
	select {
	case err := <-done:
		if err != nil && !errors.Is(err, errCancelled) {
			return err
		}
	case <-time.After(backend.Grace / 4):
		c.stuck = true
	}
	return reason
}

// abortLater stops the kernels that a failed call has left spinning. Close waits for that.
func (c *nonBlocking) abortLater() {
	c.thread <- func() { _ = c.context.Do(c.gpus.Abort) } // the call's error is the one worth reporting
}

// Close aborts even a healthy communicator, because destroying one waits for its peers. An abort can be
// slow, and would disturb the next communicator, so it has until the deadline.
func (c *nonBlocking) Close() error {
	until := deadline.After(backend.Grace / 2)
	if !c.stuck && c.until.After(until) {
		until = *c.until
	}
	return c.closeBy(until)
}

func (c *nonBlocking) closeBy(until time.Time) error {
	thread := c.thread
	if thread == nil {
		return nil
	}
	c.thread, c.failed = nil, true
	defer close(thread)
	return thread.Do(until, func() error { return c.context.Do(c.release) })
}

func (c *nonBlocking) release() (err error) {
	C.free(unsafe.Pointer(c.cancel))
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

// closedSocket is NCCL's warning when a peer has gone. Its other remote errors are failed RDMA operations,
// which may be this rank's own, and which name the adapter.
var closedSocket = regexp.MustCompile(`(?i)connection (closed|reset|refused)`)

func markPeerFailure(err error) error {
	if errors.Is(err, errNoID) || errors.Is(err, nccl.ErrRemote) && closedSocket.MatchString(err.Error()) {
		return fmt.Errorf("%w: %w", backend.ErrPeer, err)
	}
	return err
}
