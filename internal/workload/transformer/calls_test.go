package transformer

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gocomm/internal/coll/routine"
	"gocomm/internal/workload/pattern"
)

// layoutOf takes axes and their degrees in turn.
func layoutOf(pairs ...Axis) Layout {
	degrees := Whole.Degrees()
	for pair := range slices.Chunk(pairs, 2) {
		degrees[pair[0]] = int(pair[1])
	}
	return NewLayout(degrees)
}

func TestAStepsCalls(t *testing.T) {
	const (
		tokens, state    = 4096, 4096 * 4096 * 2
		dense, expert    = 2 * (2*4096*4096 + 2*4096*1024 + 2*4096 + 4096*8), 2 * 3 * 4096 * 14336
		tiedGPT2, gpt2MB = 2 * 50257 * 1600, 1024 * 1600 * 2
	)
	row := func(what string, bytes, times int64, ranks, nodes int) string {
		return fmt.Sprintf("%s: %d x %d bytes, %d ranks on %d", what, times, bytes, ranks, nodes)
	}
	for _, c := range []struct {
		config       string
		layout       Layout
		microbatches int
		want         []string
	}{
		{configText(t, "mixtral-8x7b"), layoutOf(EP, 8, DP, 2), 1, []string{
			row("ep alltoall", 2*state, 4*32, 8, 1),
			row("dp allreduce", dense, 32, 16, 2), row("dp allreduce", expert, 32, 2, 2), row("dp allreduce", 2*(2*32000+1)*4096, 1, 16, 2),
		}},
		{configText(t, "llama3-8b"), layoutOf(CP, 2, TP, 8, PP, 2), 2, []string{
			row("tp allreduce", 1024*4, 2*3, 8, 1), row("tp allreduce", state/4, 2*(4*16+1), 8, 1),
			row("cp allgather", 2048*2*128*2, 2*2*16, 2, 2), row("cp reducescatter", 2048*2*128*2, 2*16, 2, 2),
			row("dp allreduce", 2*((2*4096*4096+2*4096*1024+3*4096*14336)/8+2*4096), 16, 2, 2), row("dp allreduce", 2*(128256/8+1)*4096, 1, 2, 2),
			row("pp sendrecv", state/4, 2*2, 2, 2),
		}},
		{configText(t, "gpt2-xl"), layoutOf(PP, 16), 4, []string{row("pp allreduce", tiedGPT2, 1, 2, 2), row("pp sendrecv", gpt2MB, 2*4, 16, 2)}},
		{tinyWith(tinyMamba + `, "hybrid_override_pattern": "M"`), layoutOf(CP, 2), 1, []string{
			row("cp alltoall", 2048*48*2, 2, 2, 1), row("cp alltoall", 2048*12*2, 2, 2, 1),
			row("dp allreduce", 2*672, 1, 2, 1), row("dp allreduce", 2*1608, 1, 2, 1),
		}},
	} {
		step, err := mustRead(t, c.config).Step(c.layout, 8, tokens, c.microbatches, false)
		var got []string
		for _, call := range step.Calls {
			got = append(got, row(fmt.Sprint(call.Axis, " ", call.Routine), call.Bytes, call.Times, call.Ranks, call.Nodes))
		}
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Error(c.layout, err, diff)
		}
	}
}

