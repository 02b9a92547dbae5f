package diagnose

import (
	"cmp"
	"slices"

	"gocomm/internal/results"
)

const (
	// retestRounds give good partners to the hosts that need them.
	retestRounds = 3
	// linkRounds more follow all pairs, if the verdict depends on bad links that could be measured again.
	linkRounds = 2
	// A suspect is retested until it has maxBadRuns with good partners.
	maxBadRuns = 4
	// A bad link is retested until it has maxLinkRuns.
	maxLinkRuns = 3
	// A suspect is paired with up to maxSuspectPartners others, to see whether they are fast among themselves.
	maxSuspectPartners = 3
)

// retester plans a round that follows the initial ones.
type retester struct {
	members []int
	rails   []*graph
	// planned are the rounds that went by the topology.
	planned      [][]Match
	sharesNVLink func(a, b int) bool
	// early rounds retest all that is in doubt, and later ones only what may change the outcome.
	early, last bool

	matches []Match
	busy    map[int]bool
}

// retest is a link to measure again. One between leaves needs the load of its round, so all of that is repeated.
type retest struct {
	*link
	in    *graph
	round int
}

// urgency is 0 for a link that is an error unless another run clears it, and otherwise its runs so far.
func (l retest) urgency() int {
	if l.repeated && !l.explained {
		return 0
	}
	return l.runs()
}

func (r *retester) next() []Match {
	r.busy = map[int]bool{}
	links := r.linksToRetest()
	if len(links) > 0 && links[0].urgency() == 0 {
		r.repeatRound(links[0])
	}
	r.giveGoodPartners()
	r.pairSuspects()
	if len(links) > 0 && r.matches == nil {
		r.repeatRound(links[0])
	}
	for _, l := range links {
		if l.round == 0 {
			r.add(l.a.id, l.b.id)
		}
	}
	return r.matches
}

// repeatRound adds all the pairs between leaves of a link's round, if it has one.
func (r *retester) repeatRound(l retest) {
	if l.round == 0 {
		return
	}
	for _, m := range r.planned[l.round-1] {
		if other := l.in.between(m[0], m[1]); other != nil && !other.withinLeaf() {
			r.add(m[0], m[1])
		}
	}
}

func (r *retester) add(a, b int) {
	if !r.busy[a] && !r.busy[b] {
		r.matches, r.busy[a], r.busy[b] = append(r.matches, Match{a, b}), true, true
	}
}

// linksToRetest returns the most urgent first.
func (r *retester) linksToRetest() (links []retest) {
	canPass := !slices.ContainsFunc(r.rails, (*graph).cannotPass)
	for _, g := range r.rails {
		excess, _ := g.excessLinks()
		wanted := func(l *link) bool {
			switch {
			case l.explained: // once, if only one direction was slow
				return l.runs() == 1 && !l.repeated && r.early && !r.last && !slices.ContainsFunc(g.all(l), isBroken)
			case !l.bad || !l.a.good || !l.b.good:
				return false
			case l.repeated:
				return l.runs() < maxLinkRuns && (r.early || !l.crossesPartition())
			case r.last && l.runs() == 1: // two bad runs would be final, and may be noise
				return excess != nil
			default:
				return l.runs() < maxLinkRuns+linkRounds && (r.early || canPass)
			}
		}
		for _, l := range g.linksWhere(wanted) {
			links = append(links, retest{link: l, in: g})
			if round := slices.MinFunc(g.all(l), byRound).Round; !l.withinLeaf() && round <= len(r.planned) {
				links[len(links)-1].round = round
			}
		}
	}
	slices.SortStableFunc(links, func(a, b retest) int { return a.urgency() - b.urgency() })
	return links
}

// cannotPass reports whether no retest of a link could make the graph healthy.
func (g *graph) cannotPass() bool {
	return g.switchFaults != nil || slices.ContainsFunc(g.nodes, func(n *node) bool { return n.faulty || !n.good }) ||
		slices.ContainsFunc(g.links, func(l link) bool { return l.repeated && l.runs() >= maxLinkRuns })
}

// giveGoodPartners starts with the members that have the least evidence, since partners may run out.
func (r *retester) giveGoodPartners() {
	type need struct {
		*node
		in *graph
	}
	var needs []need
	var free []int
	for _, m := range r.members {
		var first need
		good := true
		for _, g := range r.rails {
			n := g.byID[m]
			good = good && (n == nil || n.good) && !r.busy[m]
			if n != nil && !r.busy[m] && first.node == nil && n.needsRetest() && (r.early || g.partitioned && n.undecided()) {
				first = need{n, g}
			}
		}
		if first.node != nil {
			needs = append(needs, first)
		} else if good {
			free = append(free, m)
		}
	}
	slices.SortStableFunc(needs, func(a, b need) int { return a.badRuns() - b.badRuns() })
	for _, n := range needs {
		if k := r.bestPartner(n.in, n.node, free); k >= 0 {
			r.add(n.id, free[k])
			free = slices.Delete(free, k, k+1)
		}
	}
}

// bestPartner returns the index of the candidate that would tell most about a node, or -1. That is one it
// was never paired with, under its own leaf, and in a part of the cluster that it has not done badly with.
func (r *retester) bestPartner(g *graph, n *node, candidates []int) (index int) {
	index, lowest := -1, 0
	for i, candidate := range candidates {
		other := g.byID[candidate]
		if other == nil || r.sharesNVLink(n.id, candidate) != g.onNVLink {
			continue
		}
		cost := 0
		if other.up != n.up {
			if other.underFaultySwitch() || n.underFaultySwitch() {
				continue
			}
			cost++
		}
		if g.partitioned && slices.ContainsFunc(n.badLinks, func(l *link) bool { return l.other(n).component() == other.component() }) {
			cost++
		}
		if index >= 0 && cost >= lowest {
			continue
		}
		if l := g.between(n.id, candidate); l != nil {
			cost += 3 * l.runs()
		}
		if cost == 0 {
			return i
		}
		if index < 0 || cost < lowest {
			index, lowest = i, cost
		}
	}
	return index
}

func (n *node) underFaultySwitch() bool { return n.up != nil && (n.up.faulty || n.up.up.faulty) }

// pairSuspects looks for hosts that are fast among themselves, where no topology says which share a switch.
func (r *retester) pairSuspects() {
	for _, g := range r.rails {
		if len(g.leaves) > 1 || !slices.ContainsFunc(g.nodes, func(n *node) bool { return n.good }) {
			continue
		}
		var suspects []int
		for _, n := range g.nodes {
			if !n.good && !r.busy[n.id] && n.allBad-len(n.badLinks) < maxSuspectPartners {
				suspects = append(suspects, n.id)
			}
		}
		for i, a := range suspects { // hosts with neighbouring names often share a switch
			k := slices.IndexFunc(suspects[i+1:], func(b int) bool { return !r.busy[b] && g.between(a, b) == nil })
			if k >= 0 {
				r.add(a, suspects[i+1+k])
			}
		}
	}
}

// needsRetest reports whether another good partner would tell more about a node.
func (n *node) needsRetest() bool {
	if !n.faulty {
		return n.allBad > 0 && n.goodLinks <= len(n.badLinks)
	}
	return n.badRuns() < maxBadRuns
}

func (n *node) badRuns() (runs int) {
	for _, l := range n.badLinks {
		runs += l.runs()
	}
	return runs
}

func byRound(a, b *results.Measurement) int { return cmp.Compare(a.Round, b.Round) }
