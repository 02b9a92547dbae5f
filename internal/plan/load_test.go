package plan

import (
	"io"
	"strings"
	"testing"
)

func TestCallsTakeTheSlowestRanksTimeFromTheirOwnCurveOfTheSameGroup(t *testing.T) {
	const gathers = `{"routine": "allgather", "group_size": 4, "bytes": 100, "time_us": 10, "time_max_us": 11}`
	for rows, want := range map[string]struct {
		step  float64
		noted bool
	}{
		gathers: {22, true},
		gathers + `, {"routine": "reducescatter", "group_size": 4, "bytes": 100, "time_us": 30, "time_max_us": 50}`: {61, false},
		gathers + `, {"routine": "reducescatter", "group_size": 4, "bytes": 100, "time_us": 30}`:                    {41, false},
		gathers + `, {"routine": "reducescatter", "group_size": 2, "bytes": 100, "time_us": 1}`:                     {22, true},
	} {
		files := map[string]string{
			"model": `{"schema": 1, "complete": true, "results": [` + rows + `]}`,
			"graph": `{"nodes": [{"name": "w", "kind": "allgather", "bytes": 100}, {"name": "g", "kind": "reducescatter", "bytes": 100}]}`,
		}
		problem, err := Load(Source{Graph: "graph", Model: "model", Scale: 1}, func(name string, read func(io.Reader) error) error {
			return read(strings.NewReader(files[name]))
		})
		if err != nil {
			t.Fatal(err)
		}
		report := problem.Solve(Budget{DeviceMemory: 1000, MemoryPercent: 90}, Gocomm)
		noted := strings.Contains(strings.Join(report.Warnings, "\n"), "cost as much as all-gathers")
		if report.Chosen.Time != want.step || noted != want.noted {
			t.Errorf("%s: the step takes %v µs, with %q", rows, report.Chosen.Time, report.Warnings)
		}
	}
}
