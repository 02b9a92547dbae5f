package gate

import (
	"cmp"
	"io"
	"math"
	"slices"

	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

// DefaultTolerance is in percent.
const DefaultTolerance = results.DefaultTolerance

// plateauRatio is how far below a curve's largest size its plateau reaches.
const plateauRatio = 4

// Baseline is the file of --baseline: runs of a benchmark, or a check that has been diagnosed.
type Baseline struct {
	Runs  []results.Document
	Check *results.Check
}

// ReadBaseline reads the file of --baseline. The routine is for a log that does not name its own.
func ReadBaseline(r io.Reader, routine string) (b Baseline, err error) {
	all, err := reader.ReadAny(r)
	if err != nil {
		return b, err
	}
	b.Check, err = reader.OnlyCheck(all)
	if err == nil && b.Check == nil {
		b.Runs, err = reader.Runs(all, routine)
	}
	return b, err
}

// slower is the rule of compare and of every --baseline: a call takes longer by more than the tolerance.
func slower(timeRatio, tolerance float64) bool {
	const rounding = 1e-9 // so that a change of just the tolerance is within it
	return timeRatio > 1+tolerance/100+rounding
}

// Flaw says why nothing can pass against the baseline, or returns "".
func (b Baseline) Flaw() string {
	switch {
	case slices.ContainsFunc(b.Runs, results.Document.HasWrongData), b.Check != nil && HasWrongData(b.Check.Findings):
		return "the baseline has wrong data"
	case slices.ContainsFunc(b.Runs, results.Document.Incomplete), b.Check != nil && !b.Check.Complete:
		return "the baseline is incomplete"
	default:
		return ""
	}
}

// runs gives a check's allreduce bandwidths as rows, so that a benchmark can be held to them.
func (b Baseline) runs() []results.Document {
	if b.Check == nil {
		return b.Runs
	}
	run := results.Document{Backend: b.Check.Backend, Complete: true}
	for _, r := range b.Check.References {
		if r.Ranks > 1 && r.BusBW > 0 {
			run.Results = append(run.Results, results.Row{
				Routine: routine.AllReduce.String(), GroupSize: r.Ranks, GroupNodes: r.Nodes, Bytes: r.Bytes, BusBW: &r.BusBW,
				Time: float64(r.Bytes) * routine.AllReduce.BusFactor(r.Ranks) / r.BusBW / 1e3,
			})
		}
	}
	return []results.Document{run}
}

// References returns the bandwidths that a check can be held to, and their backend if the file says.
func (b Baseline) References() (references []results.Reference, backend string) {
	if b.Check != nil {
		return b.Check.References, b.Check.Backend
	}
	for _, run := range b.Runs {
		for _, row := range run.Results {
			extent := results.Extent{Ranks: cmp.Or(row.GroupSize, run.Ranks), Nodes: cmp.Or(row.GroupNodes, run.Nodes)}
			if row.Routine == routine.AllReduce.String() && row.BusBW != nil && *row.BusBW > 0 && extent.Ranks > 0 {
				references = append(references, results.Reference{Extent: extent, Bytes: row.Bytes, BusBW: *row.BusBW})
				backend = run.Backend
			}
		}
	}
	return references, backend
}

// nearest returns the earlier bandwidth of the same group at the nearest size: the median, if there are several.
func nearest(earlier []results.Reference, now results.Reference) (before results.Reference, found bool) {
	var closest []results.Reference
	least := math.Inf(1)
	for _, r := range earlier {
		distance := math.Abs(math.Log(float64(r.Bytes+1) / float64(now.Bytes+1)))
		if now.Bytes == 0 { // with no size to go by, the largest is on the plateau
			distance = -distance
		}
		if r.Extent != now.Extent || distance > least {
			continue
		}
		if distance < least {
			closest, least = nil, distance
		}
		closest = append(closest, r)
	}
	if len(closest) == 0 {
		return before, false
	}
	slices.SortFunc(closest, func(a, b results.Reference) int { return cmp.Compare(a.BusBW, b.BusBW) })
	return closest[len(closest)/2], true
}

// against holds a bandwidth to an earlier one. A much smaller size is not on the plateau, so it is no test.
func against(before, now results.Reference, tolerance float64) Outcome {
	switch {
	case slower(before.BusBW/now.BusBW, tolerance):
		return Fail
	case before.Bytes > 0 && before.Bytes < now.Bytes/plateauRatio:
		return Inconclusive
	default:
		return Pass
	}
}
