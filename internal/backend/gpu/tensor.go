package gpu

// #include "loop.h"
import "C"

import (
	"errors"

	"gocomm/internal/backend"
	"gocomm/internal/backend/chunks"
	"gocomm/internal/coll/routine"
)

// chunkBytes per rank is far into the sizes at which NCCL reaches its full bandwidth.
const chunkBytes = 32 << 20

// scratch is the memory that calls on tensors pack their chunks in, one after another.
type scratch struct {
	memory backend.Memory
	bytes  int64
	// registered holds the outgrown memory that NCCL may have registered for a graph.
	registered []backend.Memory
}

// packs reports whether a call needs more than NCCL.
func packs(call backend.Call) bool { return call.Rows > 1 || call.Routine == routine.Split }

// chunked reports whether a call passes through scratch memory.
func chunked(call backend.Call) bool { return call.Rows > 1 && call.Routine != routine.Split }

func (c *comm) plan(call backend.Call) (plan C.struct_chunk_plan, err error) {
	if !packs(call) {
		return plan, nil
	}
	plan = C.struct_chunk_plan{
		rows: C.size_t(call.Rows), width: C.size_t(call.RowBytes()), element_bytes: C.size_t(call.Type.Size()),
		rank: C.int(c.Rank()), ranks: C.int(c.Size()),
	}
	if !chunked(call) {
		return plan, nil
	}
	chunk := chunks.Cut(call, c.Size(), chunkBytes)
	if err := c.reserveScratch(chunk.Scratch(c.Size())); err != nil {
		return plan, err
	}
	plan.chunk_rows, plan.chunk_width = C.size_t(chunk.Rows), C.size_t(chunk.Width)
	plan.scratch = C.uintptr_t(c.scratch.memory.Address())
	return plan, nil
}

func (c *comm) reserveScratch(bytes int64) (err error) {
	if bytes <= c.scratch.bytes {
		return nil
	}
	if err := c.dropScratch(); err != nil {
		return err
	}
	c.scratch.memory, err = c.Alloc(bytes)
	if err == nil {
		c.scratch.bytes = bytes
	}
	return err
}

func (c *comm) dropScratch() error {
	s := &c.scratch
	if s.memory == nil {
		return nil
	}
	if err := c.drain(); err != nil {
		return err
	}
	old := s.memory
	s.memory, s.bytes = nil, 0
	if c.timer.graph == nil {
		return old.Free()
	}
	s.registered, c.timer.captured = append(s.registered, old), backend.Batch{}
	return nil
}

func (c *comm) Trim() { _ = c.dropScratch() } // at worst it stays allocated

// close follows the end of the NCCL communicator.
func (s *scratch) close() (err error) {
	for _, memory := range append(s.registered, s.memory) {
		if memory != nil {
			err = errors.Join(err, memory.Free())
		}
	}
	return err
}
