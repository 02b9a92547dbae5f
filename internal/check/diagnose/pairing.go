package diagnose

import (
	"slices"

	"gocomm/internal/results"
)

const (
	// openingRounds pair everyone. With three, a good host has almost surely met another.
	openingRounds = 3
	// retestRounds follow them at most, however large the cluster.
	retestRounds = 3
	// linkRounds come last, and only if the verdict depends on bad links that could be measured again.
	linkRounds = 2
	// maxBadMeetings with good partners end a suspect's retests.
	maxBadMeetings = 4
	// maxLinkMeetings end those of a bad link.
	maxLinkMeetings = 3
)

// Match is two hosts, or two local ranks, by number.
type Match [2]int

// Pairing says how the opening rounds go.
type Pairing struct {
	// AllPairs makes them last until every two hosts have met.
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
	opening := openingRounds
	if p.AllPairs {
		opening = max(opening, len(members)-1+len(members)%2)
	}
	if round <= opening {
		return roundRobin(members, round-1+p.Pass*openingRounds)
	}
	switch rails := d.rails(); {
	case len(rails) == 0:
		return nil
	case round <= opening+retestRounds:
		return retest(members, rails)
	case round <= opening+retestRounds+linkRounds && !slices.ContainsFunc(rails, (*graph).settled):
		return retestLinks(members, rails)
	default:
		return nil
	}
}

// settled reports whether no retest of a link could make the graph healthy.
func (g *graph) settled() bool {
	return slices.ContainsFunc(g.nodes, func(n *node) bool { return n.named || !n.good }) ||
		slices.ContainsFunc(g.links, func(l link) bool { return l.repeated && l.meetings() >= maxLinkMeetings })
}

// NextGPUPairs returns the local ranks to pair in a round, for each host that did badly by itself.
func NextGPUPairs(m results.Measurements, t results.Thresholds, round int) map[int][]Match {
	d, next := newDiagnosis(m, t), map[int][]Match{}
	gpus := d.gpus()
	for host, h := range d.hostResults() {
		if !h.troubled() || round > openingRounds+retestRounds {
			continue
		}
		members := make([]int, len(d.Hosts[host].Ranks))
		for i := range members {
			members[i] = i
		}
		matches := roundRobin(members, round-1)
		if g := gpus[host]; g != nil && round > openingRounds {
			matches = retest(members, []*graph{g})
		}
		if len(matches) > 0 {
			next[host] = matches
		}
	}
	return next
}

// roundRobin is the circle method: all but one stand in a circle, and meet their mirror images.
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

// retest gives each doubtful member a good partner, and then repeats the bad links between good ones.
func retest(members []int, rails []*graph) (matches []Match) {
	onAnyRail := func(member int, is func(*node) bool) bool {
		return slices.ContainsFunc(rails, func(g *graph) bool { return g.byID[member] != nil && is(g.byID[member]) })
	}
	var doubtful, free []int
	known := map[int]int{}
	for _, m := range members {
		switch {
		case onAnyRail(m, (*node).doubtful):
			doubtful = append(doubtful, m)
		case !onAnyRail(m, func(n *node) bool { return !n.good }):
			free = append(free, m)
		}
		for _, g := range rails {
			if n := g.byID[m]; n != nil {
				known[m] += n.badMeetings()
			}
		}
	}
	slices.SortStableFunc(doubtful, func(a, b int) int { return known[a] - known[b] }) // partners may run out
	for _, m := range doubtful[:min(len(doubtful), len(free))] {
		k := leastMet(rails[0], m, free)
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
	for meetings := 1; meetings < maxLinkMeetings+linkRounds; meetings++ {
		for _, g := range rails {
			for l := range g.badLinks {
				open := meetings < maxLinkMeetings || !l.repeated
				if l.a.good && l.b.good && l.meetings() == meetings && open && idle[l.a.id] && idle[l.b.id] {
					matches, idle[l.a.id], idle[l.b.id] = append(matches, Match{l.a.id, l.b.id}), false, false
				}
			}
		}
	}
	return matches
}

// doubtful reports whether another good partner would tell more about a node.
func (n *node) doubtful() bool {
	if !n.named {
		return n.fine <= len(n.against)
	}
	return n.badMeetings() < maxBadMeetings
}

func (n *node) badMeetings() (meetings int) {
	for _, l := range n.against {
		meetings += l.meetings()
	}
	return meetings
}

// leastMet returns the place among the candidates of the one that a node has met least often.
func leastMet(g *graph, node int, candidates []int) (place int) {
	fewest := -1
	for i, candidate := range candidates {
		l := g.between(node, candidate)
		if l == nil {
			return i
		}
		if fewest < 0 || l.meetings() < fewest {
			place, fewest = i, l.meetings()
		}
	}
	return place
}
