package diagnose

import (
	"cmp"
	"slices"

	"gocomm/internal/results"
)

const (
	// initialRounds pair all hosts. After three, a good host has almost surely had a good partner.
	initialRounds = 3
	// maxRounds bounds the rounds of host pairs, however large the cluster, unless all pairs are asked for.
	maxRounds = 10
)

// Match is two hosts, or two local ranks, by index. The first sends first.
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
	planned := d.roundsByTopology(members, p.Pass)
	initial := len(planned)
	if p.AllPairs || planned == nil {
		initial += initialRounds
	}
	last := maxRounds
	if p.AllPairs {
		initial = max(initial, len(planned)+len(members)-1+len(members)%2)
		last = initial + retestRounds + linkRounds
	}
	switch {
	case round <= len(planned):
		return planned[round-1]
	case round <= initial:
		return roundRobin(members, round-len(planned)-1+p.Pass*initialRounds)
	case round <= last:
		r := retester{members: members, rails: d.rails(), planned: planned, sharesNVLink: d.sharesNVLink}
		r.early, r.last = round <= initial+retestRounds, round == last
		return r.next()
	default:
		return nil
	}
}

// NextGPUPairs returns the local ranks to pair in a round, for each host that is slow or fails between its own ranks.
func NextGPUPairs(m results.Measurements, t results.Thresholds, round int) map[int][]Match {
	d, next := newDiagnosis(m, t), map[int][]Match{}
	gpus := d.gpus()
	for host, h := range d.hostResults() {
		if !h.faulty() || round > initialRounds+retestRounds {
			continue
		}
		members := indexes(len(d.Hosts[host].Ranks))
		matches := roundRobin(members, round-1)
		if g := gpus[host]; g != nil && round > initialRounds {
			r := retester{members: members, rails: []*graph{g}, early: true, sharesNVLink: func(int, int) bool { return false }}
			matches = r.next()
		}
		if len(matches) > 0 {
			next[host] = matches
		}
	}
	return next
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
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

// path is a host's spine, leaf and NVLink domain. Each lies within the one before.
type path [3]string

// paths goes by one rail's switches. A domain that spans leaves counts as being under the first of them.
func (d *diagnosis) paths(members []int, pass int) map[int]path {
	paths, ofDomain := map[int]path{}, map[string]path{}
	anyLeaf := slices.ContainsFunc(members, func(host int) bool { return d.Hosts[host].HasSwitch() })
	local := pass % max(d.usualRanks(), 1)
	for _, host := range members {
		h := &d.Hosts[host]
		leaf := h.Rail(local).Leaf
		if leaf.Switch == "" && anyLeaf { // it shares a leaf with no known host
			leaf.Switch = "\x00" + h.Name
		}
		paths[host] = cmp.Or(ofDomain[h.Domain], path{leaf.Spine, leaf.Switch, h.Domain})
		if h.Domain != "" {
			ofDomain[h.Domain] = paths[host]
		}
	}
	return paths
}

// roundsByTopology pairs hosts within their leaf or domain, and then across each level above that. It
// returns nil if all hosts are in one place.
func (d *diagnosis) roundsByTopology(members []int, pass int) (rounds [][]Match) {
	paths := d.paths(members, pass)
	// split groups hosts by the first levels of their paths.
	split := func(hosts []int, levels int) [][]int {
		return groupBy(hosts, func(host int) (key path) {
			whole := paths[host]
			copy(key[:], whole[:levels])
			return key
		})
	}
	var levels []int // those that branch, from the lowest
	for level := len(path{}); level > 0; level-- {
		if len(split(members, level)) > len(split(members, level-1)) {
			levels = append(levels, level)
		}
	}
	if levels == nil {
		return nil
	}
	innermost := split(members, len(path{}))
	alone := map[int]bool{}
	for _, group := range innermost {
		alone[group[0]] = len(group) == 1
	}
	for turn := 0; turn < 2 && len(innermost) < len(members); turn++ {
		var matches []Match
		for _, group := range innermost {
			matches = append(matches, roundRobin(group, turn+2*pass)...)
		}
		rounds = append(rounds, matches)
	}
	turnsByLevel := [][]int{{3}, {2, 3}, {1, 2, 2}}[len(levels)-1] // at least three rounds are left for retests
	for i, level := range levels {
		for turn := range turnsByLevel[i] {
			turn += pass * turnsByLevel[i]
			var matches []Match
			var idle []int
			for _, group := range split(members, level-1) {
				across, left := pairAcross(split(slices.Concat(split(group, len(path{}))...), level), turn)
				matches, idle = append(matches, across...), append(idle, left...)
			}
			// A host that is alone on its leaf has no rounds but these.
			idle = slices.DeleteFunc(idle, func(host int) bool { return !alone[host] })
			rounds = append(rounds, append(matches, roundRobin(idle, turn)...))
		}
	}
	return rounds
}

// pairAcross puts each group on one of two sides, and pairs the hosts of one side with those of the other.
// So all of a group's hosts send at once, as many as the other side has room for.
func pairAcross(groups [][]int, turn int) (matches []Match, idle []int) {
	opposite := roundRobin(indexes(len(groups)), turn)
	larger := func(m Match) int { return max(len(groups[m[0]]), len(groups[m[1]])) }
	slices.SortStableFunc(opposite, func(a, b Match) int { return larger(b) - larger(a) })
	var order []int
	for _, m := range opposite {
		order = append(order, m[:]...)
	}
	if len(order) < len(groups) { // one is left over
		order = append(order, turn%len(groups))
	}
	var sides [2][]int
	for _, i := range order {
		side := 0
		if len(sides[1]) < len(sides[0]) {
			side = 1
		}
		// Rotating gives other partners, and lets the hosts of a large group take turns to be idle.
		hosts := groups[i]
		first := turn * (len(hosts)/initialRounds + side + 1) % len(hosts)
		sides[side] = append(append(sides[side], hosts[first:]...), hosts[:first]...)
	}
	n := min(len(sides[0]), len(sides[1]))
	for i := range n {
		matches = append(matches, Match{sides[0][i], sides[1][i]})
	}
	return matches, append(sides[0][n:], sides[1][n:]...)
}
