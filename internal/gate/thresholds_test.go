package gate

import (
	"fmt"
	"regexp"
	"testing"

	"gocomm/internal/fault"
	"gocomm/internal/results"
)

// rates doubles the size from 1 MiB, with an ideal of 200 GB/s.
func rates(busBW ...float64) results.Document {
	doc := results.Document{Backend: "nccl", Ranks: 2, Nodes: 1, Complete: true}
	for i, rate := range busBW {
		doc.Results = append(doc.Results, results.Row{
			Routine: "allreduce", DType: "float32", Placement: results.InPlace, GroupSize: 2, GroupNodes: 1,
			Bytes: 1 << (20 + i), Time: float64(int(1)<<(20+i)) / rate / 1e3, BusBW: &rate, Efficiency: results.Some(rate / 2),
		})
	}
	return doc
}

func TestThresholds(t *testing.T) {
	grouped, noIdeal := rates(150), rates(150)
	grouped.Results[0].Groups = []results.Group{{Ranks: []int{0}, BusBW: results.Some(210.0)}, {Ranks: []int{1}, Hosts: []string{"h2"}, BusBW: results.Some(90.0)}}
	noIdeal.Results[0].Efficiency, noIdeal.Results[0].IdealUnknown = nil, "no link rate"
	steady, tolerance := Baseline{Runs: one(rates(100, 100, 100, 100))}, Thresholds{Tolerance: results.Some(10.0)}
	check := Baseline{Check: &results.Check{Complete: true}}
	check.Check.References = []results.Reference{{Extent: results.Extent{Ranks: 2, Nodes: 1}, Bytes: 1 << 20, BusBW: 100}}
	for _, c := range []struct {
		Thresholds
		baseline Baseline
		run      results.Document
		want     string
	}{
		{Thresholds{MinBusBW: 100}, steady, rates(1, 2, 3, 100, 90, 90), "^0"},
		{Thresholds{MinBusBW: 100}, steady, rates(500, 80, 99, 70), "^7 .*reaches 99.00 GB/s at 4 MiB, below --min-busbw 100"},
		{Thresholds{MinBusBW: 100}, steady, grouped, "^7 .*90.00 GB/s at 1 MiB in rank 1 on h2"},
		{Thresholds{MinBusBW: 100}, steady, crashed(rates(500)), "^1 .*did not fit in memory"},
		{Thresholds{MinBusBW: 100}, steady, crashed(rates(5)), "^1 .*did not fit in memory"},
		{Thresholds{MinBusBW: 100}, steady, corrupted(rates(500)), "^8"},
		{Thresholds{MinEfficiency: 80}, steady, rates(150), "^7 .*reaches 75.00% at 1 MiB, below --min-efficiency 80"},
		{Thresholds{MinEfficiency: 80}, steady, noIdeal, "^2 --min-efficiency cannot be judged: no link rate"},
		{tolerance, steady, rates(95, 95), "^0"},
		{tolerance, steady, rates(10, 95, 95, 95), "^0"},
		{tolerance, steady, rates(95, 10, 95, 95), "^7 .*at 2 MiB"},
		{tolerance, steady, rates(100, 80, 80, 80, 500), "^7 .*us in the baseline"},
		{tolerance, steady, crashed(rates(100)), "^1"},
		{tolerance, check, rates(95), "^0"},
		{tolerance, check, rates(85), "^7"},
		{tolerance, Baseline{Runs: one(rates(100))}, rates(100, 100, 100, 100), "^1 .*the baseline lacks the sizes"},
		{tolerance, Baseline{Runs: one(crashed(rates(100)))}, rates(100), "^1 .*the baseline is incomplete"},
		{tolerance, Baseline{Runs: one(corrupted(rates(100)))}, rates(100), "^1 .*the baseline has wrong data"},
		{tolerance, steady, results.Document{Backend: "mpi", Complete: true, Results: rates(1).Results}, "^2 .*mix the backends"},
	} {
		ends(t, Sweep([]Evaluation{c.Curve(c.run, c.baseline)}, !c.run.Complete), c.want)
	}
	efficient := Thresholds{MinEfficiency: 1}
	ends(t, Sweep([]Evaluation{efficient.Curve(rates(150), steady), efficient.Curve(noIdeal, steady)}, false), "^1 .*no link rate")
	ends(t, Sweep([]Evaluation{efficient.Curve(rates(150), steady)}, true), "^1 .*memory")
}

// ends matches an exit code, a space and the message.
func ends(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(int(fault.CodeOf(err)), " ", err); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got %s, want %s", got, want)
	}
}
