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
