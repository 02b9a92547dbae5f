package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

// traced is a line of SIM_TRACE.
type traced struct {
	name              string
	count, send, recv int64
	state             int
}

// trace runs a job, and returns rank 0's calls of one count.
func trace(t *testing.T, l launch, count int64) (results.Document, []traced) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	l.env = append(l.env, "SIM_TRACE="+path)
	doc, _ := l.measure(t)
	return doc, slices.DeleteFunc(readTrace(t, path), func(c traced) bool { return c.count != count })
}

func readTrace(t *testing.T, path string) (calls []traced) {
	t.Helper()
	for line := range strings.Lines(string(readFile(t, path))) {
		var c traced
		if _, err := fmt.Sscan(line, &c.name, &c.count, &c.send, &c.recv, &c.state); err != nil {
			t.Fatal(err)
		}
		calls = append(calls, c)
	}
	return calls
}

func TestItersTimesExactlyThatManyCalls(t *testing.T) {
	t.Parallel()
	for name, on := range faultyBackends {
		t.Run(name, func(t *testing.T) {
			doc, calls := trace(t, on(2, "-b 4K -e 4K -n 7 -w 3 -c 0", "SIM_CALL_US=2000"), 1024)
			row := doc.Results[0]
			if len(calls) != 10 || row.Statistic != "mean" || row.Calls != 7 || len(row.Samples) != 1 || row.Wrong != nil || row.Spread != nil {
				t.Errorf("%d calls, and %+v", len(calls), row)
			}
			// Each call sleeps that long, so however fast the machine, a shorter time is a wrong one.
			if row.TimeMin < 2000 {
				t.Errorf("a call of 2000 µs took %v", row.TimeMin)
			}
		})
	}
}

func TestLongCallsGetOneWarmUpUnlessMoreAreAskedFor(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]int{"": 1, "-w 5": 5} {
		doc, calls := trace(t, withMPIFaults(2, "-b 4K -e 4K -c 0 "+flags, "SIM_CALL_US=25000"), 1024)
		if warm := len(calls) - len(doc.Results[0].Samples); warm != want || (doc.Method.WarmupLimit > 0) != (flags == "") {
			t.Errorf("%q: %d untimed calls, want %d; %+v", flags, warm, want, doc.Method)
		}
	}
}

func TestTheMedianBatchIsReported(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			doc, _ := on(3, "-b 4K -e 4K").measure(t)
			row := doc.Results[0]
			sorted := slices.Sorted(slices.Values(row.Samples))
			if row.Statistic != "median" || len(sorted) < 3 || row.Time != sorted[len(sorted)/2] || row.Spread == nil {
				t.Errorf("%+v", row)
			}
			if want := map[string]string{"mpi": "host", "nccl": "event"}[name]; row.Timer != want {
				t.Errorf("timer %s, want %s", row.Timer, want)
			}
		})
	}
}

func TestRanksAreAveragedAndAWideDifferenceIsSaid(t *testing.T) {
	t.Parallel()
	l := withMPIFaults(2, "-b 4K -e 4K -n 1 -w 0", "SIM_FAULT=late", "SIM_FAULT_RANK=1")
	doc, _ := l.measure(t)
	row := doc.Results[0]
	if mean := (row.TimeMin + row.TimeMax) / 2; !row.Uneven || row.TimeMax < 300_000 || row.Time < mean-0.01 || row.Time > mean+0.01 {
		t.Errorf("%+v", row)
	}
	if o := l.run(t); !strings.Contains(o.stdout, " uneven\n") || !strings.Contains(o.stdout, "\n# uneven: ") {
		o.fatalf("want the row marked and explained")
	}
}

func TestTimedDataStaysZeroAndOnlyTheCheckHasOther(t *testing.T) {
	t.Parallel()
	_, calls := trace(t, withMPIFaults(2, "-o prod,avg -b 4K -e 4K -n 2 -w 1"), 1024)
	var nonzero []int
	for _, c := range calls {
		nonzero = append(nonzero, c.state)
	}
	if want := []int{0, 0, 0, 1, 0, 0, 0, 1}; !slices.Equal(nonzero, want) {
		t.Errorf("calls with nonzero data: %v, want %v", nonzero, want)
	}
}

func TestGPUBuffersRotate(t *testing.T) {
	t.Parallel()
	for placement, sendStride := range map[string]int64{"in": 1024, "out": 512} {
		_, calls := trace(t, onGPU(2, "--routine allgather -b 1K -e 3K -i 2K -n 5 -w 0 -c 0 --placement "+placement), 128)
		if len(calls) != 5 {
			t.Fatalf("%d calls, want 5", len(calls))
		}
		for i, c := range calls {
			if slot := int64(i % 3); c.recv-calls[0].recv != slot*1024 || c.send-calls[0].send != slot*sendStride {
				t.Errorf("%s: call %d is %+v after %+v", placement, i, c, calls[0])
			}
		}
	}
}

func TestBlockingWaitsAfterEveryCall(t *testing.T) {
	t.Parallel()
	for flag, wantQueue := range map[string]bool{"-z 1": false, "-z 0": true} {
		doc, calls := trace(t, onGPU(2, "-b 4K -e 4K -n 8 -w 0 -c 0 --timer host "+flag, "SIM_CALL_US=20000"), 1024)
		queued := slices.ContainsFunc(calls, func(c traced) bool { return c.state > 0 })
		if row := doc.Results[0]; queued != wantQueue || row.Timer != "host" || row.TimeMin < 20000 {
			t.Errorf("%s: calls queued behind others: %v; %+v", flag, queued, row)
		}
	}
}

func TestGraphsAreCapturedOnceAndReplayed(t *testing.T) {
	t.Parallel()
	doc, calls := trace(t, onGPU(2, "-b 4K -e 4K -n 4 -G 3 -w 0", "SIM_CALL_US=2000"), 1024)
	verified(t, doc, 1)
	uncaptured := slices.ContainsFunc(calls, func(c traced) bool { return c.state != -1 })
	if row := doc.Results[0]; len(calls) != 4+1 || uncaptured || row.Calls != 12 || row.TimeMin < 2000 {
		t.Errorf("calls %+v gave %+v", calls, row)
	}
	doc, _ = onGPU(2, "--routine all -b 64 -e 64 -G 2").measure(t)
	verified(t, doc, 9)
}

func TestHostTuningIsSaidAndCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"on", "off"} {
		if o := onHost(2, "-e 4M -n 1 --host-tuning "+setting).run(t).succeeds(); !strings.Contains(o.stdout, "# host tuning "+setting) {
			o.fatalf("want the header to say so")
		}
	}
}
