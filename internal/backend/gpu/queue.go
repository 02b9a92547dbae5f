package gpu

// #include "loop.h"
import "C"

import (
	"errors"
	"runtime"
	"slices"

	"gocomm/cuda"
	"gocomm/internal/backend"
)

// queue holds an event for each call that was started and has not been seen to finish.
type queue struct {
	ends, unused []*cuda.Event
	finished     backend.Request
}

func (q *queue) last() backend.Request { return q.finished + backend.Request(len(q.ends)) }

func (q *queue) close() (err error) {
	for _, event := range slices.Concat(q.ends, q.unused) {
		err = errors.Join(err, event.Destroy())
	}
	return err
}

func (c *comm) Start(calls ...backend.Call) (backend.Request, error) {
	if err := c.canStart(calls); err != nil {
		return 0, err
	}
	err := c.context.Do(func() error {
		c.heap.begin()
		err := c.enqueueGroup(calls)
		if err == nil {
			err = c.recordEnd()
		}
		if err != nil {
			return errors.Join(err, c.heap.end(1))
		}
		return nil
	})
	return c.queue.last(), err
}

func (c *comm) recordEnd() (err error) {
	q := &c.queue
	var end *cuda.Event
	if n := len(q.unused); n > 0 {
		end, q.unused = q.unused[n-1], q.unused[:n-1]
	} else if end, err = c.context.NewEvent(); err != nil {
		return err
	}
	if code := C.cuda_EventRecord(C.cuda_event(end.Handle()), C.cuda_stream(c.stream.Handle())); code != 0 {
		q.unused = append(q.unused, end) // a query would call it finished
		return c.check(C.struct_gpu_status{cuda: code})
	}
	q.ends = append(q.ends, end)
	return nil
}

func (c *comm) Poll(request backend.Request) (bool, error) {
	q := &c.queue
	if q.finished >= request || c.broken != nil {
		return c.outcome(request)
	}
	// Aborting lets the stream run on past the calls that failed, so an error is final.
	c.broken = c.context.Do(func() error {
		for q.finished < request {
			switch state := C.cuda_EventQuery(C.cuda_event(q.ends[0].Handle())); state {
			case 0:
				q.unused = append(q.unused, q.ends[0])
				q.ends, q.finished = slices.Delete(q.ends, 0, 1), q.finished+1
				if err := c.heap.end(1); err != nil {
					return err
				}
			case C.CUDA_NOT_READY:
				return c.abort(c.gpus.AsyncError())
			default:
				return c.check(C.struct_gpu_status{cuda: state})
			}
		}
		return nil
	})
	return c.outcome(request)
}

func (c *comm) outcome(request backend.Request) (bool, error) {
	if c.queue.finished >= request {
		return true, nil
	}
	return false, c.broken
}

func (c *comm) Wait(request backend.Request) error {
	for {
		if done, err := c.Poll(request); done || err != nil {
			return err
		}
		runtime.Gosched()
	}
}

func (c *comm) drain() error { return c.Wait(c.queue.last()) }
