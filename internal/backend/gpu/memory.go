package gpu

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gocomm/cuda"
	"gocomm/internal/backend"
	"gocomm/internal/backend/chunks"
	"gocomm/internal/words"
)

const (
	stagingBytes = 8 << 20
	// ncclReserve is left free for the buffers that NCCL allocates as it first uses each algorithm.
	ncclReserve = 1 << 30
)

// staging is the page-locked memory that all data passes through between host and device.
type staging struct {
	mu     sync.Mutex
	bytes  []byte
	stream *cuda.Stream
}

func (s *staging) open(context *cuda.Context) (err error) {
	s.stream, err = context.NewStream()
	if err != nil {
		return err
	}
	s.bytes, err = context.AllocHost(stagingBytes)
	return err
}

func (s *staging) close(context *cuda.Context) error {
	return errors.Join(s.stream.Destroy(), context.FreeHost(s.bytes))
}

// finish waits for the work whose enqueueing returned err.
func (s *staging) finish(err error) error {
	if err != nil {
		return err
	}
	return await(s.stream, func() error { return nil })
}

type memory struct {
	*process
	block
}

func (p *process) Alloc(bytes int64) (backend.Memory, error) {
	m := &memory{process: p}
	if err := p.context.Do(func() (err error) {
		m.block, err = p.heap.alloc(max(bytes, 1))
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot allocate %s of GPU memory: %w", words.Bytes(bytes), err)
	}
	return m, nil
}

// wrapped is the caller's memory.
type wrapped struct{ memory }

func (*wrapped) Free() error { return nil }

func (p *process) Wrap(address uintptr, bytes int64) (backend.Memory, error) {
	start := cuda.Address(address)
	var found cuda.Allocation
	err := p.context.Do(func() (err error) {
		found, err = p.context.Find(start)
		return err
	})
	switch left := found.Bytes - int64(start-found.Start); {
	case err != nil:
		return nil, err
	case !found.OnDevice:
		return nil, fmt.Errorf("%#x is not a device pointer: it is host memory, or has been freed", address)
	case found.Ordinal != p.device.Ordinal:
		return nil, fmt.Errorf("%#x is on device %d, and this rank uses device %d", address, found.Ordinal, p.device.Ordinal)
	case bytes > left:
		return nil, fmt.Errorf("that takes %d bytes, and the allocation ends %d bytes after %#x", bytes, left, address)
	}
	return &wrapped{memory{p, block{start, bytes}}}, nil
}

func (c *comm) Fits(call backend.Call, bufferBytes int64) error {
	if chunked(call) {
		bufferBytes += chunks.Cut(call, c.Size(), chunkBytes).Scratch(c.Size())
	}
	return c.hasRoom(bufferBytes)
}

func (p *process) hasRoom(bufferBytes int64) error {
	return p.context.Do(func() error {
		free, total, err := p.context.Memory()
		if err != nil {
			return err
		}
		reserve := min(ncclReserve, total/8)
		tooLarge := fmt.Errorf("not enough GPU memory for %s of buffers and %s for NCCL: %s is free",
			words.Bytes(bufferBytes), words.Bytes(reserve), words.Bytes(free))
		if bufferBytes > free-reserve {
			return tooLarge
		}
		trial, err := p.context.Alloc(max(bufferBytes, 1))
		if errors.Is(err, cuda.ErrOutOfMemory) {
			return tooLarge
		}
		if err != nil {
			return err
		}
		return p.context.Free(trial)
	})
}

func (p *process) Capacity() (total int64, err error) {
	err = p.context.Do(func() error {
		_, total, err = p.context.Memory()
		return err
	})
	return total, err
}

func (p *process) MemoryTaken() (taken int64, err error) {
	err = p.context.Do(func() error {
		free, _, err := p.context.Memory()
		taken = p.freeAtOpen - free
		return err
	})
	return taken, err
}

func (m *memory) Address() uintptr { return uintptr(m.address) }

func (m *memory) Free() error {
	return m.context.Do(func() error { return m.heap.free(m.block) })
}

func (m *memory) Write(offset int64, from []byte) error {
	return m.inPieces(offset, from, func(device cuda.Address, staged, host []byte) error {
		copy(staged, host)
		return m.staging.finish(m.staging.stream.CopyToDevice(device, staged))
	})
}

func (m *memory) Read(offset int64, to []byte) error {
	return m.inPieces(offset, to, func(device cuda.Address, staged, host []byte) error {
		err := m.staging.finish(m.staging.stream.CopyToHost(staged, device))
		copy(host, staged)
		return err
	})
}

func (m *memory) inPieces(offset int64, data []byte, move func(device cuda.Address, staged, host []byte) error) error {
	m.staging.mu.Lock()
	defer m.staging.mu.Unlock()
	return m.context.Do(func() error {
		for piece := range slices.Chunk(data, stagingBytes) {
			if err := move(m.address+cuda.Address(offset), m.staging.bytes[:len(piece)], piece); err != nil {
				return err
			}
			offset += int64(len(piece))
		}
		return nil
	})
}

func (m *memory) Zero(offset, bytes int64) error {
	return m.context.Do(func() error {
		return m.staging.finish(m.staging.stream.Fill(m.address+cuda.Address(offset), 0, bytes))
	})
}
