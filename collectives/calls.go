package collectives

import (
	"fmt"

	"gocomm/internal/coll/dtype"
)

// AllReduce leaves the elementwise reduction of every rank's send in every rank's recv.
func (c *Comm) AllReduce(send, recv *Buffer, op Op) error {
	call := AllReduceCall(send, recv, op)
	return c.do(&call)
}

// AllReduceAsync starts [Comm.AllReduce].
func (c *Comm) AllReduceAsync(send, recv *Buffer, op Op) (Request, error) {
	return c.GroupAsync(AllReduceCall(send, recv, op))
}

// Reduce is AllReduce for the root alone. The other ranks' recv may be nil.
func (c *Comm) Reduce(send, recv *Buffer, op Op, root int) error {
	call := ReduceCall(send, recv, op, root)
	return c.do(&call)
}

// ReduceAsync starts [Comm.Reduce].
func (c *Comm) ReduceAsync(send, recv *Buffer, op Op, root int) (Request, error) {
	return c.GroupAsync(ReduceCall(send, recv, op, root))
}

// ReduceScatter reduces every rank's send, and leaves block i of the result in rank i's recv. In
// place, it leaves the rest of send undefined.
func (c *Comm) ReduceScatter(send, recv *Buffer, op Op) error {
	call := ReduceScatterCall(send, recv, op)
	return c.do(&call)
}

// ReduceScatterAsync starts [Comm.ReduceScatter].
func (c *Comm) ReduceScatterAsync(send, recv *Buffer, op Op) (Request, error) {
	return c.GroupAsync(ReduceScatterCall(send, recv, op))
}

// Broadcast copies the root's send to every rank's recv. The other ranks' send may be nil.
func (c *Comm) Broadcast(send, recv *Buffer, root int) error {
	call := BroadcastCall(send, recv, root)
	return c.do(&call)
}

// BroadcastAsync starts [Comm.Broadcast].
func (c *Comm) BroadcastAsync(send, recv *Buffer, root int) (Request, error) {
	return c.GroupAsync(BroadcastCall(send, recv, root))
}

// AllGather copies rank i's send to block i of every rank's recv.
func (c *Comm) AllGather(send, recv *Buffer) error {
	call := AllGatherCall(send, recv)
	return c.do(&call)
}

// AllGatherAsync starts [Comm.AllGather].
func (c *Comm) AllGatherAsync(send, recv *Buffer) (Request, error) {
	return c.GroupAsync(AllGatherCall(send, recv))
}

// Gather is AllGather for the root alone. The other ranks' recv may be nil.
func (c *Comm) Gather(send, recv *Buffer, root int) error {
	call := GatherCall(send, recv, root)
	return c.do(&call)
}

// GatherAsync starts [Comm.Gather].
func (c *Comm) GatherAsync(send, recv *Buffer, root int) (Request, error) {
	return c.GroupAsync(GatherCall(send, recv, root))
}

// Scatter copies block i of the root's send to rank i's recv. The other ranks' send may be nil.
func (c *Comm) Scatter(send, recv *Buffer, root int) error {
	call := ScatterCall(send, recv, root)
	return c.do(&call)
}

// ScatterAsync starts [Comm.Scatter].
func (c *Comm) ScatterAsync(send, recv *Buffer, root int) (Request, error) {
	return c.GroupAsync(ScatterCall(send, recv, root))
}

// AllToAll copies block j of rank i's send to block i of rank j's recv. It has no in-place form.
func (c *Comm) AllToAll(send, recv *Buffer) error {
	call := AllToAllCall(send, recv)
	return c.do(&call)
}

// AllToAllAsync starts [Comm.AllToAll].
func (c *Comm) AllToAllAsync(send, recv *Buffer) (Request, error) {
	return c.GroupAsync(AllToAllCall(send, recv))
}

// AllToAllV is AllToAll with shares of any length, 0 too. The first sendCounts[0] elements of send go to
// rank 0, the next sendCounts[1] to rank 1, and so on. recv gets recvCounts[0] elements from rank 0, and then
// those from each later rank. The counts must add up to the buffers' lengths.
//
// Rank i's sendCounts[j] must be rank j's recvCounts[i]. The call cannot check that, and a difference hangs
// the ranks or corrupts their data: an AllToAll of the counts tells each rank what it will get.
func (c *Comm) AllToAllV(send *Buffer, sendCounts []int, recv *Buffer, recvCounts []int) error {
	call := AllToAllVCall(send, sendCounts, recv, recvCounts)
	return c.do(&call)
}

// AllToAllVAsync starts [Comm.AllToAllV]. It copies the counts.
func (c *Comm) AllToAllVAsync(send *Buffer, sendCounts []int, recv *Buffer, recvCounts []int) (Request, error) {
	return c.GroupAsync(AllToAllVCall(send, sendCounts, recv, recvCounts))
}

// SendRecv sends to one rank while it receives as much from another, or the same. Only those ranks
// take part. A nil buffer leaves its direction out. It has no in-place form.
func (c *Comm) SendRecv(send *Buffer, to int, recv *Buffer, from int) error {
	call := sendRecvCall(send, to, recv, from)
	return c.do(&call)
}

// SendRecvAsync starts [Comm.SendRecv]. Like every call, it runs after those before it. So a send and a
// receive that must not wait for each other belong in one call, or in one [Comm.Group].
func (c *Comm) SendRecvAsync(send *Buffer, to int, recv *Buffer, from int) (Request, error) {
	return c.GroupAsync(sendRecvCall(send, to, recv, from))
}

// Barrier returns once every rank has called it, and has finished its earlier calls on c.
func (c *Comm) Barrier() error {
	call, err := c.barrierCall()
	if err != nil {
		return err
	}
	return c.do(&call)
}

// BarrierAsync starts [Comm.Barrier]. On a GPU, later work on c's stream waits for it.
func (c *Comm) BarrierAsync() (Request, error) {
	call, err := c.barrierCall()
	if err != nil {
		return Request{}, err
	}
	return c.GroupAsync(call)
}

// barrierCall returns an allreduce of one element, since NCCL has no barrier.
func (c *Comm) barrierCall() (Call, error) {
	err := c.use(func() (err error) {
		if c.token == nil {
			c.token, err = c.zeros(dtype.Int32, 1)
		}
		return err
	})
	if err != nil {
		return Call{}, fmt.Errorf("barrier: %w", err)
	}
	call := AllReduceCall(c.token, c.token, Sum)
	call.isBarrier = true
	return call, nil
}
