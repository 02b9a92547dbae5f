package collectives

import (
	"errors"
	"fmt"

	"gocomm/internal/backend"
)

// operands are a call's buffers, and which of them this rank uses.
type operands struct {
	send, recv      *Buffer
	sends, receives bool
}

// bind checks the buffers against each other, and returns the call with their addresses, type and count.
func (o operands) bind(call backend.Call, rank, ranks int) (backend.Call, error) {
	sendBlocks, recvBlocks := call.Routine.SendBlocks(ranks), call.Routine.RecvBlocks(ranks)
	// A buffer that this rank does not use may be nil, so the other takes its place.
	if !o.sends {
		o.send, sendBlocks = o.recv, recvBlocks
	} else if !o.receives {
		o.recv, recvBlocks = o.send, sendBlocks
	}
	if err := o.send.usable(); err != nil {
		return call, err
	}
	if err := o.recv.usable(); err != nil {
		return call, err
	}
	call.Send, call.Recv, call.Type, call.Count = o.send.address(), o.recv.address(), o.send.dtype, o.send.length/sendBlocks
	switch {
	case o.send.dtype != o.recv.dtype:
		return call, fmt.Errorf("send holds %s but recv holds %s", o.send.dtype, o.recv.dtype)
	case call.Splits != nil:
		return o.bindSplits(call, rank, ranks)
	case o.send.length%sendBlocks != 0:
		return call, fmt.Errorf("send's %d elements do not divide among %d ranks", o.send.length, ranks)
	case o.recv.length != call.Count*recvBlocks:
		return call, fmt.Errorf("recv has %d elements, and needs %d", o.recv.length, call.Count*recvBlocks)
	case !o.sends || !o.receives || !o.send.overlaps(o.recv):
		return call, nil
	case !call.Routine.HasInPlace() || backend.Overlay(call, min(call.Send, call.Recv), rank) != call:
		return call, errors.New("send and recv overlap, but not in an in-place form")
	}
	return call, nil
}

// bindSplits leaves the count above 0: a rank that has nothing to send or receive still takes part.
func (o operands) bindSplits(call backend.Call, rank, ranks int) (backend.Call, error) {
	if err := checkCounts("send", call.Splits.Send, o.send.length, ranks); err != nil {
		return call, err
	}
	if err := checkCounts("recv", call.Splits.Recv, o.recv.length, ranks); err != nil {
		return call, err
	}
	if send, recv := call.Shares(rank); send != recv {
		return call, fmt.Errorf("this rank sends %d elements to itself, but receives %d from itself", send, recv)
	}
	if min(o.send.length, o.recv.length) > 0 && o.send.overlaps(o.recv) {
		return call, errors.New("send and recv overlap")
	}
	call.Count = (max(o.send.length, o.recv.length, 1) + int64(ranks) - 1) / int64(ranks)
	return call, nil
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
