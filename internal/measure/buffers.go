package measure

import (
	"errors"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

const (
	// zeroStep keeps the watchdog informed while gigabytes are first touched.
	zeroStep = 64 << 20
	// slotAlignment keeps rotation from putting NCCL on its slower path for unaligned buffers.
	slotAlignment = 16
)

// Call is one rank's part in a collective that has no buffers yet.
type Call struct {
	backend.Call
	Rank, Ranks int
	InPlace     bool
	// Offset is how many bytes into their allocations the buffers start.
	Offset int64
}

// Member returns the rank's place in the call.
func (c Call) Member() routine.Member {
	return routine.Member{Rank: c.Rank, Ranks: c.Ranks, Root: c.Root}
}

// Extent returns the memory that the call needs. An in-place call uses only the receive buffer.
func (c Call) Extent() Extent {
	if c.InPlace {
		return Extent{Recv: c.Offset + c.BlockBytes()*c.Routine.Blocks(c.Ranks)}
	}
	return Extent{c.Offset + c.BlockBytes()*c.Routine.SendBlocks(c.Ranks), c.Offset + c.BlockBytes()*c.Routine.RecvBlocks(c.Ranks)}
}

// Extent is the sizes of a send and a receive buffer, in bytes.
type Extent struct{ Send, Recv int64 }

// Max returns the extent that holds either of two.
func (e Extent) Max(other Extent) Extent {
	return Extent{max(e.Send, other.Send), max(e.Recv, other.Recv)}
}

// Buffers are a rank's send and receive buffers. They hold zeros whenever a batch is timed: under
// a reduction that is repeated in place, any other value drifts into infinities or slow denormals.
type Buffers struct {
	alloc      func(bytes int64) (backend.Memory, error)
	progress   func()
	send, recv buffer
}

type buffer struct {
	memory backend.Memory
	size   int64
	// dirty is how many bytes at the start may not be zero.
	dirty int64
}

// NewBuffers allocates nothing yet. Long work on the buffers calls progress now and then.
func NewBuffers(alloc func(bytes int64) (backend.Memory, error), progress func()) *Buffers {
	return &Buffers{alloc: alloc, progress: progress}
}

// Reserve grows the buffers to at least an extent, and leaves them holding zeros.
func (b *Buffers) Reserve(e Extent) error {
	if err := b.grow(&b.recv, e.Recv); err != nil {
		return err
	}
	if err := b.grow(&b.send, e.Send); err != nil {
		return err
	}
	return b.clear()
}

func (b *Buffers) grow(buf *buffer, size int64) error {
	if buf.memory != nil && size <= buf.size {
		return nil
	}
	if err := buf.free(); err != nil {
		return err
	}
	memory, err := b.alloc(size)
	if err != nil {
		return err
	}
	*buf = buffer{memory: memory, size: size, dirty: size}
	return nil
}

func (b *Buffers) clear() error {
	for _, buf := range []*buffer{&b.send, &b.recv} {
		for offset := int64(0); offset < buf.dirty; offset += zeroStep {
			if err := buf.memory.Zero(offset, min(zeroStep, buf.dirty-offset)); err != nil {
				return err
			}
			b.progress()
		}
		buf.dirty = 0
	}
	return nil
}

// Free releases the memory.
func (b *Buffers) Free() error { return errors.Join(b.send.free(), b.recv.free()) }

func (buf *buffer) free() error {
	memory := buf.memory
	*buf = buffer{}
	if memory == nil {
		return nil
	}
	return memory.Free()
}

// forData returns the memory that a call sends from and receives into, for the caller to write to.
func (b *Buffers) forData(call Call) (send, recv backend.Memory) {
	e := call.Extent()
	b.send.dirty, b.recv.dirty = e.Send, e.Recv
	if call.InPlace {
		return b.recv.memory, b.recv.memory
	}
	return b.send.memory, b.recv.memory
}

// Batch gives a call its buffers, which must be reserved. On a GPU, successive calls rotate through
// them, as in nccl-tests, so that a small message is not served from the cache.
func (b *Buffers) Batch(comm backend.Comm, call Call) backend.Batch {
	batch, e := backend.Batch{Call: call.Call}, call.Extent()
	batch.RecvStride, batch.Slots = slots(e.Recv-call.Offset, b.recv.size-call.Offset)
	batch.Call.Recv = b.recv.memory.Address() + uintptr(call.Offset)
	if call.InPlace {
		batch.Call, batch.SendStride = comm.InPlace(call.Call, batch.Call.Recv), batch.RecvStride
		return batch
	}
	batch.Call.Send = b.send.memory.Address() + uintptr(call.Offset)
	stride, count := slots(e.Send-call.Offset, b.send.size-call.Offset)
	batch.SendStride, batch.Slots = stride, min(batch.Slots, count)
	return batch
}

func slots(bytes, capacity int64) (stride, count int64) {
	stride = (max(bytes, 1) + slotAlignment - 1) / slotAlignment * slotAlignment
	return stride, (capacity-bytes)/stride + 1
}
