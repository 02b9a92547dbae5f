package layouts

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/predict"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/pattern"
	"gocomm/internal/workload/transformer"
)

type fataler interface{ Fatal(...any) }

func modelNamed(t fataler, name string) *transformer.Model {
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

func predictorOf(t fataler, csv string) *predict.Predictor {
	curves, err := curve.Read(strings.NewReader(csv), curve.Key{})
	if err != nil {
		t.Fatal(err)
	}
	return &predict.Predictor{Curves: curves, Method: predict.Piecewise}
}

// link serves any call at so many GB/s.
func link(gbps float64) string {
	return fmt.Sprintf("bytes,time_us\n1,%g\n1000000000000,%g\n", 1e-3/gbps, 1e9/gbps)
}

func rank(t fataler, model *transformer.Model, job Job, csv string) *Document {
	doc, err := Rank(model, job, predictorOf(t, csv))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(a, b, 1) }

func TestStepsWorkedByHand(t *testing.T) {
	const (
		layer, outer = 2 * 218_112_000.0, 2 * (2*128256 + 1) * 4096.0 // bytes
		// One sequence's forward pass at 400 TFLOPS, in µs.
		layerTime, headTime = 4096 * (2*218_103_808 + 2*4096*4096) / 400e6, 4096 * 2 * 128256 * 4096 / 400e6
		forward, state      = 32*layerTime + headTime, 4096 * 4096 * 2
	)
	for name, c := range map[string]struct {
		fixed                    transformer.Layout
		sequences                int
		gbps                     float64
		compute, exposed, bubble float64
	}{
		"FSDP on a fast link": {transformer.Layout{FSDP: 8}, 8, 1000, 3 * forward, 3 * outer / 1e6, 0},
		"FSDP on a slow link": {transformer.Layout{FSDP: 8}, 8, 1, 3 * forward, 3*(32*layer+outer)/1e3 - 3*forward, 0},
		"DP on a slow link":   {transformer.Layout{DP: 8}, 8, 1, 3 * forward, (32*layer+outer)/1e3 - 2*forward, 0},
		"TP":                  {transformer.Layout{TP: 8}, 1, 100, 3 * forward / 8, ((4*32+2)*state + 3*4096*4) / 1e5, 0},
		"a pipeline": {
			transformer.Layout{PP: 8}, 16, 100, 16 * 3 * (4*layerTime + headTime), 16 * 2 * state / 1e5, 7 * (3*4*layerTime + 2*state/1e5),
		},
	} {
		job := Job{GPUs: 8, GPUsPerNode: 8, Tokens: 4096 * c.sequences, TFLOPS: 400, DeviceMemory: 1 << 40, Fixed: c.fixed}
		got := rank(t, modelNamed(t, "llama3-8b"), job, link(c.gbps)).Layouts
		if e := got[0]; len(got) != 1 || !near(e.Compute, c.compute) || !near(e.Exposed, c.exposed) || !near(e.Bubble, c.bubble) {
			t.Errorf("%s: got %+v, want %+v", name, got, c)
		}
	}
}

func TestMemoryDecidesCheckpointingAndFit(t *testing.T) {
	model := modelNamed(t, "llama3-8b")
	with := func(memory int64, fixed transformer.Layout) (Estimate, []string) {
		doc := rank(t, model, Job{GPUs: 8, GPUsPerNode: 8, Tokens: 8 * 4096, TFLOPS: 400, DeviceMemory: memory, Fixed: fixed}, link(100))
		return doc.Layouts[0], doc.Warnings
	}
	sharded := transformer.Layout{FSDP: 8}
	roomy, _ := with(80<<30, sharded)
	tight, _ := with(roomy.Peak-1, sharded)
	if !roomy.Fits || roomy.Checkpointing || roomy.Peak < 2*model.Parameters() || !tight.Fits || !tight.Checkpointing || tight.Compute < 1.3*roomy.Compute {
		t.Errorf("got %+v, and with less memory %+v", roomy, tight)
	}
	copied, warnings := with(80<<30, transformer.Layout{DP: 8})
	if copied.Fits || copied.Peak < 16*model.Parameters() || !strings.Contains(strings.Join(warnings, "\n"), "no ranked layout fits in 80 GiB") {
		t.Errorf("got %+v and %q", copied, warnings)
	}
}

func TestRankingsHoldTogether(t *testing.T) {
	models := []*transformer.Model{modelNamed(t, "llama3-8b"), modelNamed(t, "mixtral-8x7b"), modelNamed(t, "gpt2-xl")}
	rapid.Check(t, func(t *rapid.T) {
		model, gbps := rapid.SampledFrom(models).Draw(t, "model"), rapid.Float64Range(1, 500).Draw(t, "GB/s")
		job := Job{
			GPUs: rapid.IntRange(1, 20).Draw(t, "GPUs"), GPUsPerNode: rapid.IntRange(1, 8).Draw(t, "in a node"), TFLOPS: 400,
			Tokens: rapid.IntRange(1e5, 2e5).Draw(t, "tokens"), DeviceMemory: rapid.Int64Range(1<<30, 200<<30).Draw(t, "memory"),
		}
		all := rank(t, model, job, link(gbps)).Layouts
		for i, e := range all {
			switch {
			case e.GPUs() != job.GPUs || e.Tokens*e.DataRanks() < job.Tokens || e.Fits != (e.Peak <= job.DeviceMemory),
				!near(e.Step, e.Compute+e.Exposed+e.Bubble) || e.Exposed > e.Comm || (e.Bubble > 0) != (e.PP > 1):
				t.Fatalf("%+v", e)
			case i > 0 && (e.Fits && !all[i-1].Fits || e.Fits == all[i-1].Fits && e.Step < all[i-1].Step):
				t.Fatalf("%+v follows %+v", e, all[i-1])
			}
		}
		job.DeviceMemory *= 2
		if better := rank(t, model, job, link(2*gbps)).Layouts[0]; all[0].Fits && better.Step > all[0].Step {
			t.Fatalf("a better cluster takes %v µs, not %v", better.Step, all[0].Step)
		}
	})
}

// twoLinks has NVLink in one node, and a network between two.
func twoLinks(routines ...string) string {
	text := "routine,group_size,group_nodes,bytes,time_us\n"
	for _, r := range routines {
		text += fmt.Sprintf("%s,8,1,8,10\n%[1]s,8,1,64000000000,200000\n%[1]s,16,2,8,30\n%[1]s,16,2,64000000000,2000000\n", r)
	}
	return text
}

func TestCommunicationIsWhatPredictGivesForThePatternFile(t *testing.T) {
	model, curves := modelNamed(t, "mixtral-8x7b"), twoLinks("allreduce", "allgather", "reducescatter", "alltoall")
	job := Job{GPUs: 16, GPUsPerNode: 8, Tokens: 1 << 18, TFLOPS: 400, DeviceMemory: 80 << 30}
	doc := rank(t, model, job, curves)
	for _, e := range doc.Layouts {
		step, err := model.Step(e.Layout, 8, e.Tokens, e.Microbatches, e.Checkpointing)
		var text strings.Builder
		if err != nil || step.WriteCSV(&text) != nil {
			t.Fatal(e, err)
		}
		file, err := pattern.Read(strings.NewReader(text.String()), pattern.Defaults{})
		if err != nil {
			t.Fatal(err)
		}
		predicted, err := predictorOf(t, curves).Job(file)
		if err != nil || !near(*predicted.Total, e.Comm) || e.PP > 1 {
			t.Errorf("%+v: predict says %+v, %v", e, predicted, err)
		}
	}
	if len(doc.Skipped) == 0 || slices.ContainsFunc(doc.Skipped, func(s Skipped) bool { return s.PP == 1 || !strings.Contains(s.Reason, "sendrecv") }) ||
		!strings.Contains(strings.Join(doc.Warnings, "\n"), "cannot be predicted and are not ranked") {
		t.Errorf("skipped %v, and warned %q", doc.Skipped, doc.Warnings)
	}
}

func TestAJobWithNoAnswerIsRefused(t *testing.T) {
	for want, job := range map[string]Job{
		"--tp 3 does not divide":           {GPUs: 6, Tokens: 1 << 20, Fixed: transformer.Layout{TP: 3}},
		"must multiply to --gpus":          {GPUs: 6, Tokens: 1 << 20, Fixed: transformer.Layout{TP: 4}},
		"counts a step of the whole job":   {GPUs: 7, Tokens: 8192},
		"is more than 1048576":             {GPUs: 1 << 30, Tokens: 8192},
		"no layout can be predicted: the ": {GPUs: 8, Tokens: 1 << 20},
	} {
		job.GPUsPerNode, job.TFLOPS = 8, 400
		if _, err := Rank(modelNamed(t, "llama3-8b"), job, predictorOf(t, twoLinks("broadcast"))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
