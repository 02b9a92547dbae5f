package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results/perflog"
)

func TestTheStandInReportsCPUTimeIterationsAndTimestamps(t *testing.T) {
	t.Parallel()
	type report struct {
		Skipped   int         `json:"skipped_iterations"`
		Min       float64     `json:"min_us"`
		Times     []float64   `json:"times_us"`
		ByProcess [][]float64 `json:"per_process_max_times_us"`
	}
	for name, c := range map[string]struct {
		on    func(int, string, ...string) launch
		args  string
		least float64 // the simulation sleeps once for each group
	}{"gpu": {onGPU, "", 2000}, "gpu, -z 3": {onGPU, "-z 3 -m 2", 1000}, "host": {onHost, "-z 1 -m 2", 1e-6}} {
		path := filepath.Join(t.TempDir(), "run.json")
		o := c.on(2, "-b 1M -e 1M -n 4 -C 1 -S 1 -I 1 -K 1 -J "+path+" "+c.args, "SIM_CALL_US=2000").as(t, "all_reduce_perf").run(t).succeeds()
		o.shows(`^# +size .* root  cputime .* i_cv%  cputime .* i_cv% +timestamp$`)
		o.shows(`^ +1048576 +262144 +float +sum +-1(?: +[\d.]+){16}  \d{4}-\d\d-\d\d \d\d:\d\d:\d\d$`)
		var doc struct {
			Results []struct {
				Half map[string]float64 `json:"in_place"`
				Out  report             `json:"out_of_place_per_iter"`
				In   report             `json:"in_place_per_iter"`
			}
		}
		if err := json.Unmarshal(readFile(t, path), &doc); err != nil {
			t.Fatal(err)
		}
		r := doc.Results[0]
		if _, hasTime := r.Half["time"]; hasTime || r.Half["cpu_time"] <= 0 || slices.Equal(r.Out.Times, r.In.Times) {
			o.fatalf("%s: %+v", name, r)
		}
		for _, half := range []report{r.Out, r.In} {
			if half.Skipped != 1 || len(half.Times) != 4 || len(half.ByProcess) != 2 || half.Min != slices.Min(half.Times[1:]) || half.Min < c.least {
				o.fatalf("%s: %+v", name, half)
			}
		}
	}
	o := onHost(2, "-b 1K -e 1K -S 1 -I 1").as(t, "all_reduce_perf").run(t).succeeds()
	if runs, err := perflog.ReadText(strings.NewReader(o.stdout)); err != nil || len(runs) != 1 || len(runs[0].Results) != 2 {
		o.fatalf("read back %+v, %v", runs, err)
	}
}

func TestTheStandInUnalignsItsBuffersAndReportsMemory(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "trace")
	o := onGPU(2, "-b 512K -e 1M -f 2 -n 3 -u 3 -M 1 -y 1", "SIM_TRACE="+path, "SIM_DEFAULT_STREAM=1").as(t, "all_gather_perf").run(t).succeeds()
	o.shows(` unalign: 3$`)
	o.shows(`^# GPU memory usage     : Initialization \S+ K?B \| User-Allocated 1.50 MB \| Collective 0.00 B \| Total  1.50 MB$`)
	if slices.ContainsFunc(readTrace(t, path), func(c traced) bool { return c.send%16 != 12 || c.recv%16 != 12 }) {
		o.fatalf("want every buffer 12 bytes past a multiple of 16")
	}
	if o := allReducePerf(t, 0, "-b 8 -e 8 -y 1").run(t); !strings.Contains(o.stderr, "the default stream was used") {
		o.fatalf("want the default stream")
	}
}

func TestTheStandInConfiguresNCCLAndLeavesItsLogOnStdout(t *testing.T) {
	t.Parallel()
	const args = "-b 8 -e 8 -n 1 -x 2 -R 2 -z 3 -G 1 -I 1 -K 1 -f 1.5 -J "
	unsaved := filepath.Join(t.TempDir(), "x.txt")
	o := allReducePerf(t, 0, args+unsaved, "NCCL_DEBUG=INFO").run(t).succeeds()
	o.shows(`^simulated NCCL INFO nvlinkCentricSched 1 CTAPolicy 2$`)
	if got := strings.Join(o.shows(`^# gocomm: (-\w)`), " "); got != "-f -I -z -K -J" || strings.Contains(o.stderr, "NCCL INFO") {
		o.fatalf("ignored: %s", got)
	}
	o = allReducePerf(t, 0, args+unsaved, "NCCL_DEBUG=INFO", simulated(nccl218)).run(t).succeeds()
	o.shows(`^# gocomm: -R 1 runs as -R 0: .*NCCL 2.19`)
	o.shows(`^# gocomm: -x 2 is ignored`)
	if saved, _ := filepath.Glob(unsaved + "*"); saved != nil {
		o.fatalf("saved %v", saved)
	}
}

func TestMulSumIsVerifiedInEveryType(t *testing.T) {
	t.Parallel()
	o := onGPU(3, "-b 1K -e 1K -n 1 -w 0 -d all -o mulsum").as(t, "reduce_scatter_perf").run(t).succeeds()
	if rows := o.rows(12); column(rows[:1], 3) != "mulsum" || column(rows[:1], 8) != "0" {
		o.fatalf("want a verified mulsum")
	}
	if o := allReducePerf(t, 0, "-b 8 -e 8 -n 1 -o all").run(t).succeeds(); column(o.rows(6), 3) != "sum prod max min avg mulsum" {
		o.fatalf("wrong ops")
	}
}

func TestAllTypesLeavesOutFP8BeforeHopper(t *testing.T) {
	t.Parallel()
	o := onGPU(0, "-b 64 -e 64 -n 1 -d all", "SIM_CAPABILITY=80").as(t, "alltoall_perf").run(t).succeeds()
	if o.rows(10); strings.Contains(o.stdout+o.stderr, "f8") || strings.Contains(o.stderr, "skipped") {
		o.fatalf("want no word of fp8")
	}
}

func TestHypercubeGathersOnAPowerOfTwoOfRanks(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		o := on(4, "-b 4K -e 4K -n 2 -u 1").as(t, "hypercube_perf").run(t).succeeds()
		// The op's column is blank.
		row := strings.Fields(o.shows(`^ +(4096 .*)`)[0])
		if strings.Join(row[:4], " ") != "4096 256 float -1" || row[5] != row[6] || row[7] != "0" || row[11] != "0" {
			o.fatalf("%s: wrong row", name)
		}
	}
	onGPU(2, "-b 4K -e 4K", "SIM_FAULT=wrong").as(t, "hypercube_perf").run(t).fails(7, "hypercube of 4096 bytes")
	onHost(3, "").as(t, "hypercube_perf").run(t).succeeds().shows(`^nRanks 3 is not a power of 2, skipping$`)
}
