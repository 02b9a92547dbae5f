package diagnose

import (
	"slices"

	"gocomm/internal/results"
)

const (
	// initialRounds pair all hosts. After three, a good host has almost surely had a good partner.
	initialRounds = 3
	// At most retestRounds follow, however large the cluster.
	retestRounds = 3
	// linkRounds come last, and only if the verdict depends on bad links that could be measured again.
	linkRounds = 2
	// A suspect is retested until it has maxBadRuns with good partners.
	maxBadRuns = 4
	// A bad link is retested until it has maxLinkRuns.
	maxLinkRuns = 3
)

// Match is two hosts, or two local ranks, by index.
type Match [2]int

// Pairing configures the initial rounds.
type Pairing struct {
	// AllPairs makes them last until every two hosts have been paired.
	AllPairs bool
	// Pass varies the partners, so that a repeated check covers more of the fabric.
	Pass int
}

// NextPairs returns the disjoint pairs of hosts to measure in a round, or none once there is no need.
func NextPairs(m results.Measurements, t results.Thresholds, p Pairing, round int) []Match {
	d := newDiagnosis(m, t)
	var members []int
	for host, h := range d.hostResults() {
		if !h.failing() {
			members = append(members, host)
		}
	}
	initial := initialRounds
	if p.AllPairs {
		initial = max(initial, len(members)-1+len(members)%2)
	}
	if round <= initial {
		return roundRobin(members, round-1+p.Pass*initialRounds)
	}
	switch rails := d.rails(); {
	case len(rails) == 0:
		return nil
	case round <= initial+retestRounds:
		return retest(members, rails)
	case round <= initial+retestRounds+linkRounds && !slices.ContainsFunc(rails, (*graph).cannotPass):
		return retestLinks(members, rails)
	default:
		return nil
	}
}

// cannotPass reports whether no retest of a link could make the graph healthy.
func (g *graph) cannotPass() bool {
	return slices.ContainsFunc(g.nodes, func(n *node) bool { return n.faulty || !n.good }) ||
		slices.ContainsFunc(g.links, func(l link) bool { return l.repeated && l.runs() >= maxLinkRuns })
}

// NextGPUPairs returns the local ranks to pair in a round, for each host that is slow or fails between its own ranks.
func NextGPUPairs(m results.Measurements, t results.Thresholds, round int) map[int][]Match {
	d, next := newDiagnosis(m, t), map[int][]Match{}
	gpus := d.gpus()
	for host, h := range d.hostResults() {
		if !h.faulty() || round > initialRounds+retestRounds {
			continue
		}
		members := make([]int, len(d.Hosts[host].Ranks))
		for i := range members {
			members[i] = i
		}
		matches := roundRobin(members, round-1)
		if g := gpus[host]; g != nil && round > initialRounds {
			matches = retest(members, []*graph{g})
		}
		if len(matches) > 0 {
			next[host] = matches
		}
	}
	return next
}

// roundRobin is the circle method: over all turns, it pairs every two members once.
func roundRobin(members []int, turn int) (matches []Match) {
	if len(members) < 2 {
		return nil
	}
	circle := len(members) - 1 + len(members)%2
	at := func(offset int) int { return members[(turn+offset+circle)%circle] }
	if circle < len(members) {
		matches = append(matches, Match{at(0), members[circle]})
	}
	for offset := 1; offset <= circle/2; offset++ {
		matches = append(matches, Match{at(offset), at(-offset)})
	}
	return matches
}

// retest gives a good partner to each member that needs one, and then repeats the bad links between good ones.
func retest(members []int, rails []*graph) (matches []Match) {
	onAnyRail := func(member int, is func(*node) bool) bool {
		return slices.ContainsFunc(rails, func(g *graph) bool { return g.byID[member] != nil && is(g.byID[member]) })
	}
	var needsRetest, free []int
	runs := map[int]int{}
	for _, m := range members {
		switch {
		case onAnyRail(m, (*node).needsRetest):
			needsRetest = append(needsRetest, m)
		case !onAnyRail(m, func(n *node) bool { return !n.good }):
			free = append(free, m)
		}
		for _, g := range rails {
			if n := g.byID[m]; n != nil {
				runs[m] += n.badRuns()
			}
		}
	}
	slices.SortStableFunc(needsRetest, func(a, b int) int { return runs[a] - runs[b] }) // partners may run out
	for _, m := range needsRetest[:min(len(needsRetest), len(free))] {
		k := leastPaired(rails[0], m, free)
		matches, free = append(matches, Match{m, free[k]}), slices.Delete(free, k, k+1)
	}
	return append(matches, retestLinks(free, rails)...)
}

// retestLinks repeats the bad links between good members, those that have been measured least first.
func retestLinks(members []int, rails []*graph) (matches []Match) {
	idle := map[int]bool{}
	for _, m := range members {
		idle[m] = true
	}
	for runs := 1; runs < maxLinkRuns+linkRounds; runs++ {
		for _, g := range rails {
			for l := range g.badLinks {
				open := runs < maxLinkRuns || !l.repeated
				if l.a.good && l.b.good && l.runs() == runs && open && idle[l.a.id] && idle[l.b.id] {
					matches, idle[l.a.id], idle[l.b.id] = append(matches, Match{l.a.id, l.b.id}), false, false
				}
			}
		}
	}
	return matches
}

// needsRetest reports whether another good partner would tell more about a node.
func (n *node) needsRetest() bool {
	if !n.faulty {
		return n.goodLinks <= len(n.badLinks)
	}
	return n.badRuns() < maxBadRuns
}

func (n *node) badRuns() (runs int) {
	for _, l := range n.badLinks {
		runs += l.runs()
	}
	return runs
}

// leastPaired returns the index of the candidate that was paired with a node least often.
func leastPaired(g *graph, node int, candidates []int) (index int) {
	fewest := -1
	for i, candidate := range candidates {
		l := g.between(node, candidate)
		if l == nil {
			return i
		}
		if fewest < 0 || l.runs() < fewest {
			index, fewest = i, l.runs()
		}
	}
	return index
}
