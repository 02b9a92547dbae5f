// Package chunks cuts a call on a tensor into contiguous collectives. Each passes through scratch
// memory, where every rank's part is packed. chunks.h walks a plan from C.
package chunks

// #include "chunks.h"
import "C"

import (
	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

// OpOf returns a routine's enum tensor_op.
func OpOf(r routine.Routine) uint32 {
	switch r {
	case routine.AllGather:
		return C.TENSOR_ALLGATHER
	case routine.ReduceScatter:
		return C.TENSOR_REDUCESCATTER
	case routine.Split:
		return C.TENSOR_SPLIT
	default:
		return C.TENSOR_NONE
	}
}

const (
	// smallScratch is always allowed. Without it, a tiny reduce-scatter would take one call per rank.
	smallScratch = 64 << 10
	// maxScratch keeps the counts within an int, however many ranks there are.
	maxScratch = 1 << 30
)

// Plan gives the size of a chunk of one rank's block: some whole rows, or a part of one.
type Plan struct {
	Rows, Width int64 // the width is in bytes
}

// Cut plans chunks of at most limit bytes per rank, whose scratch memory is no larger than the
// call's output or smallScratch. The call is not empty.
func Cut(call backend.Call, ranks int, limit int64) Plan {
	return CutWithScratch(call, ranks, limit, smallScratch)
}

// CutWithScratch is Cut for a caller that allows so much scratch memory however small the output is.
func CutWithScratch(call backend.Call, ranks int, limit, allowed int64) Plan {
	size, n := call.Type.Size(), int64(ranks)
	limit = min(limit, max(call.BlockBytes()*call.Routine.RecvBlocks(ranks), allowed)/n, maxScratch/n)
	if width := call.RowBytes(); width <= limit {
		return Plan{Rows: even(call.Rows, limit/width), Width: width}
	}
	return Plan{Rows: 1, Width: even(call.Count/call.Rows, max(limit/size, 1)) * size}
}

// even returns the smallest step that covers a length in as few steps as the largest does.
func even(length, largest int64) int64 {
	steps := (length-1)/largest + 1
	return (length-1)/steps + 1
}

// Scratch returns the bytes that hold one chunk of every rank.
func (p Plan) Scratch(ranks int) int64 { return p.Rows * p.Width * int64(ranks) }
