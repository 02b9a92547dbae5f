package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

func curveOf(doc results.Document, routine string) []results.Row {
	return slices.DeleteFunc(slices.Clone(doc.Results), func(r results.Row) bool { return r.Routine != routine })
}

func TestAProfileIsAModel(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			saved := filepath.Join(t.TempDir(), "model.json")
			doc, _ := on(2, "profile -e 100K --budget 1 --output "+saved).measure(t)
			if verified(t, doc, len(doc.Results)); doc.Kind != "profile" || len(doc.Models) != 3 {
				t.Fatalf("%s with models %+v", doc.Kind, doc.Models)
			}
			for _, m := range doc.Models {
				rows := curveOf(doc, m.Routine)
				sizes, last, alpha := sizesOf(results.Document{Results: rows}), rows[len(rows)-1], math.Inf(1)
				for _, row := range rows {
					if row.Bytes <= 64 {
						alpha = min(alpha, row.Time)
					}
				}
				if !slices.IsSorted(sizes) || sizes[0] != 4 || last.Bytes != 100<<10 || last.Calls != 1 || last.DType != "bfloat16" {
					t.Errorf("sizes %v end with %+v", sizes, last)
				}
				seen := slices.ContainsFunc(m.Unseen, func(u results.HeldOut) bool { return slices.Contains(sizes, u.Bytes) })
				if m.Alpha != alpha || math.Abs(m.Beta*float64(last.Bytes)/1e9/last.Time-1) > 1e-9 || len(m.Unseen) < 5 || seen {
					t.Errorf("%+v", m)
				}
			}
			trial := doc.Models[0].Unseen[4]
			o := launch{args: fmt.Sprintf("predict --model %s --routine allgather --format csv %d", saved, trial.Bytes)}.run(t).succeeds()
			if !strings.Contains(o.stdout, results.Cell(&trial.Predicted)) {
				o.fatalf("want the profile's own prediction, %v", trial.Predicted)
			}
		})
	}
}

func TestAProfileWaitsForEachCall(t *testing.T) {
	t.Parallel()
	_, calls := trace(t, onGPU(2, "profile --routine allreduce -b 4K -e 4K --timer host -c 0", "SIM_CALL_US=5000"), 2048)
	if len(calls) < 4 || slices.ContainsFunc(calls, func(c traced) bool { return c.state > 0 }) {
		t.Errorf("%+v", calls)
	}
}

func TestAProfileOfSomeRanks(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			doc, _ := on(4, "profile --routine all -b 96 -e 96 --members 3,1-2 -r 2").measure(t)
			verified(t, doc, 9)
			for _, row := range doc.Results {
				if row.GroupSize != 3 || row.Bytes != 96 || row.TimeMin <= 0 || row.Time < row.TimeMin {
					t.Errorf("%+v", row)
				}
			}
		})
	}
	if doc, _ := onHost(4, "profile --routine allgather -e 64 --group-size 2").measure(t); members(doc.Results[0]) != "[[0 1] [2 3]]" {
		t.Errorf("%+v", doc.Results[0])
	}
	withMPIFaults(3, "profile --routine allreduce -d float32 -b 4K -e 4K --members 1,2", "SIM_FAULT=wrong", "SIM_FAULT_RANK=2").run(t).fails(8, "rank 2 on")
	onHost(2, "profile --members 0,2").run(t).fails(2, "no rank 2")
	for args, want := range map[string]string{"--members 1,0-1": "twice", "--members 1,": "not a rank", "-e 2": "above the last", "-d float64 -e 4": "less than one element"} {
		onHost(0, "profile "+args).run(t).fails(2, want)
	}
}

func TestAProfileEndsWithMemoryOrTime(t *testing.T) {
	t.Parallel()
	const routine = "profile --routine allreduce -c 0 "
	short := `[ $RANK = 0 ] || export SIM_MEMORY=3000000`
	doc, o := onGPU(2, routine+"-b 1M --budget 600").with(short).measure(t)
	if o.saysOnce("sweep stopped: out of memory: allreduce of 4 MiB .*rank 1"); !doc.Complete || slices.Max(sizesOf(doc)) != 2<<20 {
		o.fatalf("want a whole curve to 2 MiB")
	}
	if doc, o = onGPU(2, routine+"-b 1M -e 8M").with(short).measure(t); doc.Complete || len(doc.Models) != 1 {
		o.fatalf("want an incomplete run, with its model")
	}
	if doc, o = onHost(2, routine+"--budget 0").measure(t); slices.Max(sizesOf(doc)) != 64 {
		o.fatalf("want only the sizes that give alpha")
	}
}

// chain is a graph of layers that each gather 6 KB and compute for 2 ms.
func chain(t *testing.T, layers int) string {
	var nodes []string
	for i := range layers {
		nodes = append(nodes, fmt.Sprintf(`{"name": "w%d", "kind": "allgather", "bytes": 6000, "peak_bytes": 1}, {"name": "op%[1]d", "kind": "compute", "time_us": 2000}`, i))
	}
	return writeFile(t, filepath.Join(t.TempDir(), "graph.json"), `{"nodes": [`+strings.Join(nodes, ",")+`, {"name": "g", "kind": "reducescatter", "bytes": 6000}]}`)
}

func TestPlanRunsItsSchedules(t *testing.T) {
	t.Parallel()
	args := "plan --run --steps 2 --format json --model " + planModel + " --graph " + chain(t, 4)
	type figures struct {
		Calls    int
		Measured float64 `json:"measured_step_us"`
	}
	var doc struct {
		Schedules []figures
		Run       struct{ Backend string }
		Limits    struct {
			Device int64 `json:"device_memory_bytes"`
		}
	}
	path := filepath.Join(t.TempDir(), "trace")
	for name, l := range map[string]launch{
		"mpi": onHost(3, args), "nccl": onGPU(3, args, "SIM_TRACE="+path).with(`export SIM_MEMORY=$((9000000 - RANK))`),
	} {
		o := l.run(t).succeeds()
		// No machine makes the stand-in's 8 ms any shorter.
		if json.Unmarshal([]byte(o.stdout), &doc) != nil || doc.Run.Backend != name || slices.ContainsFunc(doc.Schedules, func(f figures) bool { return f.Measured < 8000 }) {
			o.fatalf("want three measured steps")
		}
		if name == "mpi" {
			continue
		}
		planned := doc.Schedules[0].Calls + doc.Schedules[1].Calls + doc.Schedules[2].Calls
		trace := string(readFile(t, path))
		gathers, scatters := strings.Count(trace, "AllGather"), strings.Count(trace, "ReduceScatter")
		if doc.Limits.Device != 8999998 || gathers+scatters != 2+2*planned || scatters != 1+2*3 {
			o.fatalf("%d all-gathers and %d reduce-scatters", gathers, scatters)
		}
	}
	onGPU(2, args, "SIM_MEMORY=4000").run(t).fails(1, "cannot run the largest call.*--scale")
	onGPU(2, args+" -T 1 --startup-timeout 8", "SIM_FAULT=hang").run(t).fails(4, "all-gather")
	onHost(2, args+" --trace /nonexistent/x").run(t).fails(2, "--trace")
	launch{args: planLlama3 + " --steps 2"}.run(t).fails(2, "--steps goes with --run")
}
