package collectives

import (
	"errors"
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// AllReduce leaves the elementwise reduction of every rank's send in every rank's recv.
func (c *Comm) AllReduce(send, recv *Buffer, op Op) error {
	return c.collective(backend.Call{Routine: routine.AllReduce, Op: dtype.Op(op)}, send, recv)
}

// Reduce is AllReduce for the root alone. The other ranks' recv may be nil.
func (c *Comm) Reduce(send, recv *Buffer, op Op, root int) error {
	return c.collective(backend.Call{Routine: routine.Reduce, Op: dtype.Op(op), Root: root}, send, recv)
}

// ReduceScatter reduces every rank's send, and leaves block i of the result in rank i's recv. In
// place, it leaves the rest of send undefined.
func (c *Comm) ReduceScatter(send, recv *Buffer, op Op) error {
	return c.collective(backend.Call{Routine: routine.ReduceScatter, Op: dtype.Op(op)}, send, recv)
}

// Broadcast copies the root's send to every rank's recv. The other ranks' send may be nil.
func (c *Comm) Broadcast(send, recv *Buffer, root int) error {
	return c.collective(backend.Call{Routine: routine.Broadcast, Root: root}, send, recv)
}

// AllGather copies rank i's send to block i of every rank's recv.
func (c *Comm) AllGather(send, recv *Buffer) error {
	return c.collective(backend.Call{Routine: routine.AllGather}, send, recv)
}

// Gather is AllGather for the root alone. The other ranks' recv may be nil.
func (c *Comm) Gather(send, recv *Buffer, root int) error {
	return c.collective(backend.Call{Routine: routine.Gather, Root: root}, send, recv)
}

// Scatter copies block i of the root's send to rank i's recv. The other ranks' send may be nil.
func (c *Comm) Scatter(send, recv *Buffer, root int) error {
	return c.collective(backend.Call{Routine: routine.Scatter, Root: root}, send, recv)
}

// AllToAll copies block j of rank i's send to block i of rank j's recv. It has no in-place form.
func (c *Comm) AllToAll(send, recv *Buffer) error {
	return c.collective(backend.Call{Routine: routine.AllToAll}, send, recv)
}

// AllToAllV is AllToAll with shares of any length, 0 too. The first sendCounts[0] elements of send go to
// rank 0, the next sendCounts[1] to rank 1, and so on. recv gets recvCounts[0] elements from rank 0, and then
// those from each later rank. The counts must add up to the buffers' lengths.
//
// Rank i's sendCounts[j] must be rank j's recvCounts[i]. The call cannot check that, and a difference hangs
// the ranks or corrupts their data: an AllToAll of the counts tells each rank what it will get.
func (c *Comm) AllToAllV(send *Buffer, sendCounts []int, recv *Buffer, recvCounts []int) error {
	splits := new(backend.Splits)
	for _, count := range sendCounts {
		splits.Send = append(splits.Send, int64(count))
	}
	for _, count := range recvCounts {
		splits.Recv = append(splits.Recv, int64(count))
	}
	return c.collective(backend.Call{Routine: routine.AllToAllV, Splits: splits}, send, recv)
}

// SendRecv sends to one rank while it receives as much from another, or the same. Only those ranks
// take part. A nil buffer leaves its direction out. It has no in-place form.
func (c *Comm) SendRecv(send *Buffer, to int, recv *Buffer, from int) error {
	call := backend.Call{Routine: routine.SendRecv, To: backend.NoPeer, From: backend.NoPeer}
	var peers []int
	if send != nil {
		call.To, peers = to, append(peers, to)
	}
	if recv != nil {
		call.From, peers = from, append(peers, from)
	}
	if (call.To == c.Rank()) != (call.From == c.Rank()) {
		return errors.New("sendrecv: a rank that sends to itself must receive from itself in the same call")
	}
	return c.run(call, operands{send: send, recv: recv, sends: send != nil, receives: recv != nil}, peers...)
}

func (c *Comm) collective(call backend.Call, send, recv *Buffer) error {
	me := routine.Member{Rank: c.Rank(), Ranks: c.Size(), Root: call.Root}
	return c.run(call, operands{send, recv, call.Routine.Sends(me), call.Routine.Receives(me)}, call.Root)
}

// run makes a call that names the given ranks.
func (c *Comm) run(call backend.Call, buffers operands, named ...int) error {
	for _, b := range []*Buffer{buffers.send, buffers.recv} {
		if b != nil {
			if err := b.waitForOtherComm(c); err != nil {
				return fmt.Errorf("%s: %w", call.Routine, err)
			}
		}
	}
	err := c.use(func() error {
		for _, rank := range named {
			if rank < 0 || rank >= c.Size() {
				return fmt.Errorf("there is no rank %d among %d", rank, c.Size())
			}
		}
		if !call.Op.Valid() {
			return fmt.Errorf("%s is not a reduction", call.Op)
		}
		call, err := buffers.bind(call, c.Rank(), c.Size())
		if err != nil || call.Count == 0 {
			return err
		}
		return c.backend.Do(call)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", call.Routine, err)
	}
	return nil
}
