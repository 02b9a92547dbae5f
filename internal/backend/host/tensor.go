package host

// #include "loop.h"
import "C"

import (
	"sync"

	"gocomm/internal/backend"
	"gocomm/internal/backend/chunks"
	"gocomm/internal/backend/host/hostmem"
	"gocomm/internal/coll/routine"
)

// The most bytes per rank in one chunk.
const (
	// cachedChunk stays in a second-level cache of 1 MiB from MPI's copy to ours.
	cachedChunk = 256 << 10
	// Open MPI reduces fastest in chunks that are smaller still.
	openMPIReduceChunk = 64 << 10
	// longChunk is for when each chunk costs a trip over the network, or a wait for the next poll.
	longChunk = 4 << 20
)

// mpichReduceScratch is twice the input from which MPICH's reduce-scatter exchanges pairwise. Below that
// it copies the data twice more. Chunks are cut evenly, so they are about half their limit or more.
const mpichReduceScratch = 1 << 20

// Above largeReduction, even a first-axis reduce-scatter gains from chunks, packing and all: Open MPI
// passes over the whole input several times, and an untuned malloc has any MPI fault its scratch space
// in on every call.
const largeReduction = 8 << 20

func isOpenMPI() bool { return C.gocomm_mpi.open_mpi != 0 }

var keepSmallBlocks = sync.OnceFunc(hostmem.KeepSmallBlocks)

// form says whether a call blocks. MPI does not match one form with the other.
type form bool

const blocking, started form = false, true

// chunked reports whether a call passes through scratch memory.
func (c *comm) chunked(call backend.Call) bool {
	if call.Rows == 1 && call.Routine == routine.ReduceScatter {
		return (!c.tuned || isOpenMPI()) && call.BlockBytes()*int64(c.Size()) > largeReduction
	}
	return call.Rows > 1 && call.Routine != routine.Split
}

func (c *comm) cut(call backend.Call, f form) chunks.Plan {
	switch {
	case f == started || c.job.Hosts > 1:
		return chunks.Cut(call, c.Size(), longChunk)
	case call.Routine == routine.ReduceScatter && isOpenMPI():
		return chunks.Cut(call, c.Size(), openMPIReduceChunk)
	case call.Routine == routine.ReduceScatter:
		return chunks.CutWithScratch(call, c.Size(), max(cachedChunk, mpichReduceScratch/int64(c.Size())), mpichReduceScratch)
	default:
		return chunks.Cut(call, c.Size(), cachedChunk)
	}
}

// plan may move the scratch memory, so no call may be under way.
func (c *comm) plan(call backend.Call, f form) (plan C.struct_chunk_plan, err error) {
	if call.Rows > 0 {
		keepSmallBlocks()
	}
	if !c.chunked(call) && call.Routine != routine.Split {
		return plan, nil
	}
	plan = C.struct_chunk_plan{
		rows: C.size_t(call.Rows), width: C.size_t(call.RowBytes()), element_bytes: C.size_t(call.Type.Size()),
		rank: C.int(c.Rank()), ranks: C.int(c.Size()),
	}
	if c.chunked(call) {
		chunk := c.cut(call, f)
		plan.chunk_rows, plan.chunk_width = C.size_t(chunk.Rows), C.size_t(chunk.Width)
		plan.scratch, err = c.reserveSpare(chunk.Scratch(c.Size()))
	}
	return plan, err
}
