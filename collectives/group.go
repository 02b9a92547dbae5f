package collectives

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gocomm/internal/backend"
)

var errUnpaired = errors.New("a rank that sends to itself must receive from itself in the same call or group")

// Group makes several calls as one, and returns when all are done. Its sends and receives do not wait for
// each other, so they cannot deadlock, in whatever order they are listed:
//
//	err := comm.Group(collectives.SendCall(out, right), collectives.RecvCall(in, left))
//
// On a GPU, NCCL fuses a group's sends and receives into as few launches as it can, and likewise its AllReduce,
// Reduce, ReduceScatter, Broadcast and AllGather calls. It connects to all new peers before any transfer starts.
// So if a group has several transfers with one peer, that peer must make its ends of them in one call or group too.
// Nor may any peer wait for one of the group's transfers before another can start.
//
// No call may write to memory that another uses. Only the ranks that they name take part in sends and
// receives. If a group has collectives, every rank's must have the same ones in the same order, and both
// ends of each of its transfers belong in it. If a call is refused, none has been started.
func (c *Comm) Group(calls ...Call) error {
	request, err := c.GroupAsync(calls...)
	if err != nil {
		return err
	}
	return request.Wait()
}

// GroupAsync starts [Comm.Group].
func (c *Comm) GroupAsync(calls ...Call) (request Request, err error) {
	for i := range calls {
		if err := calls[i].waitForOtherComms(c); err != nil {
			return Request{}, inGroup(calls, i, err)
		}
	}
	err = c.use(func() error {
		if err := c.bindGroup(calls); err != nil {
			return err
		}
		request, err = c.start(c.group)
		if err != nil {
			return err
		}
		for i := range calls {
			calls[i].operands(c).markUsed(request)
		}
		return nil
	})
	return request, err
}

// bindGroup checks the calls, and leaves in c.group those that have something to do.
func (c *Comm) bindGroup(calls []Call) error {
	c.group = c.group[:0]
	for i := range calls {
		var bound backend.Call
		err := c.bind(&calls[i], &bound, i)
		if err == nil && bound.Count > 0 {
			err = c.backend.Supports(bound)
			c.group = append(c.group, bound)
		}
		if err != nil {
			return inGroup(calls, i, err)
		}
	}
	if err := checkTransfersToSelf(calls, c.rank); err != nil {
		return err
	}
	return c.checkOverlaps(calls)
}

func inGroup(calls []Call, index int, err error) error {
	if len(calls) == 1 {
		return fmt.Errorf("%s: %w", calls[0].routine, err)
	}
	return fmt.Errorf("call %d of the group (%s): %w", index, calls[index].routine, err)
}

func (o operands) markUsed(by Request) {
	if o.sends {
		o.send.used = by
	}
	if o.receives {
		o.recv.used, o.recv.written = by, by
	}
}

// checkTransfersToSelf pairs a rank's sends to itself with its receives from itself, in order.
func checkTransfersToSelf(calls []Call, rank int) error {
	for sender, receiver := 0, 0; ; sender, receiver = sender+1, receiver+1 {
		for sender < len(calls) && !calls[sender].sendsTo(rank) {
			sender++
		}
		for receiver < len(calls) && !calls[receiver].receivesFrom(rank) {
			receiver++
		}
		switch {
		case sender == len(calls) && receiver == len(calls):
			return nil
		case sender == len(calls) || receiver == len(calls):
			return inGroup(calls, min(sender, receiver), errUnpaired)
		}
		if send, recv := calls[sender].send, calls[receiver].recv; send.dtype != recv.dtype || send.length != recv.length {
			return inGroup(calls, receiver, fmt.Errorf("this rank sends %d elements of %s to itself, but receives %d of %s",
				send.length, send.dtype, recv.length, recv.dtype))
		}
	}
}

// span is the addresses that one call of a group reads or writes.
type span struct {
	start, end uintptr
	call       int
	written    bool
}

func appendSpan(spans []span, b *Buffer, call int, written bool) []span {
	if b.length == 0 {
		return spans
	}
	return append(spans, span{b.address(), b.address() + uintptr(b.bytes()), call, written})
}

func (o operands) appendSpans(spans []span, call int) []span {
	if o.sends && o.receives && o.send.overlaps(o.recv) { // in place, so the larger holds the smaller
		if o.send.length > o.recv.length {
			return appendSpan(spans, o.send, call, true)
		}
		return appendSpan(spans, o.recv, call, true)
	}
	if o.sends {
		spans = appendSpan(spans, o.send, call, false)
	}
	if o.receives {
		spans = appendSpan(spans, o.recv, call, true)
	}
	return spans
}

// checkOverlaps sorts, since a group may have a send and a receive for each of thousands of ranks.
func (c *Comm) checkOverlaps(calls []Call) error {
	c.spans = c.spans[:0]
	for i := range calls {
		c.spans = calls[i].operands(c).appendSpans(c.spans, i)
	}
	slices.SortFunc(c.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var furthest span
	for _, s := range c.spans {
		if s.start < furthest.end && (s.written || furthest.written) {
			return fmt.Errorf("calls %d and %d of the group overlap in memory that one of them writes; make one after the other",
				min(s.call, furthest.call), max(s.call, furthest.call))
		}
		if s.end > furthest.end {
			furthest = s
		}
	}
	return nil
}
