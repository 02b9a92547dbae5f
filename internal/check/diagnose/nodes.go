package diagnose

import "slices"

const (
	// A node is not good if this fraction of its links to good nodes is bad.
	mostlyBad = 0.75
	// It is faulty if noise alone would be expected to give fewer such nodes than this.
	maxFalseAlarms = 0.05
	// A node with only half of its links bad needs stronger evidence, assuming at least a real fabric's noise.
	maxFalseAlarmsAtHalf, usualNoise = 0.005, 0.15
	// A node with still fewer bad links is reported, but is no suspect.
	maxFalseAlarmsBelowHalf = 1e-4
)

// component returns the root of the node's set in the union-find.
func (n *node) component() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

func join(a, b *node) {
	a, b = a.component(), b.component()
	if a.size < b.size {
		a, b = b, a
	}
	if a != b {
		b.parent, a.size = a, a.size+b.size
	}
}

// crossesPartition reports whether a link joins two components that each work inside, and not with each other.
func (l *link) crossesPartition() bool {
	a, b := l.a.component(), l.b.component()
	return a != b && a.size > 1 && b.size > 1
}

// joinsGood reports whether no node, switch or partition would explain the link's being bad.
func (l *link) joinsGood() bool { return l.a.good && l.b.good && !l.explained && !l.crossesPartition() }

func (n *node) degree() int       { return len(n.badLinks) + n.goodLinks }
func (n *node) badRatio() float64 { return ratio(len(n.badLinks), n.degree()) }

// undecided reports whether a node has bad links, and is neither good nor faulty.
func (n *node) undecided() bool { return !n.good && !n.faulty && n.allBad > 0 }

func (g *graph) evaluateNodes() {
	// A host that is slow at full speed is not cleared by links on which little is expected.
	unsaturated := map[*node]int{}
	for l := range g.badLinks {
		l.a.allBad++
		l.b.allBad++
		if g.leaves != nil && !g.saturated(l) {
			unsaturated[l.a]++
			unsaturated[l.b]++
		}
	}
	clears := func(l *link) bool {
		return l.good() && (!g.saturated(l) || unsaturated[l.a] < 2 && unsaturated[l.b] < 2)
	}
	for i := range g.links {
		if l := &g.links[i]; clears(l) {
			l.a.goodLinks, l.b.goodLinks = l.a.goodLinks+1, l.b.goodLinks+1
			l.a.good, l.b.good = true, true
		}
	}
	g.findComponents(clears)
	g.collectBadLinks()
	for _, n := range g.nodes { // one fast transfer does not make a good partner
		n.good = n.good && n.badRatio() < mostlyBad
	}
	g.collectBadLinks()
	g.markFaulty()
}

// findComponents joins the nodes along the good links. A group that is fast inside and mostly slow to
// all others stays apart, even if noise lets a few of its links to them pass.
func (g *graph) findComponents(good func(*link) bool) {
	for _, n := range g.nodes {
		n.size = 1
	}
	mostlySlow := func(n *node) bool { return n.allBad > n.goodLinks }
	for i := range g.links {
		if l := &g.links[i]; good(l) && mostlySlow(l.a) == mostlySlow(l.b) {
			join(l.a, l.b)
		}
	}
	inner, outer := map[*node]tally{}, map[*node]tally{}
	for i := range g.links {
		l := &g.links[i]
		tallies := outer
		if l.a.component() == l.b.component() {
			tallies = inner
		}
		for _, n := range []*node{l.a, l.b} {
			if root := n.component(); mostlySlow(n) && root.size >= 3 {
				t := tallies[root]
				t.add(l)
				tallies[root] = t
			}
		}
	}
	apart := func(n *node) bool {
		return mostlySlow(n) && outer[n.component()].ratio() >= 0.6 && inner[n.component()].ratio() <= 0.1
	}
	for _, l := range g.linksWhere(func(l *link) bool { return good(l) && mostlySlow(l.a) != mostlySlow(l.b) && !apart(l.a) && !apart(l.b) }) {
		join(l.a, l.b)
	}
	g.partitioned = slices.ContainsFunc(g.links, func(l link) bool { return l.bad && l.crossesPartition() })
}

func (g *graph) collectBadLinks() {
	for _, n := range g.nodes {
		n.badLinks = n.badLinks[:0]
	}
	for l := range g.badLinks {
		for _, n := range []*node{l.a, l.b} {
			if l.other(n).good && !l.crossesPartition() {
				n.badLinks = append(n.badLinks, l)
			}
		}
	}
}

// tallyLinks counts the links between good nodes.
func (g *graph) tallyLinks() (t tally) {
	for i := range g.links {
		if l := &g.links[i]; l.joinsGood() {
			t.add(l)
		}
	}
	return t
}

// noise returns the fraction of bad links among the other good nodes, so that a node's own do not excuse it.
func (n *node) noise(links tally) float64 {
	if n.good {
		return ratio(links.bad-len(n.badLinks), links.all-min(n.degree(), links.all))
	}
	return links.ratio()
}

func (g *graph) markFaulty() {
	links := g.tallyLinks()
	for _, n := range g.nodes {
		if len(n.badLinks) < 2 || g.partitioned && n.pairedWithOneSideOnly() {
			continue
		}
		noise := n.noise(links)
		falseAlarms := func(noise float64) float64 {
			return float64(len(g.nodes)) * pValue(len(n.badLinks), n.degree(), noise)
		}
		n.faulty = n.badRatio() >= mostlyBad && falseAlarms(noise) < maxFalseAlarms ||
			n.badRatio() >= 0.5 && falseAlarms(max(noise, usualNoise)) < maxFalseAlarmsAtHalf
		n.excessBad = !n.faulty && n.good && falseAlarms(max(noise, 1.0/badPairsOneIn)) < maxFalseAlarmsBelowHalf
	}
}

// pairedWithOneSideOnly reports whether a node may be sound, and merely on the other side of a partition.
func (n *node) pairedWithOneSideOnly() bool {
	side := n.badLinks[0].other(n).component()
	return n.goodLinks == 0 && !slices.ContainsFunc(n.badLinks, func(l *link) bool { return l.other(n).component() != side })
}
