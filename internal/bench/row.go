package bench

import (
	"cmp"
	"slices"
	"time"

	"gocomm/bw"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/topo/ideal"
)

const (
	// outlierRatio is how much longer than the median group one may take without a note.
	outlierRatio = 1.2
	// unevenRatio is how much longer than the fastest rank the slowest may take without a note.
	unevenRatio = 1.25
	// barrierSkew is how far apart ranks may leave a barrier, which a single small call shows in full.
	barrierSkew = 20 * time.Microsecond
)

// row describes a point's times. All ranks call it, and only rank 0's row is whole.
func (r *Runner) row(pt Point, result measure.Result) (results.Row, error) {
	sample := result.Sample()
	row := results.Row{
		Routine: pt.routineName(), DType: pt.Type.String(), Placement: pt.placement, GroupSize: pt.Size(), GroupNodes: pt.maxHosts,
		Bytes: pt.Bytes(), Count: pt.Count, Timer: r.Doc.Method.Timer, Statistic: string(result.Statistic.Batches), Calls: result.Calls,
		Time: result.Microseconds(), TimeMin: result.PerCall(sample.Fastest), TimeMax: result.PerCall(sample.Slowest),
		Spread: result.Spread(), Uneven: isUneven(sample),
	}
	var ownTimes []time.Duration
	for _, s := range result.Samples {
		row.Samples = append(row.Samples, result.PerCall(result.Statistic.Ranks.Of(s)))
		ownTimes = append(ownTimes, s.Own)
	}
	if pt.Routine.Reduces() {
		row.Op = results.Some(pt.Op.String())
	}
	if pt.Routine.Rooted() {
		row.Root = &pt.Root
	}
	row.Algo, row.Proto = r.labels(pt.tuning)
	row.AlgBW, row.BusBW = bandwidths(pt, row.Time)
	if len(pt.groups) > 1 {
		timesByRank, err := job.Gather(r.Job, ownTimes)
		if err != nil || r.Job.Rank != 0 {
			return row, err
		}
		r.addGroups(pt, &row, timesByRank)
	}
	if r.Job.Rank == 0 {
		addIdeal(pt, &row)
	}
	return row, nil
}

func isUneven(s measure.Sample) bool {
	return float64(s.Slowest) > unevenRatio*float64(s.Fastest) && s.Slowest-s.Fastest > barrierSkew
}

// labels returns the algorithm and protocol that were in force.
func (r *Runner) labels(t tuning) (algo, proto *string) {
	if t == (tuning{}) && r.Options.tunings()[0] != t {
		return nil, nil // the call has none to choose
	}
	label := func(chosen, variable string) *string {
		if chosen != "" {
			return &chosen
		}
		return r.setting(variable)
	}
	return label(t.algo, algoVariable), label(t.proto, protoVariable)
}

// bandwidths returns none for a call that moves nothing, as one rank's in-place call does, or for one
// that was too quick for the clock.
func bandwidths(pt Point, microseconds float64) (algorithm, bus *float64) {
	if microseconds > 0 && (pt.Size() > 1 || pt.placement == results.OutOfPlace) {
		algorithm = results.Some(bw.Algorithm(pt.Bytes(), microseconds))
	}
	switch factor := pt.Routine.BusFactor(pt.Size()); {
	case factor == 0:
		bus = new(float64) // nothing crosses a link, however long it takes
	case algorithm != nil:
		bus = results.Some(*algorithm * factor)
	}
	return algorithm, bus
}

// groupSamples returns each batch's sample over the ranks of one group.
func groupSamples(ranks []int, timesByRank [][]time.Duration) (samples []measure.Sample) {
	for batch, first := range timesByRank[ranks[0]] {
		s := measure.Sample{Fastest: first}
		for _, rank := range ranks {
			took := timesByRank[rank][batch]
			s = measure.Sample{Mean: s.Mean + took, Fastest: min(s.Fastest, took), Slowest: max(s.Slowest, took)}
		}
		s.Mean /= time.Duration(len(ranks))
		samples = append(samples, s)
	}
	return samples
}

func (r *Runner) addGroups(pt Point, row *results.Row, timesByRank [][]time.Duration) {
	row.Uneven = false // groups may differ from each other, but the ranks of one should not
	for i, ranks := range pt.groups {
		result := measure.Result{Samples: groupSamples(ranks, timesByRank), Calls: row.Calls, Statistic: measure.Typical}
		g := results.Group{Ranks: ranks, Time: result.Microseconds()}
		for _, rank := range ranks {
			g.Hosts = append(g.Hosts, r.hostname(rank))
		}
		slices.Sort(g.Hosts)
		g.Hosts = slices.Compact(g.Hosts)
		_, g.BusBW = bandwidths(pt, g.Time)
		g.Ideal, g.Efficiency = efficiency(g.BusBW, pt.links[i].Ideal(pt.Routine, row.Algorithm()))
		row.Groups = append(row.Groups, g)
		row.Uneven = row.Uneven || isUneven(result.Sample())
	}
	if pt.Size() > 1 && markOutliers(row.Groups) {
		row.Notes = append(row.Notes, results.Outlier)
	}
}

// markOutliers compares with the lower median, so that of two groups the slower can stand out.
func markOutliers(groups []results.Group) (found bool) {
	sorted := slices.SortedFunc(slices.Values(groups), func(a, b results.Group) int { return cmp.Compare(a.Time, b.Time) })
	typical := sorted[(len(sorted)-1)/2].Time
	for i, g := range groups {
		groups[i].Outlier = g.Time > outlierRatio*typical
		found = found || groups[i].Outlier
	}
	return found
}

// addIdeal names the weakest group's link. A row's time is the mean of its groups', so its ideal is the
// harmonic mean of theirs.
func addIdeal(pt Point, row *results.Row) {
	bound := pt.links[0].Ideal(pt.Routine, row.Algorithm())
	for _, links := range pt.links[1:] {
		bound = ideal.Weaker(bound, links.Ideal(pt.Routine, row.Algorithm()))
	}
	if bound.Unknown == "" && row.Groups != nil {
		var relativeTime float64
		for _, g := range row.Groups {
			relativeTime += bound.GBps / *g.Ideal
		}
		bound.GBps /= relativeTime / float64(len(row.Groups))
	}
	row.Ideal, row.Efficiency = efficiency(row.BusBW, bound)
	row.IdealUnknown = bound.Unknown
	if row.Ideal != nil {
		row.IdealLimit = bound.Link
	}
	if row.Efficiency != nil && *row.Efficiency > 100 {
		row.Notes = append(row.Notes, results.AboveIdeal)
	}
}

func efficiency(bus *float64, bound topo.Capacity) (ideal, percent *float64) {
	if bound.Unknown != "" {
		return nil, nil
	}
	if bus != nil {
		percent = results.Some(100 * *bus / bound.GBps)
	}
	return &bound.GBps, percent
}
