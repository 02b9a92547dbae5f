package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Thresholds are what a benchmark is held to. 0 sets none.
type Thresholds struct {
	MinBusBW, MinEfficiency float64
	// Tolerance, in percent, is set when there is a baseline.
	Tolerance *float64
}

// Set reports whether there is any threshold.
func (t Thresholds) Set() bool { return t != Thresholds{} }

// Evaluation is the result of applying the thresholds to one curve.
type Evaluation struct {
	Decision
	// NotApplicable says, for each threshold's flag, why it does not apply to such a curve. It is "" if it does.
	NotApplicable map[string]string
	// Retry has the sizes that might pass if they were measured again.
	Retry map[int64]bool
}

func (j *Evaluation) add(d Decision) { j.Decision = Worst(j.Decision, d) }

func (j *Evaluation) notApplicable(flag, why string) {
	j.NotApplicable[flag] = why
	j.add(Inconclusive.Because("%s cannot be judged on every curve: %s", flag, why))
}

// Curve judges a run that holds one curve, by rising size.
func (t Thresholds) Curve(run results.Document, baseline Baseline) Evaluation {
	j := Evaluation{Decision{Outcome: Pass}, map[string]string{}, map[int64]bool{}}
	if t.MinBusBW > 0 && run.Complete { // or its last rows are not those that the minimum was meant for
		j.atLeast("--min-busbw", t.MinBusBW, " GB/s", run.Results, "nothing was moved", func(g results.Group) *float64 { return g.BusBW })
	}
	if t.MinEfficiency > 0 && run.Complete {
		why := cmp.Or(run.Results[len(run.Results)-1].IdealUnknown, "nothing was moved")
		j.atLeast("--min-efficiency", t.MinEfficiency, "%", run.Results, why, func(g results.Group) *float64 { return g.Efficiency })
	}
	if t.Tolerance != nil {
		j.against(baseline, run, *t.Tolerance)
	}
	if run.HasWrongData() {
		j.add(WrongData.Because("%s had wrong data", callName(run.Results[0].Call())))
	}
	if !run.Complete {
		j.add(stoppedForMemory())
	}
	return j
}

func stoppedForMemory() Decision {
	return Inconclusive.Because("the thresholds cannot be judged, because some sizes did not fit in memory; use smaller sizes")
}

// atLeast is met if any row of the plateau meets it, in its weakest group.
func (j *Evaluation) atLeast(flag string, least float64, unit string, rows []results.Row, whyUnknown string, value func(results.Group) *float64) {
	best, miss := -1.0, ""
	for _, r := range plateau(rows, func(r results.Row) int64 { return r.Bytes }) {
		groups := r.Groups
		if groups == nil {
			groups = []results.Group{{BusBW: r.BusBW, Efficiency: r.Efficiency}}
		}
		if slices.ContainsFunc(groups, func(g results.Group) bool { return value(g) == nil }) {
			continue
		}
		weakest := slices.MinFunc(groups, func(a, b results.Group) int { return cmp.Compare(*value(a), *value(b)) })
		if *value(weakest) <= best {
			continue
		}
		best = *value(weakest)
		miss = fmt.Sprintf("%s reaches %s%s at %s", callName(r.Call()), results.Rounded(best), unit, words.Bytes(r.Bytes))
		if weakest.Ranks != nil {
			miss += fmt.Sprintf(" in %s on %s", words.Ranks(weakest.Ranks), words.List(weakest.Hosts))
		}
	}
	j.NotApplicable[flag] = ""
	if best < 0 {
		j.notApplicable(flag, whyUnknown+", for "+callName(rows[0].Call()))
	} else if best < least {
		j.add(Fail.Because("%s, below %s %g", miss, flag, least))
		j.Retry[rows[len(rows)-1].Bytes] = true
	}
}

// against is Compare, for the plateau alone: small sizes vary too much between launches for one launch to
// pass. The baseline may have more rows than the run.
func (j *Evaluation) against(baseline Baseline, run results.Document, tolerance float64) {
	const flag = "--baseline"
	j.NotApplicable[flag] = ""
	if usable := baseline.usable(); !usable.Passed() {
		j.add(usable)
		return
	}
	before, after := baseline.runs(), []results.Document{run}
	c, _, _ := compareRows(before, after, tolerance)
	if mismatch := c.whyNotComparable(before, after); mismatch != "" {
		j.notApplicable(flag, mismatch)
		return
	}
	after[0].Results = plateau(run.Results, func(r results.Row) int64 { return r.Bytes })
	c, _, _ = compareRows(before, after, tolerance)
	largest := run.Results[len(run.Results)-1]
	for _, change := range c.Changes {
		if !change.passed() {
			j.Retry[change.Bytes] = true
		}
	}
	if slow := c.with(regression); len(slow) > 0 {
		worst := worstOf(slow)
		j.add(Fail.Because("%s takes %s at %s, against %s in the baseline", words.Join([]string{worst.Run, callName(worst.call)}),
			results.Duration(worst.NewTime), words.Bytes(worst.Bytes), results.Duration(worst.OldTime)))
	}
	if len(c.Changes) == 0 {
		j.add(Inconclusive.Because("the baseline lacks the sizes to be judged: it has none of those from %s to %s for %s",
			words.Bytes(after[0].Results[0].Bytes), words.Bytes(largest.Bytes), callName(largest.Call())))
	}
	j.add(c.inconclusiveRows())
}

func callName(c results.Call) string {
	return fmt.Sprintf("%s (%s, %s)", c.Routine, c.DType, map[string]string{results.InPlace: "in place", results.OutOfPlace: "out of place"}[c.Placement])
}

// Sweep returns how a benchmark ends: nil if every curve passed, and none was skipped for lack of memory.
// A threshold that applies to no curve is bad usage.
func Sweep(curves []Evaluation, outOfMemory bool) error {
	worst, misses := Decision{Outcome: Pass}, 0
	if outOfMemory {
		worst = stoppedForMemory()
	}
	for _, j := range curves {
		worst = Worst(worst, j.Decision)
		if j.Outcome == Fail {
			misses++
		}
	}
	if worst.Outcome == Fail && misses > 1 {
		worst.Reason += fmt.Sprintf("; %s missed too", words.Count(misses-1, "more curve"))
	}
	if worst.Outcome != Inconclusive {
		return worst.Err()
	}
	if !outOfMemory {
		for _, flag := range slices.Sorted(maps.Keys(curves[0].NotApplicable)) {
			if !slices.ContainsFunc(curves, func(j Evaluation) bool { return j.NotApplicable[flag] == "" }) {
				return fault.Usage.Errorf("%s cannot be judged: %s", flag, curves[0].NotApplicable[flag])
			}
		}
	}
	return Inconclusive.Because("inconclusive: %s", worst.Reason).Err()
}

// MeanBusBW is nccl-tests' threshold, NCCL_TESTS_MIN_BW, which is nil if it is not set.
func MeanBusBW(mean float64, least *float64) Decision {
	const passShare = 0.9
	if least == nil || mean >= passShare**least {
		return Decision{Outcome: Pass}
	}
	return Fail.Because("the mean busbw, %.6g GB/s, is below %g times NCCL_TESTS_MIN_BW, %g", mean, passShare, *least)
}

// Data is the decision on the checks of a run's data.
func Data(failedChecks int) Decision {
	if failedChecks == 0 {
		return Decision{Outcome: Pass}
	}
	return WrongData.Because("%s: %s failed", results.WrongDataError, words.Count(failedChecks, "check"))
}
