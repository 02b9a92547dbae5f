package collectives

import (
	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

// Call describes a send, a receive or a collective for [Comm.Group]. It does nothing by itself, and may be
// kept and used any number of times.
type Call struct {
	routine routine.Routine
	op      Op
	// send and recv are nil, or ignored, where this rank does not use them.
	send, recv *Buffer
	root       int
	// Only a SendRecv has these.
	sends, receives bool
	to, from        int
	// Only an AllToAllV has these.
	sendCounts, recvCounts []int
	// isBarrier means that the buffer is the communicator's own, which all its goroutines share.
	isBarrier bool
}

// SendCall describes a send. Sends from one rank to another meet its receives in order, and each pair
// must have the same type and length.
func SendCall(send *Buffer, to int) Call {
	return Call{routine: routine.SendRecv, send: send, sends: true, to: to}
}

// RecvCall describes the receive of what a [SendCall] or a [Comm.SendRecv] sends.
func RecvCall(recv *Buffer, from int) Call {
	return Call{routine: routine.SendRecv, recv: recv, receives: true, from: from}
}

// AllReduceCall describes [Comm.AllReduce].
func AllReduceCall(send, recv *Buffer, op Op) Call {
	return Call{routine: routine.AllReduce, send: send, recv: recv, op: op}
}

// ReduceCall describes [Comm.Reduce].
func ReduceCall(send, recv *Buffer, op Op, root int) Call {
	return Call{routine: routine.Reduce, send: send, recv: recv, op: op, root: root}
}

// ReduceScatterCall describes [Comm.ReduceScatter].
func ReduceScatterCall(send, recv *Buffer, op Op) Call {
	return Call{routine: routine.ReduceScatter, send: send, recv: recv, op: op}
}

// BroadcastCall describes [Comm.Broadcast].
func BroadcastCall(send, recv *Buffer, root int) Call {
	return Call{routine: routine.Broadcast, send: send, recv: recv, root: root}
}

// AllGatherCall describes [Comm.AllGather].
func AllGatherCall(send, recv *Buffer) Call {
	return Call{routine: routine.AllGather, send: send, recv: recv}
}

// GatherCall describes [Comm.Gather].
func GatherCall(send, recv *Buffer, root int) Call {
	return Call{routine: routine.Gather, send: send, recv: recv, root: root}
}

// ScatterCall describes [Comm.Scatter].
func ScatterCall(send, recv *Buffer, root int) Call {
	return Call{routine: routine.Scatter, send: send, recv: recv, root: root}
}

// AllToAllCall describes [Comm.AllToAll].
func AllToAllCall(send, recv *Buffer) Call {
	return Call{routine: routine.AllToAll, send: send, recv: recv}
}

// AllToAllVCall describes [Comm.AllToAllV]. The counts are read each time that a group starts.
func AllToAllVCall(send *Buffer, sendCounts []int, recv *Buffer, recvCounts []int) Call {
	return Call{routine: routine.AllToAllV, send: send, recv: recv, sendCounts: sendCounts, recvCounts: recvCounts}
}

func sendRecvCall(send *Buffer, to int, recv *Buffer, from int) Call {
	return Call{routine: routine.SendRecv, send: send, recv: recv, sends: send != nil, receives: recv != nil, to: to, from: from}
}

// operands returns the call's buffers, and which of them a rank of c uses.
func (call *Call) operands(c *Comm) operands {
	if call.routine == routine.SendRecv {
		return operands{call.send, call.recv, call.sends, call.receives}
	}
	me := routine.Member{Rank: c.rank, Ranks: c.size, Root: call.root}
	return operands{call.send, call.recv, call.routine.Sends(me), call.routine.Receives(me)}
}

func (call *Call) sendsTo(rank int) bool      { return call.sends && call.to == rank }
func (call *Call) receivesFrom(rank int) bool { return call.receives && call.from == rank }

// peers returns a SendRecv's, as the backend takes them.
func (call *Call) peers() (to, from int) {
	to, from = backend.NoPeer, backend.NoPeer
	if call.sends {
		to = call.to
	}
	if call.receives {
		from = call.from
	}
	return to, from
}

func (call *Call) waitForOtherComms(c *Comm) error {
	if call.isBarrier {
		return nil
	}
	if call.send != nil {
		if err := call.send.waitForOtherComm(c); err != nil {
			return err
		}
	}
	if call.recv == nil {
		return nil
	}
	return call.recv.waitForOtherComm(c)
}
