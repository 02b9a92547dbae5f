package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/perf/benchmath"

	"gocomm/internal/results/series"
	"gocomm/internal/results/stats"
	"gocomm/internal/words"
)

// significance, for the Mann-Whitney test, is just met by five launches a side that do not overlap.
const significance = 0.01

func slowest(p series.Point) float64 { return p.Measurements[len(p.Measurements)-1].Time }

// plateau returns the end of a list by rising size, from a quarter of the largest up.
func plateau[T any](all []T, bytes func(T) int64) []T {
	least := bytes(all[len(all)-1]) / plateauRatio
	return all[slices.IndexFunc(all, func(each T) bool { return bytes(each) >= least }):]
}

// curve judges each row, and then the curve as a whole. Its plateau is judged by itself too, because
// a loss of bandwidth leaves the small sizes as they were.
func (r rule) curve(pairs []pair) []Change {
	changes := make([]Change, len(pairs))
	for i, p := range pairs {
		changes[i] = r.row(p)
	}
	if len(pairs) == 0 || slices.ContainsFunc(pairs, func(p pair) bool { return !p.timed() }) {
		return changes
	}
	r.judgeTogether(pairs, changes)
	if first := len(pairs) - len(plateau(pairs, func(p pair) int64 { return p.new.Bytes })); first > 0 {
		r.judgeTogether(pairs[first:], changes[first:])
	}
	return changes
}

// judgeTogether revises the changes of some sizes by what they show as a whole.
func (r rule) judgeTogether(pairs []pair, changes []Change) {
	old, fresh := repetitions(pairs, func(p pair) series.Point { return p.old }), repetitions(pairs, func(p pair) series.Point { return p.new })
	if culprit, found := r.slowRepetition(pairs, old, fresh); found {
		for i, p := range pairs {
			for _, m := range p.new.Measurements {
				if m.Repetition == culprit && r.slower(m.Time/p.old.Time) {
					changes[i] = newChange(p.old.Row, m.Row, regression)
					changes[i].Run = r.repetitionName(culprit, fresh)
				}
			}
		}
		return
	}
	shifts := make([]float64, len(pairs))
	for i, p := range pairs {
		shifts[i] = r.shift(p)
	}
	if !r.slower(stats.MedianLow(shifts)) {
		return
	}
	settled := pairs[0].launchesShowSpread() && benchmath.AssumeNothing.Compare(sample(old), sample(fresh)).P < significance
	for i, p := range pairs {
		if r.slower(p.ratio()) && settled {
			changes[i].Verdict = regression
		} else if r.slower(p.ratio()) {
			changes[i].markInconclusive("a whole curve is slower by more than the tolerance, and the spread cannot settle it")
		}
	}
}

// repetition is one time through some sizes. Its times are ratios to the old side's, at the median over the sizes.
type repetition struct {
	series.Repetition
	time, fastest, slowest float64
}

// repetitions returns those of one side, in the order in which they were made.
func repetitions(pairs []pair, side func(pair) series.Point) (all []repetition) {
	type ratios struct{ time, fastest, slowest []float64 }
	byRepetition := map[series.Repetition]ratios{}
	for _, p := range pairs {
		for _, m := range side(p).Measurements {
			r, unit := byRepetition[m.Repetition], p.old.Time
			byRepetition[m.Repetition] = ratios{append(r.time, m.Time/unit), append(r.fastest, m.Fastest/unit), append(r.slowest, m.Slowest/unit)}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(byRepetition), func(a, b series.Repetition) int {
		return cmp.Or(cmp.Compare(a.Launch, b.Launch), cmp.Compare(a.Cycle, b.Cycle))
	}) {
		r := byRepetition[key]
		all = append(all, repetition{key, stats.MedianLow(r.time), stats.MedianLow(r.fastest), stats.MedianLow(r.slowest)})
	}
	return all
}

func sample(all []repetition) *benchmath.Sample {
	times := make([]float64, len(all))
	for i, p := range all {
		times[i] = p.time
	}
	return benchmath.NewSample(times, &benchmath.DefaultThresholds)
}

func cycles(all []repetition, launch int) (n int) {
	for _, p := range all {
		if p.Launch == launch {
			n++
		}
	}
	return n
}

// slowRepetition finds what a median would hide: the cycle in which a soak collapses, or else a launch or
// cycle that is far slower than any old one.
func (r rule) slowRepetition(pairs []pair, old, fresh []repetition) (culprit series.Repetition, found bool) {
	if len(fresh) == 1 {
		return culprit, false
	}
	middle := pairs[(len(pairs)-1)/2]
	oldTimes := sample(old).Values
	oldSlowest, oldSustained := 1.0, 1.0
	for i, p := range old {
		oldSlowest = max(oldSlowest, p.slowest)
		if held := sustainedTime(old, i); held > 0 {
			oldSustained = max(oldSustained, held)
		} else if p.Cycle == 0 && !continues(old, i) {
			oldSustained = max(oldSustained, p.time)
		}
	}
	for i, p := range fresh {
		if ratio := sustainedTime(fresh, i) / oldSustained; r.slower(ratio) && (ratio >= twice || !r.sharedMemory(middle)) {
			return p.Repetition, true
		}
	}
	margin := min(oldTimes[len(oldTimes)-1]/oldTimes[0]*(1+r.tolerance/100), twice)
	if r.sharedMemory(middle) {
		margin = max(r.maxRatio(middle), twice)
	} else if middle.hasSamples() {
		margin = max(margin, maxSpread)
	}
	worst := 0.0
	for i, p := range fresh {
		ratio, isCycle := p.fastest/oldSlowest, p.Cycle > 0 || continues(fresh, i)
		if r.slower(ratio) && ratio > max(margin, worst) && (ratio >= twice || !isCycle) {
			culprit, worst = p.Repetition, ratio
		}
	}
	return culprit, worst > 0
}

// continues reports whether a repetition has another after it in the same launch.
func continues(all []repetition, i int) bool {
	return i+1 < len(all) && all[i+1].Launch == all[i].Launch
}

// sustainedTime returns the shorter time of a cycle and the next, or 0 if they are not cycles of a soak test.
// That needs three cycles, since nccl-tests' table has some rows twice.
func sustainedTime(all []repetition, i int) float64 {
	if !continues(all, i) || all[i].Cycle == 0 && !continues(all, i+1) {
		return 0
	}
	return min(all[i].time, all[i+1].time)
}

func (r rule) repetitionName(p series.Repetition, all []repetition) (name string) {
	if n := cycles(all, p.Launch); n > 1 {
		name = fmt.Sprintf("cycle %d of %d", p.Cycle+1, n)
	}
	if len(r.launches) == 1 {
		return name
	}
	launch := fmt.Sprintf("run %d of %d", p.Launch+1, len(r.launches))
	if source := r.launches[p.Launch].Source; source != nil && source.Line > 0 {
		launch += fmt.Sprintf(" (line %d)", source.Line)
	}
	return words.Join([]string{launch, name})
}
