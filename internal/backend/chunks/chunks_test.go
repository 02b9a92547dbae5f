package chunks

import (
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

func TestAChunkIsContiguousAndItsScratchNoLargerThanOneOutput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		call := backend.Call{
			Routine: rapid.SampledFrom([]routine.Routine{routine.AllGather, routine.ReduceScatter}).Draw(t, "routine"),
			Type:    rapid.SampledFrom(dtype.Types()).Draw(t, "type"), Rows: rapid.Int64Range(1, 1<<20).Draw(t, "rows"),
		}
		call.Count = call.Rows * rapid.Int64Range(1, 1<<24).Draw(t, "columns")
		ranks, limit := rapid.IntRange(1, 4096).Draw(t, "ranks"), rapid.Int64Range(8, 64<<20).Draw(t, "limit")
		p, allowed := Cut(call, ranks, limit), int64(64<<10)
		if rapid.Bool().Draw(t, "more scratch") {
			allowed = 1 << 20
			p = CutWithScratch(call, ranks, limit, allowed)
		}
		output := call.BlockBytes() * call.Routine.RecvBlocks(ranks)
		switch {
		case p.Rows < 1 || p.Rows > call.Rows || p.Width < 1 || p.Width > call.RowBytes() || p.Width%call.Type.Size() != 0:
			t.Fatalf("%+v is not a part of the block", p)
		case p.Rows > 1 && p.Width != call.RowBytes():
			t.Fatalf("%+v is not contiguous", p)
		case p.Rows*p.Width > limit || p.Scratch(ranks) > min(max(output, allowed), 1<<30):
			t.Fatalf("%+v is too large", p)
		case call.BlockBytes() <= limit && call.BlockBytes()*int64(ranks) <= allowed && p.Rows*p.Width != call.BlockBytes():
			t.Fatalf("%+v cuts a small tensor", p)
		}
	})
}
