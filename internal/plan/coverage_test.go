package plan

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

// warningsOf plans two all-gathers of 3,000 bytes, which every strategy but None fuses.
func warningsOf(t *testing.T, model, strategy string) string {
	t.Helper()
	const graph = `{"nodes": [{"name": "op", "kind": "compute", "time_us": 1, "peak_bytes": 1},
		{"name": "a", "kind": "allgather", "bytes": 3000}, {"name": "b", "kind": "allgather", "bytes": 3000}]}`
	fromText := func(text string, read func(io.Reader) error) error { return read(strings.NewReader(text)) }
	problem, err := Load(Source{Graph: graph, Model: model, Scale: 1}, fromText)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(problem.Solve(Budget{1e6, 90, 1e6, 1e6}, strategy).Warnings, "\n")
}

func TestEveryScheduleBeyondTheCurveIsNamed(t *testing.T) {
	const want = "warning: the model ends at 4 KiB, and does not cover calls of up to 6,000 bytes, " +
		"so the step time is extrapolated for --strategy deepcompile and gocomm; measure it with profile -e 8KiB"
	if got := warningsOf(t, "bytes,time_us\n8,100\n4096,101\n", None); got != want {
		t.Errorf("got %q", got)
	}
	if got := warningsOf(t, "bytes,time_us\n8,100\n6000,101\n", Gocomm); got != "" {
		t.Errorf("the curve covers every call, but got %q", got)
	}
	for bytes, want := range map[int64]string{1: "1B", 1024: "1KiB", 1025: "2KiB", 16 << 20: "16MiB", 17 << 20: "32MiB"} {
		if got := sizeToCover(bytes); got != want {
			t.Errorf("%d bytes: got %s, want %s", bytes, got, want)
		}
	}
}

func TestOnlyHeldOutSizesNearTheCallsCanDiscreditACurve(t *testing.T) {
	const profile = `{"schema": 1, "complete": true, "results": [
		{"routine": "allgather", "group_size": 4, "bytes": 8, "time_us": 100}, {"routine": "allgather", "group_size": 4, "bytes": 8192, "time_us": 101}],
		"models": [{"routine": "allgather", "group_size": %d, "unseen": [{"bytes": 7000, "error_pct": %d}, {"bytes": 100, "error_pct": %d}]}]}`
	for _, c := range []struct {
		ranks, near, far int
		warned           bool
	}{{4, -40, 1, true}, {4, 10, 90, false}, {2, -40, 1, false}} {
		got := warningsOf(t, fmt.Sprintf(profile, c.ranks, c.near, c.far), Gocomm)
		if strings.Contains(got, "the model was 40% off on the held-out sizes") != c.warned || !c.warned && got != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
