package prefetch

import (
	"math"
	"slices"

	"gocomm/costmodel"
)

// Plan returns a schedule that keeps the limits and is as fast as it can find. It fuses runs of
// consecutive all-gathers, and issues each run as early as the limits allow. The result is never
// slower than OnDemand, nor than DeepCompile where that keeps the limits.
func (g *Graph) Plan(model *costmodel.Model, limits Limits) *Schedule {
	return g.plan(model, limits, effortFor(len(g.gathers)))
}

// planner chooses where to cut the all-gathers into groups, which determines the rest: issuing a
// group sooner delays nothing, so each goes at its release.
type planner struct {
	*Graph
	model   *costmodel.Model
	limits  Limits
	release []int
}

func (g *Graph) plan(model *costmodel.Model, limits Limits, e effort) *Schedule {
	p := planner{g, model, limits, g.releases(limits)}
	singles := make([]group, len(g.gathers))
	for k := range singles {
		singles[k] = group{k, k + 1}
	}
	var deepCompileGroups []group
	for _, c := range g.deepCompileCalls(model, limits) {
		deepCompileGroups = append(deepCompileGroups, c.group)
	}
	// The search is not exhaustive on a large graph, so these are tried too, to keep Plan's guarantee.
	best := p.search(e)
	for _, other := range [][]group{singles, deepCompileGroups} {
		if p.stall(other) < p.stall(best) {
			best = other
		}
	}
	return g.replay(model, p.calls(best))
}

// fits reports whether a group can be one call that is issued no later than its first node.
func (p *planner) fits(of group) bool {
	return of.end-of.first == 1 || p.bytes(of) < p.limits.Fused && p.release[of.end] <= p.gathers[of.first]
}

// progress is the state that the groups so far leave for the later ones.
type progress struct {
	linkFree float64 // when the last call ends
	stall    float64 // how long compute has waited in all
}

// after adds a call that takes cost. Released and needed are the compute that precedes its issue
// and its first node. Counting all the stall so far against the issue is exact: had any of it come
// later, the call that caused it would hold the link until later still.
func (before progress) after(released, needed, cost float64) progress {
	arrival := later(before.linkFree, released+before.stall) + cost
	return progress{arrival, later(before.stall, arrival-needed)}
}

// later is max without its handling of NaN and -0, which is slow.
func later(a, b float64) float64 {
	if a > b {
		return a
	}
	return b
}

func (p *planner) timing(of group) (released, needed, cost float64) {
	return p.elapsed[p.release[of.end]], p.elapsed[p.gathers[of.first]], p.model.Predict(p.bytes(of))
}

// stall is infinite for groups that break a limit.
func (p *planner) stall(groups []group) float64 {
	var state progress
	for _, each := range groups {
		if !p.fits(each) {
			return math.Inf(1)
		}
		state = state.after(p.timing(each))
	}
	return state.stall
}

// calls leaves out a call that would stand directly ahead of its only node, which gains nothing.
func (p *planner) calls(groups []group) []call {
	var calls []call
	for i, each := range groups {
		before := p.release[each.end]
		followed := i+1 < len(groups) && p.release[groups[i+1].end] == before
		if followed || each.end-each.first > 1 || before != p.gathers[each.first] {
			calls = append(calls, call{each, before})
		}
	}
	return calls
}

// cut is a place between two groups. Its fields are together so that the search reads them quickly.
type cut struct {
	fetched  int64
	needed   float64 // the compute that precedes the next all-gather
	ideal    progress
	partials paretoFront
}

// search is a dynamic programme. For each k it keeps the Pareto-optimal schedules of the first k
// all-gathers, by when the link is free and by how long compute has stalled.
func (p *planner) search(e effort) []group {
	cuts := make([]cut, len(p.fetched))
	for k, node := range p.gathers {
		cuts[k] = cut{fetched: p.fetched[k], needed: p.elapsed[node]}
	}
	cuts[0].partials = paretoFront{{}}
	starts := newStarts(p, e)
	var best paretoFront
	for end := 1; end < len(cuts); end++ {
		best = best[:0]
		released, fetched := p.elapsed[p.release[end]], p.fetched[end]
		for _, first := range starts.of(end, cuts[end-1].partials) {
			from := &cuts[first]
			cost := p.model.Predict(fetched - from.fetched)
			if best.dominates(from.ideal.after(released, from.needed, cost)) {
				continue
			}
			for i := range from.partials {
				if next := from.partials[i].after(released, from.needed, cost); !best.dominates(next) {
					best.add(partial{next, int32(first), int32(i)})
				}
			}
		}
		best.thin(e.partials)
		cuts[end].partials, cuts[end].ideal = slices.Clone(best), best.ideal()
	}
	var groups []group
	end := len(p.gathers)
	for w := cuts[end].partials[len(cuts[end].partials)-1]; end > 0; w = cuts[end].partials[w.previous] {
		groups, end = append(groups, group{int(w.first), end}), int(w.first)
	}
	slices.Reverse(groups)
	return groups
}
