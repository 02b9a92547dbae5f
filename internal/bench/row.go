package bench

import (
	"cmp"
	"slices"
	"time"

	"gocomm/bw"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/topo/ideal"
)

// outlierRatio is how much longer than the median group one may take without remark.
const outlierRatio = 1.2

// row describes a point's samples, each a batch of so many calls. Only rank 0's row is whole.
func (r *runner) row(pt point, statistic string, samples []sample, calls int64) (results.Row, error) {
	calls *= max(r.config.GraphLaunches, 1)
	perCall := func(batch time.Duration) float64 {
		return float64(batch) / (float64(calls) * float64(time.Microsecond))
	}
	median, spread := summarise(samples)
	row := results.Row{
		Routine: pt.routineName(), DType: pt.Type.String(), Placement: pt.placement, GroupSize: pt.size(), GroupNodes: pt.mostHosts,
		Bytes: pt.bytes(), Count: pt.Count, Timer: r.doc.Method.Timer, Statistic: statistic, Calls: calls,
		Time: perCall(median.mean), TimeMin: perCall(median.fastest), TimeMax: perCall(median.slowest),
		Spread: spread, Uneven: median.uneven(), Shape: r.config.Tensor.Shape,
	}
	for _, s := range samples {
		row.Samples = append(row.Samples, perCall(s.mean))
	}
	if pt.Routine.Reduces() {
		row.Op = results.Some(pt.Op.String())
	}
	if pt.Routine.Rooted() {
		row.Root = &pt.Root
	}
	row.Algo, row.Proto = r.labels(pt.tuning)
	row.AlgBW, row.BusBW = bandwidths(pt, row.Time)
	byGroup, err := r.samplesByGroup(pt.team, samples)
	if err != nil || r.job.Rank != 0 {
		return row, err
	}
	if byGroup != nil {
		r.addGroups(pt, &row, byGroup, perCall)
	}
	addIdeal(pt, &row)
	if r.replay != nil {
		r.echo(pt, &row)
	}
	return row, nil
}

// labels returns the algorithm and protocol that were in force.
func (r *runner) labels(t tuning) (algo, proto *string) {
	if t == (tuning{}) && r.config.tunings()[0] != t {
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

// bandwidths gives no figure for a call that moves nothing, as one rank's in-place call does, or for
// one that was too quick for the clock.
func bandwidths(pt point, microseconds float64) (algorithm, bus *float64) {
	if microseconds > 0 && (pt.size() > 1 || pt.placement == results.OutOfPlace) {
		algorithm = results.Some(bw.Algorithm(pt.bytes(), microseconds))
	}
	switch factor := pt.Routine.BusFactor(pt.size()); {
	case factor == 0:
		bus = new(float64) // nothing crosses a link, however long it takes
	case algorithm != nil:
		bus = results.Some(*algorithm * factor)
	}
	return algorithm, bus
}

// samplesByGroup returns each group's samples on rank 0, or nil if there is only one group.
func (r *runner) samplesByGroup(t *team, samples []sample) (byGroup [][]sample, err error) {
	if len(t.groups) == 1 {
		return nil, nil
	}
	var own []time.Duration
	for _, s := range samples {
		own = append(own, s.own)
	}
	byRank, err := job.Gather(r.job, own)
	if byRank == nil {
		return nil, err
	}
	for _, ranks := range t.groups {
		group := make([]sample, len(samples))
		for i := range group {
			s := sample{fastest: byRank[ranks[0]][i]}
			for _, rank := range ranks {
				took := byRank[rank][i]
				s = sample{mean: s.mean + took, fastest: min(s.fastest, took), slowest: max(s.slowest, took)}
			}
			s.mean /= time.Duration(len(ranks))
			group[i] = s
		}
		byGroup = append(byGroup, group)
	}
	return byGroup, nil
}

func (r *runner) addGroups(pt point, row *results.Row, byGroup [][]sample, perCall func(time.Duration) float64) {
	row.Uneven = false // groups may differ from each other, but the ranks of one should not
	for i, samples := range byGroup {
		median, _ := summarise(samples)
		g := results.Group{Ranks: pt.groups[i], Time: perCall(median.mean)}
		for _, rank := range g.Ranks {
			g.Hosts = append(g.Hosts, r.doc.Hosts[r.job.HostOf[rank]].Name)
		}
		slices.Sort(g.Hosts)
		g.Hosts = slices.Compact(g.Hosts)
		_, g.BusBW = bandwidths(pt, g.Time)
		g.Ideal, g.Efficiency = efficiency(g.BusBW, pt.links[i].Ideal(pt.Routine))
		row.Groups, row.Uneven = append(row.Groups, g), row.Uneven || median.uneven()
	}
	if pt.size() > 1 && markOutliers(row.Groups) {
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
func addIdeal(pt point, row *results.Row) {
	figure := pt.links[0].Ideal(pt.Routine)
	for _, links := range pt.links[1:] {
		figure = ideal.Weaker(figure, links.Ideal(pt.Routine))
	}
	if figure.Unknown == "" && row.Groups != nil {
		var relativeTime float64
		for _, g := range row.Groups {
			relativeTime += figure.GBps / *g.Ideal
		}
		figure.GBps /= relativeTime / float64(len(row.Groups))
	}
	row.Ideal, row.Efficiency = efficiency(row.BusBW, figure)
	if row.IdealUnknown = figure.Unknown; row.Ideal != nil {
		row.IdealLimit = figure.Link
	}
	if row.Efficiency != nil && *row.Efficiency > 100 {
		row.Notes = append(row.Notes, results.AboveIdeal)
	}
}

func efficiency(bus *float64, figure ideal.Figure) (ideal, percent *float64) {
	if figure.Unknown != "" {
		return nil, nil
	}
	if bus != nil {
		percent = results.Some(100 * *bus / figure.GBps)
	}
	return &figure.GBps, percent
}
