package torchtrace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gocomm/internal/workload/c10d"
)

// A made-up call starts at so many milliseconds and takes one. Its size names it.
type madeUp struct{ at, bytes, step, seq int }

func TestMatching(t *testing.T) {
	group := c10d.NewGroup("0", "", []int{0, 1})
	for name, c := range map[string]struct {
		group         *c10d.Group
		a, b          []madeUp
		want, warning string
	}{
		"in order":              {group, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}}, []madeUp{{0, 8, 0, 0}, {5, 8, 0, 0}}, "0+0 9+5", ""},
		"one lacks its last":    {group, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}, {30, 8, 0, 0}}, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}}, "0+0 9+9 30", ""},
		"one lacks its first":   {group, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}, {30, 8, 0, 0}}, []madeUp{{9, 8, 0, 0}, {30, 8, 0, 0}}, "0 9+9 30+30", ""},
		"by sequence number":    {group, []madeUp{{0, 8, 0, 4}, {9, 8, 0, 5}}, []madeUp{{9, 8, 0, 5}, {18, 8, 0, 6}}, "0 9+9 18", ""},
		"different steps":       {group, []madeUp{{0, 8, 1, 0}, {9, 8, 2, 0}}, []madeUp{{9, 8, 2, 0}, {18, 8, 3, 0}}, "0 9+9 18", ""},
		"one step's sizes":      {group, []madeUp{{0, 8, 1, 0}, {9, 8, 2, 0}}, []madeUp{{0, 4, 1, 0}, {9, 8, 2, 0}}, "0 0 9+9", "rank 1 has allreduce of 4 bytes where rank 0 has allreduce of 8 bytes"},
		"one lost in between":   {group, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}, {30, 8, 0, 0}}, []madeUp{{0, 8, 0, 0}, {30, 8, 0, 0}}, "0 9 30 0 30", "rank 1 has 2 calls where rank 0 has 3"},
		"no group, but in step": {nil, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}}, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}}, "0+0 9+9", ""},
		"no group, out of step": {nil, []madeUp{{0, 8, 0, 0}, {9, 8, 0, 0}}, []madeUp{{0, 8, 0, 0}, {5, 8, 0, 0}}, "0 9 0 5", "not in one group"},
	} {
		clocks := []time.Duration{0, 3 * time.Hour}
		var traces []*Trace
		for rank, calls := range [][]madeUp{c.a, c.b} {
			trace := &Trace{Rank: rank}
			for _, m := range calls {
				trace.Calls = append(trace.Calls, Call{
					Args:  &Args{Routine: c10d.AllReduce, Bytes: int64(m.bytes), Group: c.group},
					Start: clocks[rank] + time.Duration(m.at)*time.Millisecond, Duration: time.Millisecond, step: int32(m.step), seq: int64(m.seq),
				})
				if m.step > 0 {
					trace.Steps = append(trace.Steps, m.step)
				}
			}
			traces = append(traces, trace)
		}
		communicators, warnings := Match(traces, 2)
		var got []string
		for _, comm := range communicators {
			for _, collective := range comm.Collectives {
				var starts []string
				for _, p := range collective {
					starts = append(starts, fmt.Sprint((p.Start - clocks[p.Rank]).Milliseconds()))
				}
				got = append(got, strings.Join(starts, "+"))
			}
		}
		if warning := strings.Join(warnings, ""); strings.Join(got, " ") != c.want || !strings.HasSuffix(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("%s: got %v, %q", name, got, warnings)
		}
	}
}
