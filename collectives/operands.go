package collectives

import (
	"errors"
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// operands are a call's buffers, and which of them this rank uses.
type operands struct {
	send, recv      *Buffer
	sends, receives bool
}

// bind checks a call, and puts it in the backend's terms. index is its place in its group.
func (c *Comm) bind(call *Call, bound *backend.Call, index int) error {
	*bound = backend.Call{Routine: call.routine, Op: dtype.Op(call.op), Root: call.root}
	switch {
	case !c.hasRank(call.root):
		return c.noRank(call.root)
	case call.sends && !c.hasRank(call.to):
		return c.noRank(call.to)
	case call.receives && !c.hasRank(call.from):
		return c.noRank(call.from)
	case !bound.Op.Valid():
		return fmt.Errorf("%s is not a reduction", bound.Op)
	case call.routine == routine.SendRecv:
		bound.To, bound.From = call.peers()
	case call.routine == routine.AllToAllV:
		bound.Splits = c.splitsOf(call, index)
	}
	// On one rank the sum is the same. NCCL 2.28's average there can leave the last elements unwritten.
	if c.size == 1 && bound.Op == dtype.Avg {
		bound.Op = dtype.Sum
	}
	return call.operands(c).bind(bound, c.rank, c.size)
}

func (c *Comm) hasRank(rank int) bool { return rank >= 0 && rank < c.size }
func (c *Comm) noRank(rank int) error {
	return fmt.Errorf("there is no rank %d among %d", rank, c.size)
}

// splitsOf copies an AllToAllV's counts to memory that c keeps for that place in a group.
func (c *Comm) splitsOf(call *Call, index int) *backend.Splits {
	for len(c.splits) <= index {
		c.splits = append(c.splits, new(backend.Splits))
	}
	splits := c.splits[index]
	splits.Send, splits.Recv = appendCounts(splits.Send[:0], call.sendCounts), appendCounts(splits.Recv[:0], call.recvCounts)
	return splits
}

func appendCounts(to []int64, counts []int) []int64 {
	for _, count := range counts {
		to = append(to, int64(count))
	}
	return to
}

// bind checks the buffers against each other, and gives the call their addresses, type and count.
func (o operands) bind(call *backend.Call, rank, ranks int) error {
	sendBlocks, recvBlocks := call.Routine.SendBlocks(ranks), call.Routine.RecvBlocks(ranks)
	// A buffer that this rank does not use may be nil, so the other takes its place.
	if !o.sends {
		o.send, sendBlocks = o.recv, recvBlocks
	} else if !o.receives {
		o.recv, recvBlocks = o.send, sendBlocks
	}
	if err := o.send.usable(); err != nil {
		return err
	}
	if err := o.recv.usable(); err != nil {
		return err
	}
	call.Send, call.Recv, call.Type, call.Count = o.send.address(), o.recv.address(), o.send.dtype, o.send.length
	if sendBlocks > 1 {
		call.Count /= sendBlocks
	}
	switch {
	case o.send.dtype != o.recv.dtype:
		return fmt.Errorf("send holds %s but recv holds %s", o.send.dtype, o.recv.dtype)
	case call.Splits != nil:
		return o.bindSplits(call, rank, ranks)
	case o.send.length != call.Count*sendBlocks:
		return fmt.Errorf("send's %d elements do not divide among %d ranks", o.send.length, ranks)
	case o.recv.length != call.Count*recvBlocks:
		return fmt.Errorf("recv has %d elements, and needs %d", o.recv.length, call.Count*recvBlocks)
	case !o.sends || !o.receives || !o.send.overlaps(o.recv):
		return nil
	case !call.Routine.HasInPlace() || !call.IsOverlaid(rank):
		return errors.New("send and recv overlap, but not in an in-place form")
	}
	return nil
}

// bindSplits leaves the count above 0: a rank that has nothing to send or receive still takes part.
func (o operands) bindSplits(call *backend.Call, rank, ranks int) error {
	if err := checkCounts("send", call.Splits.Send, o.send.length, ranks); err != nil {
		return err
	}
	if err := checkCounts("recv", call.Splits.Recv, o.recv.length, ranks); err != nil {
		return err
	}
	if send, recv := call.Shares(rank); send != recv {
		return fmt.Errorf("this rank sends %d elements to itself, but receives %d from itself", send, recv)
	}
	if min(o.send.length, o.recv.length) > 0 && o.send.overlaps(o.recv) {
		return errors.New("send and recv overlap")
	}
	call.Count = (max(o.send.length, o.recv.length, 1) + int64(ranks) - 1) / int64(ranks)
	return nil
}

func checkCounts(buffer string, counts []int64, length int64, ranks int) error {
	if len(counts) != ranks {
		return fmt.Errorf("%sCounts has %d counts, and needs one for each of %d ranks", buffer, len(counts), ranks)
	}
	var sum int64
	for peer, count := range counts {
		if count < 0 || count > length {
			return fmt.Errorf("%sCounts[%d] is %d, and %[1]s has %[4]d elements", buffer, peer, count, length)
		}
		sum += count
	}
	if sum != length {
		return fmt.Errorf("%sCounts add up to %d, and %[1]s has %[3]d elements", buffer, sum, length)
	}
	return nil
}
