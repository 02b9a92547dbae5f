package bench

import (
	"cmp"

	"gocomm/internal/backend"
	"gocomm/internal/results"
)

const (
	// zeroStep keeps the watchdog informed while gigabytes are first touched.
	zeroStep = 64 << 20
	// slotAlignment keeps rotation from putting NCCL on its slower path for unaligned buffers.
	slotAlignment = 16
)

// buffers are a plan's two allocations, sized for its largest point. They hold zeros whenever a
// batch is timed: no other value survives every reduction, repeated in place, without drifting into
// infinities or slow denormals.
type buffers struct {
	progress             func()
	send, recv           backend.Memory
	sendBytes, recvBytes int64
}

// extents returns the sizes of the allocations. An in-place call uses only the second.
func extents(points []point) (send, recv int64) {
	for _, pt := range points {
		switch {
		case pt.idle():
		case pt.placement == results.InPlace:
			recv = max(recv, pt.bytes())
		default:
			send, recv = max(send, pt.sendBytes()), max(recv, pt.recvBytes())
		}
	}
	return send, recv
}

func newBuffers(comm backend.Comm, points []point, progress func()) (b *buffers, err error) {
	b = &buffers{progress: progress}
	b.sendBytes, b.recvBytes = extents(points)
	if b.recv, err = comm.Alloc(b.recvBytes); err != nil {
		return nil, err
	}
	if b.send, err = comm.Alloc(b.sendBytes); err != nil {
		return nil, err
	}
	return b, b.zero(points...)
}

func (b *buffers) free() error { return cmp.Or(b.send.Free(), b.recv.Free()) }

// zero clears what the points use of the first slot.
func (b *buffers) zero(points ...point) error {
	send, recv := extents(points)
	return cmp.Or(b.zeroStart(b.send, send), b.zeroStart(b.recv, recv))
}

func (b *buffers) zeroStart(memory backend.Memory, bytes int64) error {
	for offset := int64(0); offset < bytes; offset += zeroStep {
		if err := memory.Zero(offset, min(zeroStep, bytes-offset)); err != nil {
			return err
		}
		b.progress()
	}
	return nil
}

// source returns the allocation that a point sends from.
func (b *buffers) source(pt point) backend.Memory {
	if pt.placement == results.InPlace {
		return b.recv
	}
	return b.send
}

// batch gives a point its buffers. On a GPU they rotate through the allocations, as in nccl-tests,
// so that a small message is not served from the cache.
func (b *buffers) batch(pt point) backend.Batch {
	batch := backend.Batch{Call: pt.Call}
	if pt.placement == results.InPlace {
		batch.Call = pt.comm.InPlace(pt.Call, b.recv.Address())
		batch.RecvStride, batch.Slots = slots(pt.bytes(), b.recvBytes)
		batch.SendStride = batch.RecvStride
		return batch
	}
	batch.Call.Send, batch.Call.Recv = b.send.Address(), b.recv.Address()
	var sendSlots, recvSlots int64
	batch.SendStride, sendSlots = slots(pt.sendBytes(), b.sendBytes)
	batch.RecvStride, recvSlots = slots(pt.recvBytes(), b.recvBytes)
	batch.Slots = min(sendSlots, recvSlots)
	return batch
}

func slots(bytes, capacity int64) (stride, count int64) {
	stride = (max(bytes, 1) + slotAlignment - 1) / slotAlignment * slotAlignment
	return stride, (capacity-bytes)/stride + 1
}
