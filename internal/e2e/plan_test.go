package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	planModel  = "testdata/plan/model.csv"
	llama3     = "../workload/transformer/testdata/llama3-8b.json"
	planLlama3 = "plan --transformer " + llama3 + " --tokens 4096 --tflops 400 --device-memory 80G --model " + planModel
)

type planned struct {
	Schema       int
	Kind         string
	Order        []any
	Time         float64 `json:"step_us"`
	Exposed      float64 `json:"exposed_us"`
	Compute      float64 `json:"compute_us"`
	Bound        float64 `json:"lower_bound_us"`
	Peak         int64   `json:"peak_bytes"`
	Buffered     int64   `json:"max_buffered_bytes"`
	WithinLimits bool    `json:"within_limits"`
	DeviceMemory int64   `json:"device_memory_bytes"`
	Calls        int
	Schedules    []planned
	Transformer  struct{ Parameters int64 }
}

func plannedIn(t *testing.T, path string) (p planned) {
	t.Helper()
	if err := json.Unmarshal(readFile(t, path), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func planOf(t *testing.T, graph, model string, memory int64, more string) (planned, outcome) {
	t.Helper()
	o := withoutMPI(t, "plan --format json --graph", graph, "--model", model, "--device-memory", fmt.Sprint(memory), more)
	return answerOf[planned](o), o
}

// Each file is a graph, with the order that DeepSpeed DeepCompile's prefetch pass made of it.
func TestDeepCompileStrategyMatchesTheOriginal(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/plan/*.json")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		want := plannedIn(t, file)
		got, _ := planOf(t, file, planModel, want.DeviceMemory, "--strategy deepcompile")
		if diff := cmp.Diff(want.Order, got.Order); diff != "" || got.Schema != 1 || got.Kind != "plan" {
			t.Error(file, got.Schema, got.Kind, diff)
		}
	}
}

func TestPlansMatchAnIndependentSimulatorOnSharedData(t *testing.T) {
	t.Parallel()
	const shared = "../../../shared"
	if _, err := os.Stat(shared); err != nil {
		t.Skip("needs ../shared")
	}
	rows, err := csv.NewReader(strings.NewReader(string(readFile(t, shared+"/data/prefetch/step_times.csv")))).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatal("no cases:", err)
	}
	for _, row := range rows[1:] {
		dir, saved := filepath.Join(shared, "data/prefetch", row[0]), filepath.Join(t.TempDir(), "plan.json")
		plan := func(more string) (planned, outcome) {
			return planOf(t, dir+"/graph.json", dir+"/profile.csv", plannedIn(t, dir+"/case.json").DeviceMemory, more)
		}
		number := func(column int) float64 { value, _ := strconv.ParseFloat(row[column], 64); return value }
		none, deepCompile, keeps, bound := number(1), number(2), row[3] == "true", number(4)

		theirs, o := plan("--strategy deepcompile")
		if !cmp.Equal(theirs.Order, plannedIn(t, dir+"/expected.json").Order) || math.Abs(theirs.Time-deepCompile) > 1e-3 {
			t.Errorf("%s: not DeepCompile's schedule", row[0])
		}
		if warned := len(o.messages("breaks the memory limit")) > 0; theirs.WithinLimits != keeps || warned == keeps {
			t.Errorf("%s: within limits %v, warned %v", row[0], theirs.WithinLimits, warned)
		}
		ours, _ := plan("--output " + saved)
		simulated := answerOf[planned](launch{program: "python3", args: shared + "/tools/simulate.py " + dir + " " + saved}.run(t))
		if !simulated.WithinLimits || simulated.Time > bound*1.005 || keeps && simulated.Time > deepCompile || ours.Bound > ours.Time+1e-3 ||
			math.Abs(simulated.Time-ours.Time) > 1e-3 || simulated.Peak != ours.Peak || math.Abs(ours.Schedules[0].Time-none) > 1e-3 {
			t.Errorf("%s: the simulator says %+v of %+v", row[0], simulated, ours.Schedules)
		}
		t.Logf("%-31s %.2f%% above the bound, %4.1f%% below DeepCompile", row[0], 100*(simulated.Time/bound-1), 100*(1-simulated.Time/deepCompile))
	}
}

func TestPlanLimitsAndScale(t *testing.T) {
	t.Parallel()
	plan := func(more string) planned { return answerOf[planned](withoutMPI(t, planLlama3, "--format json", more)) }
	free, none := plan(""), plan("--strategy none")
	if free.Transformer.Parameters != 8_030_261_248 || free.Time >= none.Time || free.Calls >= none.Calls || free.Buffered <= 1<<30 {
		t.Errorf("got %+v", free.Schedules)
	}
	if p := plan("--max-buffered 1G"); p.Buffered > 1<<30 || p.Buffered == 0 {
		t.Errorf("%d bytes are buffered", p.Buffered)
	}
	if p := plan("--max-fused 0"); p.Calls != none.Calls {
		t.Errorf("%d calls, want %d", p.Calls, none.Calls)
	}
	if p, limit := plan("--memory-limit 47.5"), int64(38<<30); p.Peak > limit || free.Peak <= limit {
		t.Errorf("the peak is %d bytes, and otherwise %d", p.Peak, free.Peak)
	}
	if p := plan("--strategy none --scale 0.25"); p.Peak != none.Peak/4 || p.Compute != none.Compute/4 || p.Exposed >= none.Exposed/2 {
		t.Errorf("scaled %+v, whole %+v", p.Schedules[0], none.Schedules[0])
	}
	withoutMPI(t, planLlama3, "--memory-limit 10").succeeds().saysOnce(`over the memory limit of 8 GiB before any prefetch: node "bwd.loss"`)
}

func TestTheTraceAndTheSavedGraphAgreeWithThePlan(t *testing.T) {
	t.Parallel()
	traceFile, graph := filepath.Join(t.TempDir(), "trace"), filepath.Join(t.TempDir(), "graph")
	plan := answerOf[planned](withoutMPI(t, planLlama3, "--format json --trace", traceFile, "--save-graph", graph))
	if again, _ := planOf(t, graph, planModel, 80<<30, ""); again.Time != plan.Time || !cmp.Equal(again.Order, plan.Order) {
		t.Errorf("the saved graph takes %v µs, not %v", again.Time, plan.Time)
	}
	var trace struct {
		TraceEvents []struct {
			Name, Ph, Cat string
			Tid           int
			Ts, Dur       float64
		}
	}
	if err := json.Unmarshal(readFile(t, traceFile), &trace); err != nil {
		t.Fatal(err)
	}
	nanoseconds, spans, ends := map[string]float64{}, map[string]int{}, map[int]float64{}
	for _, e := range trace.TraceEvents {
		if start, length := math.Trunc(e.Ts*1000), math.Trunc(e.Dur*1000); e.Ph == "X" { // as Perfetto reads them
			if start < ends[e.Tid] {
				t.Fatalf("%s overlaps the span before it", e.Name)
			}
			ends[e.Tid], nanoseconds[e.Cat], spans[e.Cat] = start+length, nanoseconds[e.Cat]+length, spans[e.Cat]+1
		}
	}
	if spans["communication"] != plan.Calls || math.Abs(nanoseconds["wait"]/1000-plan.Exposed) > 0.1 || math.Abs(nanoseconds["compute"]/1000-plan.Compute) > 2 {
		t.Errorf("the trace has %v for %v ns, and the plan %+v", spans, nanoseconds, plan.Schedules[2])
	}
}

func TestPlanWarnsAndRefuses(t *testing.T) {
	t.Parallel()
	// The node before w has room for it, and the one before that does not.
	tight := tempFile(t, `{"nodes": [{"name": "a", "kind": "compute", "peak_bytes": 0},
		{"name": "b", "kind": "compute", "peak_bytes": 890, "time_us": 9}, {"name": "w", "kind": "allgather", "bytes": 50}]}`)
	theirs, o := planOf(t, tight, planModel, 1000, "--strategy deepcompile")
	o.saysOnce(`breaks the memory limit of 900 B by up to 40 B, at node "b"`)
	if ours, o := planOf(t, tight, planModel, 1000, ""); theirs.WithinLimits || !ours.WithinLimits || o.stderr != "" {
		o.fatalf("within limits: %v and %v", theirs.WithinLimits, ours.WithinLimits)
	}
	_, o = planOf(t, tempFile(t, `{"nodes": [{"name": "w", "kind": "allgather", "bytes": 5e9}]}`), planModel, 1000, "")
	for _, warning := range []string{`no node has "peak_bytes"`, `no node has "time_us"`, "ends at 2 GiB"} {
		o.saysOnce(warning)
	}
	if empty, o := planOf(t, tempFile(t, `{"nodes": []}`), planModel, 1000, ""); empty.Order == nil || empty.Time != 0 {
		o.fatalf("not an empty plan")
	}
	good := "plan --graph " + tight + " --model " + planModel + " --device-memory 1G "
	for args, want := range map[string]string{
		"plan":                               "either --graph or --transformer",
		"plan --graph g --model m":           "--device-memory is missing",
		"plan --transformer c":               "needs --tokens and --tflops",
		good + "--tokens 8":                  "--tokens goes with --transformer",
		good + "--scale 100":                 "--scale: 100 is more than 1",
		good + "--memory-limit 0":            "--memory-limit",
		good + "--trace " + t.TempDir():      "--trace: cannot write",
		good + "--save-graph " + tight:       "would overwrite the input",
		good + "--graph " + llama3:           `llama3-8b.json": this is not a graph`,
		good + "--model " + os.DevNull:       "the file is empty",
		planLlama3 + " --sequence 5000":      "more than --tokens",
		planLlama3 + " --tokens 2000000000":  "more than 1024T",
		planLlama3 + " --tflops 0.000000001": "its time",
	} {
		if o := withoutMPI(t, args).fails(2, want); o.stdout != "" {
			o.fatalf("%s printed a plan", args)
		}
	}
}
