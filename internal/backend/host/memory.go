package host

import (
	"fmt"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/backend/host/hostmem"
	"gocomm/internal/coll/routine"
	"gocomm/internal/words"
)

// headroom is left for the rest of a rank: Go's heap, and the library's connections.
const headroom = 16 << 20

type memory struct{ *hostmem.Mapping }

func (p *process) Alloc(bytes int64) (backend.Memory, error) {
	mapping, err := hostmem.Map(bytes, p.tuned)
	if err != nil {
		return nil, err
	}
	return memory{mapping}, nil
}

// scratch is what MPI allocates inside a call, in message sizes: on the rank that needs most, and on
// average. The values bound the peaks of Open MPI 4 and 5, MPICH and Intel MPI on 2 to 8 ranks.
var scratch = map[routine.Routine]struct{ peak, mean float64 }{
	routine.AllReduce: {1, 0.5}, routine.AllGather: {1, 0.5}, routine.Gather: {1, 0.5}, routine.Scatter: {1, 0.5},
	routine.ReduceScatter: {2, 1.5}, routine.Reduce: {3, 2},
}

func (c *comm) Fits(call backend.Call, bufferBytes int64) error {
	message := call.BlockBytes() * call.Routine.Blocks(c.Size())
	if c.chunked(call) {
		message = c.cut(call, blocking).Scratch(c.Size())
		bufferBytes += message
	}
	need := func(messages float64) float64 {
		return float64(bufferBytes+headroom) + messages*float64(message)
	}
	s, ranks := scratch[call.Routine], c.job.LocalSize
	total := need(s.peak) + float64(ranks-1)*need(s.mean)
	if available, limit := hostmem.Available(); total > float64(available) {
		return fmt.Errorf("not enough host memory for %s with %s each, MPI's scratch space included: %s is available %s",
			words.Count(ranks, "rank"), words.Bytes(int64(total/float64(ranks))), words.Bytes(available), limit)
	}
	trial, err := hostmem.Map(int64(need(s.peak)), c.tuned) // finds a limit on this one process, such as ulimit -v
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

func (m memory) Address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(m.Bytes))) }
func (m memory) Free() error      { return m.Unmap() }

func (m memory) Write(offset int64, from []byte) error {
	copy(m.Bytes[offset:], from)
	return nil
}

func (m memory) Read(offset int64, to []byte) error {
	copy(to, m.Bytes[offset:])
	return nil
}

func (m memory) Zero(offset, bytes int64) error {
	clear(m.Bytes[offset : offset+bytes])
	return nil
}
