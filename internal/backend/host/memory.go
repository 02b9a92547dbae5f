package host

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/backend/host/hostmem"
	"gocomm/internal/coll/routine"
	"gocomm/internal/words"
)

// headroom is left for the rest of a rank: Go's heap, and the library's connections.
const headroom = 16 << 20

// byteRange is Memory, but for Free.
type byteRange []byte

type memory struct {
	byteRange
	mapping *hostmem.Mapping
}

func (p *process) Alloc(bytes int64) (backend.Memory, error) {
	mapping, err := hostmem.Map(bytes, p.tuned)
	if err != nil {
		return nil, err
	}
	return memory{mapping.Bytes, mapping}, nil
}

// scratch is what MPI allocates inside a call, in message sizes: on the rank that needs most, and on
// average. The values bound the peaks of Open MPI 4 and 5, MPICH and Intel MPI on 2 to 8 ranks.
var scratch = map[routine.Routine]struct{ peak, mean float64 }{
	routine.AllReduce: {1, 0.5}, routine.AllGather: {1, 0.5}, routine.Gather: {1, 0.5}, routine.Scatter: {1, 0.5},
	routine.ReduceScatter: {2, 1.5}, routine.Reduce: {3, 2},
}

// estimate returns the bytes that a call needs on the rank that needs most, and on all of this host's ranks.
func (c *comm) estimate(call backend.Call, bufferBytes int64) (peak, total float64) {
	message := call.BlockBytes() * call.Routine.Blocks(c.Size())
	if c.chunked(call) {
		message = c.cut(call, blocking).Scratch(c.Size())
		bufferBytes += message
	}
	need := func(messages float64) float64 {
		return float64(bufferBytes+headroom) + messages*float64(message)
	}
	s := scratch[call.Routine]
	peak = need(s.peak)
	if c.mayCrashInPlace(call) { // see avoidInPlaceReduce
		peak += float64(message)
	}
	return peak, peak + float64(c.job.LocalSize-1)*need(s.mean)
}

func (c *comm) Fits(call backend.Call, bufferBytes int64) error {
	peak, total := c.estimate(call, bufferBytes)
	ranks := c.job.LocalSize
	if available, limit := hostmem.Available(); total > float64(available) {
		return fmt.Errorf("not enough host memory for %s with %s each, MPI's scratch space included: %s is available %s",
			words.Count(ranks, "rank"), words.Bytes(int64(total/float64(ranks))), words.Bytes(available), limit)
	}
	trial, err := hostmem.Map(int64(peak), c.tuned) // finds a limit on this one process, such as ulimit -v
	if err != nil {
		return err
	}
	return trial.Unmap()
}

func (c *comm) Capacity() (int64, error) {
	available, _ := hostmem.Available()
	return available / int64(c.job.LocalSize), nil
}

func (c *comm) Trim() {
	_ = c.dropSpare() // at worst it stays mapped
	if c.tuned {
		hostmem.ReleaseFreedMemory()
	}
}

func (m memory) Free() error { return m.mapping.Unmap() }

// wrapped is the caller's memory. MPI keeps its address between calls, which cgo allows only while it is pinned.
type wrapped struct {
	byteRange
	pinner runtime.Pinner
}

// stillWrapped keeps each *wrapped from the collector until it is freed: MPI may write to it even after a
// program has failed and dropped it.
var stillWrapped sync.Map

func (*process) Wrap(data []byte) backend.Memory {
	w := &wrapped{byteRange: data}
	w.pinner.Pin(unsafe.SliceData(data))
	stillWrapped.Store(w, nil)
	return w
}

func (w *wrapped) Free() error {
	w.pinner.Unpin()
	stillWrapped.Delete(w)
	return nil
}

func (r byteRange) Address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(r))) }

// Contents lets verification compare the memory without copying it.
func (r byteRange) Contents() []byte { return r }

func (r byteRange) Write(offset int64, from []byte) error {
	copy(r[offset:], from)
	return nil
}

func (r byteRange) Read(offset int64, to []byte) error {
	copy(to, r[offset:])
	return nil
}

func (r byteRange) Zero(offset, bytes int64) error {
	clear(r[offset : offset+bytes])
	return nil
}
