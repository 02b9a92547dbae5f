package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Worse reports whether one pass of a repeated check went worse than another: by its outcome, its
// suspects, its findings, and last its bandwidth.
func Worse(pass, than results.Diagnosed) bool {
	badness := func(d results.Diagnosed) []float64 {
		busBW := cmp.Or(d.Typical.Job, d.Typical.Pair, new(float64))
		return []float64{float64(gate.OutcomeOfAll(d.Findings)), float64(len(d.Suspects)), float64(len(d.Findings)), -*busBW}
	}
	return slices.Compare(badness(pass), badness(than)) > 0
}

// evaluateIntervals reports what no single pass shows: hosts that were suspects in only some passes, and a
// bandwidth that dropped on all hosts at once.
func (d *diagnosis) evaluateIntervals(intervals []results.Interval) {
	var firsts []results.Suspect
	times := map[string][]time.Time{}
	for _, in := range intervals {
		for _, s := range in.Suspects {
			if times[s.Host] == nil {
				firsts = append(firsts, s)
			}
			times[s.Host] = append(times[s.Host], in.Started)
		}
	}
	for _, s := range firsts {
		if len(times[s.Host]) == len(intervals) {
			continue
		}
		d.add(newFinding("flapping-host", results.Error, results.Hardware, []string{s.Host},
			fmt.Sprintf("%s was a suspect in %d of %s, first at %s: it %s", s.Host, len(times[s.Host]),
				words.Count(len(intervals), "interval"), times[s.Host][0].Format(time.TimeOnly), s.Reason),
			"exclude it, and look at its error counters and cables"))
		d.suspect(d.index[s.Host], s.Reason, s.LocalRanks)
	}
	d.evaluateDrop(intervals, "a transfer between good hosts", func(t results.Typical) *float64 { return t.Pair })
	if d.onHostMemory { // an allreduce on CPUs varies with their load
		return
	}
	d.evaluateDrop(intervals, "an allreduce within a typical host", func(t results.Typical) *float64 { return t.Host })
	d.evaluateDrop(intervals, "the whole job's allreduce", func(t results.Typical) *float64 { return t.Job })
}

// evaluateDrop compares later intervals with earlier ones. It takes three slow intervals in a row to report a drop.
func (d *diagnosis) evaluateDrop(intervals []results.Interval, what string, of func(results.Typical) *float64) {
	const run = 3
	var sustained float64 // the highest bandwidth that was held for a whole run of intervals
	for end := run; end <= len(intervals); end++ {
		var window []float64
		for _, in := range intervals[end-run : end] {
			if busBW := of(in.Typical); busBW != nil {
				window = append(window, *busBW)
			}
		}
		if len(window) < run {
			continue
		}
		if best := slices.Max(window); best < gate.Least(sustained, d.thresholds.Tolerance) {
			d.add(about(results.Part{Kind: results.FabricPart}, newFinding("slower-over-time", results.Error, results.Fabric, nil,
				fmt.Sprintf("from %s, %s reached only %s the %s of earlier intervals",
					intervals[end-run].Started.Format(time.TimeOnly), what, gate.Below(best, sustained), gate.GBps(sustained)),
				"look at what changed then: temperatures, link rates and other traffic"))...)
			return
		}
		sustained = max(sustained, slices.Min(window))
	}
}
