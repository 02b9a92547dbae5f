package zero3

import (
	"errors"
	"math"
	"os"
	"strings"
	"testing"

	"gocomm/costmodel"
	"gocomm/internal/plan/graphfile"
	"gocomm/internal/workload/transformer"
	"gocomm/prefetch"
)

func readModel(t *testing.T, name string) *transformer.Model {
	t.Helper()
	text, err := os.ReadFile("../../workload/transformer/testdata/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	model, err := transformer.Read(strings.NewReader(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

type graphTotals struct {
	gathered, scattered, peak int64
	time                      float64
	nodes                     []prefetch.Node
}

func totals(t *testing.T, model *transformer.Model, pass string, checkpointing bool) (sum graphTotals) {
	graph, err := Graph(model, Training{Tokens: 4096, Sequence: 1024, Ranks: 16, TFLOPS: 400, Pass: pass, Checkpointing: checkpointing})
	if err != nil {
		t.Fatal(err)
	}
	sum.nodes = graph.Nodes()
	for _, node := range sum.nodes {
		sum.time, sum.peak = sum.time+node.Time, max(sum.peak, node.Peak)
		if node.Kind == prefetch.ReduceScatter {
			sum.scattered += node.Bytes
		} else {
			sum.gathered += node.Bytes
		}
	}
	return sum
}

func TestGraphsFollowTheAssumptions(t *testing.T) {
	// multiplied is the parameters of the matrices that one token passes through, and unread those
	// that the backward pass does not gather.
	for name, c := range map[string]struct{ multiplied, width, layers, vocabulary, tied, unread float64 }{
		"llama3-8b":    {7_504_658_432, 4096, 32, 128256, 0, 128256 * 4096},
		"mixtral-8x7b": {12_748_587_008, 4096, 32, 32000, 0, 32000 * 4096},
		"gpt2-xl":      {48*12*1600*1600 + 50257*1600, 1600, 48, 50257, 50257 * 1600, (50257+1024)*1600 + 48*9*1600},
	} {
		model := readModel(t, name)
		forward, backward, both := totals(t, model, Forward, false), totals(t, model, Backward, false), totals(t, model, Both, false)
		if forward.gathered != 2*(model.Parameters()+int64(c.tied)) || backward.gathered != forward.gathered-2*int64(c.unread) {
			t.Errorf("%s gathers %d and %d bytes", name, forward.gathered, backward.gathered)
		}
		want := 4096 * (2*c.multiplied + 2*1024*c.width*c.layers) / 400e6
		if math.Abs(forward.time/want-1) > 1e-9 || math.Abs(backward.time/want-2) > 1e-9 {
			t.Errorf("%s takes %v and %v µs, want %v and twice that", name, forward.time, backward.time, want)
		}
		if forward.nodes[0].Peak != model.Parameters() || backward.nodes[0].Peak != forward.nodes[len(forward.nodes)-1].Peak {
			t.Errorf("%s starts its passes with %d and %d bytes", name, forward.nodes[0].Peak, backward.nodes[0].Peak)
		}
		if len(both.nodes) != len(forward.nodes)+len(backward.nodes)-1 || forward.scattered != 0 {
			t.Errorf("%s: both passes are not one after the other", name)
		}
		checkpointed := totals(t, model, Both, true)
		recomputed := want - 4096*2*c.vocabulary*c.width/400e6
		if math.Abs(checkpointed.time/(both.time+recomputed)-1) > 1e-9 || checkpointed.peak >= both.peak || checkpointed.gathered > 2*forward.gathered {
			t.Errorf("%s with checkpointing takes %v µs and %d bytes, and gathers %d", name, checkpointed.time, checkpointed.peak, checkpointed.gathered)
		}
		for _, step := range []graphTotals{both, checkpointed} {
			last := step.nodes[len(step.nodes)-1]
			if step.scattered != 2*model.Parameters() || last.Peak-last.Bytes != model.Parameters() {
				t.Errorf("%s reduces %d bytes, and ends with %+v", name, step.scattered, last)
			}
		}
	}
}

func TestAStepWithGradientsIsCloseToItsBound(t *testing.T) {
	for name, ranks := range map[string]int{"gpt2-xl": 8, "llama3-8b": 16, "llama3-70b": 64, "mixtral-8x7b": 64} {
		for _, gbps := range []float64{5, 45, 350} {
			curve, _ := costmodel.New([]costmodel.Point{{Bytes: 8, Time: 30}, {Bytes: 4e9, Time: 30 + 4e6/gbps}})
			for _, checkpointing := range []bool{false, true} {
				graph, err := Graph(readModel(t, name), Training{2048, 1024, ranks, 400, Both, checkpointing})
				if err != nil {
					t.Fatal(err)
				}
				limits := prefetch.Limits{Memory: 72 << 30, Buffered: 4e9, Fused: 1e9}
				excess := 100 * (graph.Plan(curve, limits).Time/graph.LowerBound(curve, limits) - 1)
				t.Logf("%-12s at %3g GB/s, checkpointing %-5v: %.2f%% above the bound", name, gbps, checkpointing, excess)
				if excess < -1e-9 || excess > 0.5 {
					t.Fail()
				}
			}
		}
	}
}

func TestTooManyExpertsAreRefused(t *testing.T) {
	model, err := transformer.Read(strings.NewReader(`{"model_type": "mixtral", "vocab_size": 9, "hidden_size": 8, "intermediate_size": 1,
		"num_hidden_layers": 2, "num_attention_heads": 8, "num_local_experts": 2000000000}`))
	if err == nil {
		_, err = Graph(model, Training{8, 8, 2, 1, Both, false})
	}
	if !errors.Is(err, graphfile.ErrTooManyNodes) {
		t.Error(err)
	}
}
