package diagnose

import (
	"cmp"
	"iter"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
)

func (l *link) withinLeaf() bool { return l.a.up != nil && l.a.up == l.b.up }

func (l *link) crossesLeaves() bool { return l.a.up != nil && l.b.up != nil && l.a.up != l.b.up }

// class is the kind of a path between leaves. A load is how many transfers shared its busiest uplink.
// spineLoad is 0 for a path that stays under one spine.
type class struct{ leafLoad, spineLoad int }

// proves returns the fraction of this class's bandwidth that a sound fabric must give to another.
// An uplink that carried n transfers at some rate can carry 2n at half of it.
func (c class) proves(other class) float64 {
	fraction := min(1, ratio(c.leafLoad, other.leafLoad))
	if other.spineLoad > 0 {
		fraction = min(fraction, ratio(c.spineLoad, other.spineLoad))
	}
	return fraction
}

// classRate is what the sound paths of a class reach, and the median of all that no switch explains.
type classRate struct{ sound, median float64 }

// scaleByPath holds each link between leaves to what the sound links of its class reach.
func (g *graph) scaleByPath(transfers []transfer, t results.Thresholds) {
	if len(g.leaves) < 2 || g.typical == 0 {
		return
	}
	var within series
	for l := range g.each((*link).withinLeaf) {
		within = append(within, g.all(l)...)
	}
	const enough = 6
	if r := g.referenceOf(within, t.Tolerance); len(within) >= enough && r.typical > g.typical {
		g.typical, g.threshold = r.typical, max(r.threshold, g.threshold)
	}
	classified := g.classify(transfers)
	scales := g.classScales(classified, t.Tolerance)
	for t, c := range classified { // a link is held to its most loaded run
		l := g.between(int(t.from), int(t.to))
		l.scale, l.competed = min(l.scale, scales[c]), l.competed || c.leafLoad > 1
	}
}

// uplink is one direction of a switch's uplinks in one half of a round. Pairs send one way, and then back.
type uplink struct {
	of             *node
	round          int
	back, outbound bool
}

// uplinks yields the transfers between leaves, with the uplinks of their leaves, and of their spines if those differ.
func (g *graph) uplinks(transfers []transfer) iter.Seq2[transfer, [4]uplink] {
	return func(yield func(transfer, [4]uplink) bool) {
		for i, t := range transfers {
			from, to := g.byID[int(t.from)].up, g.byID[int(t.to)].up
			if from == nil || to == nil || from == to {
				continue
			}
			back := i > 0 && transfers[i-1].from == t.to && transfers[i-1].to == t.from && transfers[i-1].Round == t.Round
			uplinks := [4]uplink{{from, t.Round, back, true}, {to, t.Round, back, false}}
			if from.up != to.up {
				uplinks[2], uplinks[3] = uplink{from.up, t.Round, back, true}, uplink{to.up, t.Round, back, false}
			}
			if !yield(t, uplinks) {
				return
			}
		}
	}
}

// classify yields the transfers between leaves with their classes. Where the rounds do not show which
// transfers ran at once, all count as having the same load.
func (g *graph) classify(transfers []transfer) iter.Seq2[transfer, class] {
	loads := map[uplink]int{}
	for t, uplinks := range g.uplinks(transfers) {
		for _, u := range uplinks {
			if u.of != nil && t.Round > 0 {
				loads[u]++
			}
		}
	}
	return func(yield func(transfer, class) bool) {
		for t, u := range g.uplinks(transfers) {
			c := class{leafLoad: 1}
			if from, to := loads[u[0]], loads[u[1]]; from > 0 && from <= len(u[0].of.below) && to <= len(u[1].of.below) {
				c = class{max(from, to), max(loads[u[2]], loads[u[3]])}
			} else if u[2].of != nil {
				c.spineLoad = 1
			}
			if !yield(t, c) {
				return
			}
		}
	}
}

// classScales returns each class's bandwidth as a fraction of the typical one. Transfers that compete for an
// uplink share it unevenly, so each pair of leaves counts with its median.
func (g *graph) classScales(classified iter.Seq2[transfer, class], tolerance float64) map[class]float32 {
	type route struct {
		class
		a, b int
	}
	routes := map[route][]float64{}
	for t, c := range classified {
		a, b := g.byID[int(t.from)].up.id, g.byID[int(t.to)].up.id
		r := route{c, min(a, b), max(a, b)}
		routes[r] = append(routes[r], bandwidths(series{t.Measurement})...)
	}
	medians := map[class][]float64{}
	for r, values := range routes {
		medians[r.class] = append(medians[r.class], stats.MedianHigh(values))
	}
	rates := map[class]float64{}
	for c, values := range medians {
		rates[c] = referenceOf(values, 0, false, tolerance).typical
	}
	scales := map[class]float32{}
	for c := range rates {
		for other, rate := range rates {
			scales[c] = max(scales[c], float32(min(1, rate*other.proves(c)/g.typical)))
		}
		scales[c] = cmp.Or(scales[c], 1) // if all failed
	}
	return scales
}

// allowForSharing lowers the thresholds of single links across uplinks that are full, or may be by design.
// It comes after the search for faulty switches, which goes by many links together.
func (g *graph) allowForSharing(t results.Thresholds) {
	const unevenShare = 2.0 / 3
	if len(g.leaves) == 0 || g.typical == 0 {
		return
	}
	lowest, crosses := float32(1), false
	crossing := g.each(func(l *link) bool { return l.crossesLeaves() && !l.explained })
	for l := range crossing {
		lowest, crosses = min(lowest, l.scale), crosses || g.all(l).fastest() != nil
	}
	var values []float64
	for l := range crossing {
		if l.scale == lowest && g.saturated(l) { // only then is the median reported
			values = append(values, bandwidths(g.all(l))...)
		}
	}
	if sound := g.typical * float64(lowest); crosses {
		g.acrossLeaves = classRate{sound, min(cmp.Or(stats.MedianHigh(values), sound), sound)}
	}
	for i := range g.links {
		l := &g.links[i]
		if l.withinLeaf() || l.explained || g.onNVLink {
			continue
		}
		if !l.crossesLeaves() { // the topology lacks a host, so this may be any path
			l.scale = lowest
		}
		l.scale = min(l.scale, float32(1/max(t.Oversubscription, 1)))
		if g.saturated(l) {
			l.scale *= unevenShare
		}
		g.evaluateLink(l)
	}
}

// allowForCompetition applies the tolerance twice to scattered bad links whose transfers disturbed each other.
// Hosts, switches and the spine as a whole have been held to the plain tolerance.
func (g *graph) allowForCompetition(tolerance float64) {
	blamed := func(n *node) bool { return n.faulty || n.excessBad }
	for l := range g.badLinks {
		if l.competed && l.joinsGood() && !g.saturated(l) && !blamed(l.a) && !blamed(l.b) {
			l.scale = float32(gate.Least(float64(l.scale), tolerance))
			g.evaluateLink(l)
		}
	}
}

// saturated reports whether a link is held to so little that a slow host could pass on it.
func (g *graph) saturated(l *link) bool { return g.typical*float64(l.scale) < g.threshold }
