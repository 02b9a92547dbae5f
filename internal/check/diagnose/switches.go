package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// nearlyAll is the fraction of the hosts or leaves under a switch that a fault of the whole switch affects.
const nearlyAll = 0.9

// switchFault is a leaf, a spine or an NVLink domain, with the bad links that it explains.
type switchFault struct {
	*node
	uplinks, inner []*link
	// allUplinks counts its good and bad links to other switches.
	allUplinks int
	// within is the median bandwidth among the hosts of a leaf, or 0.
	within float64
}

// tally counts links.
type tally struct{ bad, all int }

func (t *tally) add(l *link) {
	t.all++
	if l.bad {
		t.bad++
	}
}

func tallyOf[K comparable](tallies map[K]*tally, key K) *tally {
	if tallies[key] == nil {
		tallies[key] = new(tally)
	}
	return tallies[key]
}

func (t tally) ratio() float64 { return ratio(t.bad, t.all) }

// hostTally is a host's links: within its leaf, to other leaves, and all but the good ones that are saturated.
type hostTally struct{ inner, outer, telling tally }

// slow reports whether the host itself may be the reason for its bad links.
func (h hostTally) slow() bool {
	if h.inner.all > 0 {
		return h.inner.ratio() >= 0.5
	}
	return h.outer.ratio() >= mostlyBad
}

// findFaultySwitches marks the links that a spine explains, and then those that a leaf does.
func (g *graph) findFaultySwitches() {
	if len(g.leaves) < 2 || !slices.ContainsFunc(g.links, func(l link) bool { return l.bad }) {
		return
	}
	hosts := g.tallyHosts()
	g.findFaultyUplinks(g.spines, hosts, nearlyAll, func(host *node) *node { return host.up })
	g.findFaultyUplinks(g.leaves, hosts, 1.0/3, func(host *node) *node { return host })
	g.findSlowLeaves(hosts)
	for l := range g.badLinks { // a host that the topology lacks is most likely under another switch
		if l.a.up == nil && l.b.underFaultySwitch() || l.b.up == nil && l.a.underFaultySwitch() {
			l.bad, l.explained = false, true
		}
	}
}

func (g *graph) tallyHosts() []hostTally {
	hosts := make([]hostTally, g.nodes[len(g.nodes)-1].id+1)
	for i := range g.links {
		l := &g.links[i]
		for _, n := range []*node{l.a, l.b} {
			h := &hosts[n.id]
			if l.withinLeaf() {
				h.inner.add(l)
			} else {
				h.outer.add(l)
			}
			if l.bad || !g.saturated(l) {
				h.telling.add(l)
			}
		}
	}
	return hosts
}

// mostHosts reports whether a leaf has at least so many hosts, and nearly all of them match.
func mostHosts(leaf *node, least int, matches func(host *node) bool) bool {
	n := count(leaf.below, matches)
	return n >= least && ratio(n, len(leaf.below)) >= nearlyAll
}

// findFaultyUplinks evaluates the switches of one level as hosts are evaluated: as the nodes of a graph.
// memberOf gives the node just below that level, and minSpread is the fraction of those that a fault must affect.
func (g *graph) findFaultyUplinks(switches []*node, hosts []hostTally, minSpread float64, memberOf func(host *node) *node) {
	if len(switches) < 2 {
		return
	}
	// A slow host's links say nothing about its switch, unless all its neighbours are slow too.
	allSlow := make([]bool, len(g.leaves))
	for i, leaf := range g.leaves {
		allSlow[i] = mostHosts(leaf, 2, func(n *node) bool { return hosts[n.id].outer.all == 0 || hosts[n.id].outer.ratio() >= 0.5 })
	}
	counts := func(n *node) bool { return !hosts[n.id].slow() || allSlow[n.up.id] }
	leavesSwitch := func(l *link) bool { return l.crossesLeaves() && !l.explained && memberOf(l.a).up != memberOf(l.b).up }
	members, routes := map[*node]*tally{}, map[Match]*tally{}
	for l := range g.each(func(l *link) bool { return leavesSwitch(l) && counts(l.a) && counts(l.b) }) {
		a, b := memberOf(l.a), memberOf(l.b)
		tallyOf(members, a).add(l)
		tallyOf(members, b).add(l)
		tallyOf(routes, Match{min(a.up.id, b.up.id), max(a.up.id, b.up.id)}).add(l)
	}
	level := switchGraph(switches, routes)
	level.evaluateNodes()
	links, faults := level.tallyLinks(), map[*node]*switchFault{}
	for _, s := range switches {
		affected := count(s.below, func(n *node) bool {
			return members[n] != nil && members[n].bad > 0 && members[n].ratio() >= s.badRatio()/2
		})
		measured := count(s.below, func(n *node) bool { return members[n] != nil })
		spread := affected >= 2 && ratio(affected, measured) >= minSpread && !s.blamesOnePartner()
		s.faulty = (s.faulty || s.excessBad) && s.name != "" && spread && s.standsOut(links)
		if s.faulty {
			faults[s] = &switchFault{node: s}
		}
	}
	for l := range g.each(leavesSwitch) {
		for _, f := range []*switchFault{faults[memberOf(l.a).up], faults[memberOf(l.b).up]} {
			if f == nil {
				continue
			}
			f.allUplinks++
			if !l.good() {
				f.uplinks, l.bad, l.explained = append(f.uplinks, l), false, true
			}
		}
	}
	for _, s := range switches {
		if s.faulty {
			g.switchFaults = append(g.switchFaults, *faults[s])
		}
	}
}

