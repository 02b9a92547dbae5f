package host

// #include "loop.h"
import "C"

import (
	"slices"

	"gocomm/internal/backend"
)

// queue holds the calls that were started and have not finished. Only the first is under way: a call
// in chunks is many collectives, and all ranks must hand those to MPI in one order.
type queue struct {
	calls    []backend.Call
	finished backend.Request
	first    C.struct_host_task
	begun    bool
	// broken is the error that stopped the first call, and with it all later ones.
	broken error
}

func (q *queue) last() backend.Request { return q.finished + backend.Request(len(q.calls)) }

func (c *comm) Start(call backend.Call) (backend.Request, error) {
	if c.queue.broken != nil {
		return 0, c.queue.broken
	}
	if err := call.Startable(); err != nil {
		return 0, err
	}
	if err := c.Supports(call); err != nil {
		return 0, err
	}
	c.queue.calls = append(c.queue.calls, call)
	request := c.queue.last()
	_, err := c.Poll(request)
	return request, err
}

func (c *comm) Poll(request backend.Request) (bool, error) { return c.reach(request, 0) }

func (c *comm) Wait(request backend.Request) error {
	_, err := c.reach(request, 1)
	return err
}

func (c *comm) drain() error { return c.Wait(c.queue.last()) }

// reach runs calls up to a request, and then as far as it can without waiting.
func (c *comm) reach(request backend.Request, wait C.int) (bool, error) {
	q := &c.queue
	for len(q.calls) > 0 && q.broken == nil {
		if q.finished >= request {
			wait = 0
		}
		q.broken = c.advance(wait)
		if q.broken != nil || q.first.finished == 0 {
			break
		}
		q.calls, q.finished, q.begun = slices.Delete(q.calls, 0, 1), q.finished+1, false
	}
	if q.finished >= request {
		return true, nil
	}
	return false, q.broken
}

func (c *comm) advance(wait C.int) error {
	q := &c.queue
	if !q.begun {
		prepared, err := c.prepare(q.calls[0], started)
		if err != nil {
			return err
		}
		q.first, q.begun = C.struct_host_task{call: prepared}, true
	}
	return check(C.gocomm_host_advance(&q.first, wait))
}