func TestALayoutThatDoesNotDivideIsRefused(t *testing.T) {
	mixtral, hybrid := mustRead(t, configText(t, "mixtral-8x7b")), mustRead(t, tinyWith(tinyHybrid))
	for want, c := range map[string]struct {
		model  *Model
		layout Layout
	}{
		"--tp 3 does not divide the model's 32 attention heads":     {mixtral, layoutOf(TP, 3)},
		"--tp 16 does not divide the model's 8 key and value heads": {mixtral, layoutOf(TP, 16)},
		"--pp 5 does not divide the model's 32 layers":              {mixtral, layoutOf(PP, 5)},
		"--ep 16 does not divide the model's 8 experts":             {mixtral, layoutOf(EP, 16)},
		"--cp 3 does not divide the 64 tokens":                      {mixtral, layoutOf(CP, 3)},
		"--cp 2 does not divide the model's 2 linear attention key": {hybrid, layoutOf(TP, 2, CP, 2)},
		"this model has none":                                       {mustRead(t, tiny), layoutOf(EP, 2)},
		"one GPU makes no calls":                                    {mixtral, Whole},
		"more than 1048576 GPUs":                                    {mixtral, layoutOf(DP, 1<<31-1, FSDP, 1<<31-1, CP, 1<<31-1)},
	} {
		if _, err := c.model.Step(c.layout, 8, 64, 1, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAGroupSpansTheNodesOfItsRanks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var degrees [Axes]int
		var axes []Axis
		for axis := range Axes {
			degrees[axis] = rapid.IntRange(1, 4).Draw(t, "degree")
			if rapid.Bool().Draw(t, "in the group") {
				axes = append(axes, axis)
			}
		}
		layout, perNode := NewLayout(degrees), rapid.IntRange(1, 9).Draw(t, "GPUs per node")
		nodesOf := map[[Axes]int][]int{}
		for rank := range layout.GPUs() {
			var others [Axes]int
			for axis, rest := Axis(0), rank; axis < Axes; axis, rest = axis+1, rest/degrees[axis] {
				if !slices.Contains(axes, axis) {
					others[axis] = rest % degrees[axis]
				}
			}
			nodesOf[others] = append(nodesOf[others], rank/perNode)
		}
		var want Group
		for _, nodes := range nodesOf {
			want = Group{len(nodes), max(want.Nodes, len(slices.Compact(nodes)))}
		}
		if got := layout.group(perNode, axes...); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestEveryLayoutKeepsTheWorkAndGivesAPatternFile(t *testing.T) {
	const gpus = 8
	b := Batch{Tokens: 64, Microbatches: 1}
	for _, more := range []string{tinyHybrid, tinyIndexed, tinyMamba + `, "hybrid_override_pattern": "M*EME-ME"`} {
		model := mustRead(t, tinyWith(more))
		whole, _ := model.Stages(Whole, 4)[0].FLOPs(b, 32)
		for _, layout := range model.Layouts(gpus) {
			var flops, reduced float64
			for _, stage := range model.Stages(layout, 4) {
				forward, _ := stage.FLOPs(b, 32)
				flops += forward * float64(stage.Alike*layout.TP*layout.CP)
				for _, call := range stage.Calls(b) {
					if call.Axis == FSDP && call.Routine == routine.ReduceScatter {
						reduced += float64(call.Bytes*call.Times) * float64(stage.Alike)
					}
				}
			}
			// Under tensor parallelism every rank repeats the small matrices.
			if layout.GPUs() != gpus || flops < whole || layout.TP == 1 && flops != whole {
				t.Errorf("%s does %v FLOPs, and one GPU %v", layout, flops, whole)
			}
			padding := reduced/ElementBytes - float64(model.Parameters())
			if layout.FSDP > 1 && layout.TP*layout.EP == 1 && (padding < 0 || padding >= float64(layout.FSDP*(len(model.Layers)+2))) {
				t.Errorf("%s reduces %v bytes for %d parameters", layout, reduced, model.Parameters())
			}
			step, err := model.Step(layout, 4, 64, 2, true)
			var text bytes.Buffer
			if err != nil || step.WriteCSV(&text) != nil {
				t.Fatal(layout, err)
			}
			if file, err := pattern.Read(&text, pattern.Defaults{}); err != nil || len(file.Warnings) > 0 || len(file.Rows) != len(step.Calls) {
				t.Fatal(layout, err, file)
			}
		}
	}
}

func TestLayoutsAreAllThatCheckAccepts(t *testing.T) {
	model := mustRead(t, configText(t, "mixtral-8x7b"))
	divisors, want := Divisors(12), 0
	for n := range 6 * 6 * 6 * 6 * 6 * 6 {
		var degrees [Axes]int
		for axis := range degrees {
			degrees[axis], n = divisors[n%6], n/6
		}
		if layout := NewLayout(degrees); layout.GPUs() == 12 && model.Check(layout) == nil {
			want++
		}
	}
	if got := model.Layouts(12); len(got) != want || len(slices.Compact(got)) != want || want == 0 {
		t.Errorf("got %d layouts, want %d", len(got), want)
	}
}
