package prefetch

import (
	"cmp"
	"math"
	"slices"

	"gocomm/costmodel"
)

// Plan returns a schedule that keeps the limits and is as fast as it can find. It fuses runs of
// consecutive all-gathers, and issues each run as early as the limits allow. The result is never
// slower than OnDemand, nor than DeepCompile where that keeps the limits.
func (g *Graph) Plan(model *costmodel.Model, limits Limits) *Schedule {
	return g.planWithGradients(model, limits, effortFor(len(g.gathers)))
}

// planWithGradients allows for what the search leaves out: prefetches that fill the memory make compute
// wait for reduce-scatters. Where that happens, it tries keeping more and more memory for gradients.
func (g *Graph) planWithGradients(model *costmodel.Model, limits Limits, e effort) *Schedule {
	calls := g.plan(model, limits, e)
	best := g.replay(model, limits.Memory, calls)
	if len(g.scatters) == 0 || best.Time <= g.replay(model, math.MaxInt64, calls).Time {
		return best
	}
	consider := func(s *Schedule) {
		if s.Time < best.Time && g.keeps(s, limits) {
			best = s
		}
	}
	consider(g.replay(model, limits.Memory, nil))
	consider(g.DeepCompile(model, limits))
	for _, reserve := range g.reserves(limits) {
		tighter := limits
		tighter.Memory -= reserve
		consider(g.replay(model, limits.Memory, g.plan(model, tighter, e)))
	}
	return best
}

func (g *Graph) keeps(s *Schedule, limits Limits) bool {
	return !slices.ContainsFunc(s.Steps, func(step Step) bool {
		return !step.IsPrefetch() && step.Memory > max(limits.Memory, g.nodes[step.Node].Peak)
	})
}

// planner chooses where to cut the all-gathers into groups, which determines the rest: issuing a
// group sooner delays nothing, so each goes at its release.
type planner struct {
	*Graph
	model        *costmodel.Model
	limits       Limits
	release      []int
	scatterTimes *scatterTimes
}

func (g *Graph) newPlanner(model *costmodel.Model, limits Limits) *planner {
	return &planner{g, model, limits, g.releases(limits), g.newScatterTimes(model)}
}

func (g *Graph) plan(model *costmodel.Model, limits Limits, e effort) []call {
	p := g.newPlanner(model, limits)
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
	return p.calls(best)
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

// timing is what a call adds. Its moments count only the compute that precedes them.
type timing struct {
	queued   float64 // the time of the reduce-scatters issued since the call before
	released float64 // its issue, or when those would end on an idle link if that is later
	needed   float64 // its first node
	cost     float64
}

// after adds a call. Counting all the stall so far against an issue is exact: had any of it come
// later, the call that caused it would hold the link until later still.
func (before progress) after(t timing) progress {
	arrival := later(before.linkFree+t.queued, t.released+before.stall) + t.cost
	return progress{arrival, later(before.stall, arrival-t.needed)}
}

// later is max without its handling of NaN and -0, which is slow.
func later(a, b float64) float64 {
	if a > b {
		return a
	}
	return b
}

func (p *planner) timing(of group) timing {
	queued, drained := p.scatterTimes.between(p.release[of.first], p.release[of.end])
	return timing{queued, later(drained, p.elapsed[p.release[of.end]]), p.elapsed[p.gathers[of.first]], p.model.Predict(p.bytes(of))}
}

// finalStall adds the wait for the reduce-scatters that follow the last call.
func (p *planner) finalStall(state progress) float64 {
	queued, drained := p.scatterTimes.between(p.release[len(p.gathers)], len(p.nodes))
	return state.after(timing{queued: queued, released: drained, needed: p.elapsed[len(p.nodes)]}).stall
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
	return p.finalStall(state)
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

// cut is a place between two groups.
type cut struct {
	ideal    progress
	partials paretoFront
}

// search is a dynamic programme. For each k it keeps the Pareto-optimal schedules of the first k
// all-gathers, by when the link is free and by how long compute has stalled.
func (p *planner) search(e effort) []group {
	cuts := make([]cut, len(p.fetched))
	cuts[0].partials = paretoFront{{}}
	starts := newStarts(p, e)
	var best paretoFront
	for end := 1; end < len(cuts); end++ {
		best = best[:0]
		for _, first := range starts.of(end, cuts[end-1].partials) {
			from, t := &cuts[first], p.timing(group{first, end})
			if best.dominates(from.ideal.after(t)) {
				continue
			}
			for i := range from.partials {
				if next := from.partials[i].after(t); !best.dominates(next) {
					best.add(partial{next, int32(first), int32(i)})
				}
			}
		}
		best.thin(e.partials)
		cuts[end].partials, cuts[end].ideal = slices.Clone(best), best.ideal()
	}
	var groups []group
	end := len(p.gathers)
	last := slices.MinFunc(cuts[end].partials, func(a, b partial) int { return cmp.Compare(p.finalStall(a.progress), p.finalStall(b.progress)) })
	for w := last; end > 0; w = cuts[end].partials[w.previous] {
		groups, end = append(groups, group{int(w.first), end}), int(w.first)
	}
	slices.Reverse(groups)
	return groups
}
