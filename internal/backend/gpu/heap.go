package gpu

import (
	"errors"
	"slices"
	"sync"

	"gocomm/cuda"
)

type allocator interface {
	Alloc(bytes int64) (cuda.Address, error)
	Free(cuda.Address) error
}

type block struct {
	address cuda.Address
	bytes   int64
}

// heap puts off freeing while any communicator has a call under way. The driver's free waits for all
// streams, and so for other ranks, and meanwhile lets no thread enqueue what those may be waiting for.
// Its methods need the context, except begin.
type heap struct {
	driver allocator

	mu      sync.Mutex
	calls   int
	retired []block
}

// alloc reuses retired memory, so that a loop which never lets the device rest does not fill it.
func (h *heap) alloc(bytes int64) (block, error) {
	if b, found := h.reuse(bytes); found {
		return b, nil
	}
	address, err := h.driver.Alloc(bytes)
	if errors.Is(err, cuda.ErrOutOfMemory) { // waiting is then better than failing
		if err = h.release(h.takeRetired()); err == nil {
			address, err = h.driver.Alloc(bytes)
		}
	}
	return block{address, bytes}, err
}

func (h *heap) reuse(bytes int64) (b block, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.retired, func(b block) bool { return b.bytes == bytes })
	if i < 0 {
		return b, false
	}
	b = h.retired[i]
	h.retired = slices.Delete(h.retired, i, i+1)
	return b, true
}

func (h *heap) takeRetired() (retired []block) {
	h.mu.Lock()
	defer h.mu.Unlock()
	retired, h.retired = h.retired, nil
	return retired
}

// free takes memory that no call is using.
func (h *heap) free(b block) error {
	h.mu.Lock()
	h.retired = append(h.retired, b)
	h.mu.Unlock()
	return h.end(0)
}

// begin comes before a call is enqueued.
func (h *heap) begin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls++
}

// end notes that so many calls are over. It frees under the lock, which keeps the device idle.
func (h *heap) end(calls int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls -= calls
	if h.calls > 0 {
		return nil
	}
	err := h.release(h.retired)
	h.retired = h.retired[:0]
	return err
}

func (h *heap) release(blocks []block) (err error) {
	for _, b := range blocks {
		err = errors.Join(err, h.driver.Free(b.address))
	}
	return err
}
