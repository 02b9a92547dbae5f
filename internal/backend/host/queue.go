package host

// #include "group.h"
import "C"

import (
	"fmt"
	"slices"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

// starters holds what group.c has for each routine.
var starters = func() map[routine.Routine]*C.struct_host_started_routine {
	starters := map[routine.Routine]*C.struct_host_started_routine{}
	all := unsafe.Slice(C.gocomm_host_started_routines, C.gocomm_host_started_routine_count)
	for i := range all {
		if r, found := routine.Named(C.GoString(all[i].name)); found {
			starters[r] = &all[i]
		}
	}
	return starters
}()

// queue holds the groups that were started and have not finished. Only the first is under way: one
// call's output may be the next one's input, and all ranks must hand a call's chunks to MPI in one order.
type queue struct {
	// calls holds those of all groups, and lengths how many each group has.
	calls        []backend.Call
	lengths      []int
	unusedSplits []*backend.Splits
	finished     backend.Request

	// Once begun, the first group is either a task on a tensor, or members.
	begun, onTensor bool
	task            C.struct_host_task
	members         []C.struct_host_member
	progress        C.struct_host_progress
	// broken is the error that stopped the first group, and with it all later ones.
	broken error
}

func (q *queue) last() backend.Request { return q.finished + backend.Request(len(q.lengths)) }
func (q *queue) first() []backend.Call { return q.calls[:q.lengths[0]] }

func (q *queue) push(calls []backend.Call) {
	for _, call := range calls {
		if call.Splits != nil {
			call.Splits = q.copySplits(call.Splits)
		}
		q.calls = append(q.calls, call)
	}
	q.lengths = append(q.lengths, len(calls))
}

func (q *queue) copySplits(from *backend.Splits) (to *backend.Splits) {
	if n := len(q.unusedSplits); n > 0 {
		to, q.unusedSplits = q.unusedSplits[n-1], q.unusedSplits[:n-1]
	} else {
		to = new(backend.Splits)
	}
	to.Send, to.Recv = append(to.Send[:0], from.Send...), append(to.Recv[:0], from.Recv...)
	return to
}

func (q *queue) pop() {
	for _, call := range q.first() {
		if call.Splits != nil {
			q.unusedSplits = append(q.unusedSplits, call.Splits)
		}
	}
	q.calls, q.lengths = slices.Delete(q.calls, 0, q.lengths[0]), slices.Delete(q.lengths, 0, 1)
	q.finished, q.begun = q.finished+1, false
}

func (c *comm) Start(calls ...backend.Call) (backend.Request, error) {
	if c.queue.broken != nil {
		return 0, c.queue.broken
	}
	for _, call := range calls {
		if starters[call.Routine] == nil && call.Routine != routine.Split {
			return 0, fmt.Errorf("%s has no asynchronous form", call.Routine)
		}
		if err := c.Supports(call); err != nil {
			return 0, err
		}
	}
	c.queue.push(calls)
	request := c.queue.last()
	_, err := c.Poll(request)
	return request, err
}

func (c *comm) Poll(request backend.Request) (bool, error) { return c.reach(request, 0) }

func (c *comm) Wait(request backend.Request) error {
	_, err := c.reach(request, 1)
	return err
}

func (c *comm) drain() error {
	if len(c.queue.lengths) == 0 {
		return nil
	}
	return c.Wait(c.queue.last())
}

// reach runs groups up to a request, and then as far as it can without waiting.
func (c *comm) reach(request backend.Request, wait C.int) (bool, error) {
	q := &c.queue
	for len(q.lengths) > 0 && q.broken == nil {
		if q.finished >= request {
			wait = 0
		}
		done, err := c.advance(wait)
		q.broken = err
		if err != nil || !done {
			break
		}
		q.pop()
	}
	if q.finished >= request {
		return true, nil
	}
	return false, q.broken
}

func (c *comm) advance(wait C.int) (done bool, err error) {
	q := &c.queue
	if !q.begun {
		if err := c.begin(q.first()); err != nil {
			return false, err
		}
		q.begun = true
	}
	if q.onTensor {
		err = check(C.gocomm_host_advance(&q.task, wait))
		return q.task.finished != 0, err
	}
	count := C.size_t(len(q.members))
	err = check(C.gocomm_host_advance_group(unsafe.SliceData(q.members), count, &q.progress, wait))
	return q.progress.finished == count, err
}

func (c *comm) begin(calls []backend.Call) error {
	q := &c.queue
	q.onTensor = len(calls) == 1 && calls[0].Rows > 0
	if q.onTensor {
		prepared, err := c.prepare(calls[0], started)
		q.task = C.struct_host_task{call: prepared}
		return err
	}
	// Each member has a part of the spare memory, which must not move once the first has its own.
	var spare int64
	for _, call := range calls {
		spare += c.spareBytes(call)
	}
	if spare > 0 {
		if _, err := c.reserveSpare(spare); err != nil {
			return err
		}
	}
	q.members, q.progress, spare = q.members[:0], C.struct_host_progress{}, 0
	for _, call := range calls {
		prepared, err := c.prepareAt(call, started, spare)
		if err != nil {
			return err
		}
		q.members = append(q.members, C.struct_host_member{call: prepared, routine: starters[call.Routine]})
		spare += c.spareBytes(call)
	}
	return nil
}
