package e2e

import (
	"fmt"
	"slices"
	"testing"

	"gocomm/internal/results"
)

func TestEveryTensorRoutineIsVerified(t *testing.T) {
	t.Parallel()
	const rows = 12 * (4 + 2*5) // types × (moves + reductions × ops)
	for name, on := range backends {
		for _, ranks := range []int{1, 3} {
			t.Run(fmt.Sprint(name, "/", ranks), func(t *testing.T) {
				doc, _ := on(ranks, "--routine all --shape 6,5,9 -d all -o all -n 1 -w 0").measure(t)
				verified(t, doc, rows)
			})
		}
		// These take several chunks: of whole rows, and of parts of a row.
		for _, args := range []string{"--shape 70002,6", "--shape 2,1100002 --host-tuning off"} {
			doc, _ := on(2, "--routine all -o avg -n 2 -w 1 "+args).measure(t)
			verified(t, doc, 6)
		}
	}
	doc, _ := onHost(4, "--routine all --shape 4,300004 -n 1 -w 0").across(2).measure(t)
	verified(t, doc, 6)
	// Outputs this large are written past the cache, and these rows start anywhere in a line.
	doc, _ = onHost(2, "--routine split-last,allgather-last --shape 8200,4102 -d int8 -n 1 -w 0").measure(t)
	verified(t, doc, 2)
}

func TestATensorRowDescribesItsCall(t *testing.T) {
	t.Parallel()
	doc, _ := onHost(4, "--routine split-last,allgather-first,reducescatter-last --shape 3,2,8 -d half --group-size 2").measure(t)
	verified(t, doc, 3)
	for i, want := range []struct {
		routine      string
		bytes, count int64
		busFactor    float64
	}{{"split-last", 96, 24, 0}, {"allgather-first", 192, 48, 0.5}, {"reducescatter-last", 96, 24, 0.5}} {
		row := doc.Results[i]
		if row.Routine != want.routine || row.Bytes != want.bytes || row.Count != want.count || *row.BusBW != *row.AlgBW*want.busFactor ||
			!slices.Equal(row.Shape, results.Shape{3, 2, 8}) || row.Placement != results.OutOfPlace || len(row.Groups) != 2 {
			t.Errorf("got %+v, want %+v", row, want)
		}
	}
	onHost(2, "--routine split-last --shape 3,2,8 -n 1").run(t).succeeds().prints("input: 3x2x8", "\nsplit-last ", "a split uses no link")
	onHost(2, "--routine split-last --shape 3,2,8 -n 1 --format csv").run(t).succeeds().prints(",shape\n", ",3x2x8\n")
}

// The second type needs more scratch memory than the first, whose graph NCCL still holds.
func TestTensorRoutinesInAGraphAndUnderATuning(t *testing.T) {
	t.Parallel()
	doc, _ := onGPU(2, "--routine all --shape 64,8 -d int8,float64 -n 2 -G 2").measure(t)
	verified(t, doc, 12)
	doc, _ = onGPU(2, "--routine split-last,allgather-last --shape 64,8 --proto LL,Simple -n 2 -z 1").measure(t)
	verified(t, doc, 3)
}

func TestATensorThatCannotBeMeasured(t *testing.T) {
	t.Parallel()
	onHost(2, "--routine split-last --shape 4,3").run(t).fails(2, "split-last: an axis of length 3 does not divide among 2 ranks")
	doc, _ := onHost(2, "--routine all --shape 4,3 -n 1").measure(t)
	if verified(t, doc, 4); len(doc.Skipped) != 2 || doc.Skipped[1].Routine != "reducescatter-last" {
		t.Errorf("skipped %+v", doc.Skipped)
	}
	onHost(2, "--routine allgather-last --shape 1000000,1000000").run(t).fails(1, "allgather-last of .* does not fit: .*host memory")
	// The buffers take 12 MiB of the 14 that NCCL leaves, and joining the last axis takes 8 more.
	doc, _ = onGPU(2, "--routine allgather-first,allgather-last --shape 1024,1024 -n 1 -w 0", fmt.Sprint("SIM_MEMORY=", 16<<20)).measure(t)
	if len(doc.Results) != 1 || len(doc.Skipped) != 1 || doc.Skipped[0].Routine != "allgather-last" {
		t.Errorf("measured %+v and skipped %+v", doc.Results, doc.Skipped)
	}
	onGPU(2, "--routine reducescatter-last --shape 8,8 -n 1", "SIM_FAULT=wrong").run(t).fails(8, "wrong data in reducescatter-last")
}