// switchGraph has a link between two switches for each link between their hosts. Beyond a few dozen, more
// would only take memory, so it keeps their ratio of bad links.
func switchGraph(switches []*node, routes map[Match]*tally) *graph {
	const maxLinks = 32
	g := &graph{nodes: switches}
	for _, route := range slices.SortedFunc(maps.Keys(routes), func(a, b Match) int { return slices.Compare(a[:], b[:]) }) {
		n := min(routes[route].all, maxLinks)
		for i := range n {
			bad := float64(i)+0.5 < routes[route].ratio()*float64(n)
			g.links = append(g.links, link{a: switches[route[0]], b: switches[route[1]], bad: bad})
		}
	}
	return g
}

// standsOut asks for more evidence against a switch that partly works, where the whole fabric has many bad links.
func (n *node) standsOut(links tally) bool {
	const maxPValue = 1e-6
	noise := n.noise(links)
	return n.badRatio() >= nearlyAll || noise*badPairsOneIn <= 1 || pValue(len(n.badLinks), n.degree(), noise) < maxPValue
}

// blamesOnePartner reports whether a switch works with some, and has most of its bad links with a single other one.
func (n *node) blamesOnePartner() bool {
	partners, most := map[*node]int{}, 0
	for _, l := range n.badLinks {
		partners[l.other(n)]++
		most = max(most, partners[l.other(n)])
	}
	return n.badRatio() < mostlyBad && 3*most > 2*len(n.badLinks)
}

// findSlowLeaves adds the links within leaves to the faults, and finds the leaves whose hosts are all slow, also with each other.
func (g *graph) findSlowLeaves(hosts []hostTally) {
	if !slices.ContainsFunc(g.links, func(l link) bool { return l.good() }) {
		return
	}
	inner, bad, runs := make([]tally, len(g.leaves)), make([][]*link, len(g.leaves)), make([]series, len(g.leaves))
	for l := range g.each((*link).withinLeaf) {
		inner[l.a.up.id].add(l)
		runs[l.a.up.id] = append(runs[l.a.up.id], g.all(l)...)
		if l.bad {
			bad[l.a.up.id] = append(bad[l.a.up.id], l)
		}
	}
	slow := make([]bool, len(g.leaves))
	for i, leaf := range g.leaves {
		k := slices.IndexFunc(g.switchFaults, func(f switchFault) bool { return f.node == leaf })
		if k >= 0 {
			g.switchFaults[k].within = runs[i].median()
		}
		if inner[i].ratio() < mostlyBad {
			continue
		}
		allSlow := mostHosts(leaf, 3, func(n *node) bool { return hosts[n.id].telling.ratio() >= mostlyBad })
		switch {
		case k >= 0 && (allSlow || len(leaf.below) == 2):
			g.switchFaults[k].inner = bad[i]
		case allSlow && pValue(inner[i].bad, inner[i].all, usualNoise) < maxFalseAlarms/2:
			leaf.faulty, g.switchFaults = true, append(g.switchFaults, switchFault{node: leaf, inner: bad[i]})
		default:
			continue
		}
		slow[i] = true
	}
	for l := range g.badLinks {
		if l.a.up != nil && slow[l.a.up.id] || l.b.up != nil && slow[l.b.up.id] {
			l.bad, l.explained = false, true
		}
	}
}

// hosts returns the hosts under a switch.
func (n *node) hosts() (ids []int) {
	if n.below == nil {
		return []int{n.id}
	}
	for _, each := range n.below {
		ids = append(ids, each.hosts()...)
	}
	return sortedSet(ids)
}

// reportSwitch makes suspects of a switch's hosts only if they are slow with each other too.
func (d *diagnosis) reportSwitch(g *graph, s switchFault) {
	hosts, where := s.hosts(), d.where(false, g.local)
	f := newFinding("slow-switch", results.Error, results.Fabric, d.names(hosts...), "",
		"look at that switch's uplinks: their state, rates, cables and error counters")
	f.Part = d.part(results.SwitchPart, s.name, g)
	if bad := g.badRuns(slices.Concat(s.uplinks, s.inner)...); bad.mostlyBroken() {
		f.Code, _ = failureKind(bad, "failing-switch")
	}
	if s.inner == nil {
		f.Message = fmt.Sprintf("%d of the %d pairs between switch %s and other switches%s %s", len(s.uplinks), s.allUplinks, s.name, where, g.describe(s.uplinks...))
		if s.within > 0 {
			f.Message += "; its hosts reach " + gate.GBps(s.within) + " with each other"
		}
		d.addFromPairs(f)
		return
	}
	what := "under switch " + s.name
	f.NextStep = "exclude its hosts, and look at that switch, and at the rates of its ports"
	if g.onNVLink {
		what, f.NextStep = "in NVLink domain "+s.name, "exclude its hosts, and look at that domain's NVLink switches, fabric manager and IMEX service"
	}
	f.Message = fmt.Sprintf("all hosts %s are affected%s: %s among them %s", what, where, words.Count(len(s.inner), "pair"), g.describe(s.inner...))
	for _, host := range hosts {
		d.suspect(host, "is "+what+", where all hosts are affected", []int{g.local})
	}
	d.addFromPairs(f)
}
