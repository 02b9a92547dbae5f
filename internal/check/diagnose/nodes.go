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

// crossesPartition reports whether a link joins two components that each have working links, with none between them.
func (l *link) crossesPartition() bool {
	a, b := l.a.component(), l.b.component()
	return a != b && a.size > 1 && b.size > 1
}

// joinsGood reports whether both ends are good and in one partition, so that neither explains a bad link.
func (l *link) joinsGood() bool { return l.a.good && l.b.good && !l.crossesPartition() }

func (n *node) degree() int       { return len(n.badLinks) + n.goodLinks }
func (n *node) badRatio() float64 { return ratio(len(n.badLinks), n.degree()) }

// undecided reports whether a node is neither good nor faulty.
func (n *node) undecided() bool { return !n.good && !n.faulty }

func (g *graph) evaluateNodes() {
	for i := range g.links {
		if l := &g.links[i]; !l.bad {
			l.a.goodLinks, l.b.goodLinks = l.a.goodLinks+1, l.b.goodLinks+1
			l.a.good, l.b.good = true, true
			join(l.a, l.b)
		}
	}
	g.collectBadLinks()
	for _, n := range g.nodes { // one fast transfer does not make a good partner
		n.good = n.good && n.badRatio() < mostlyBad
	}
	g.collectBadLinks()
	g.markFaulty()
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

// countLinks counts the links between good nodes, and those of them that are bad.
func (g *graph) countLinks() (bad, all int) {
	for i := range g.links {
		if l := &g.links[i]; l.joinsGood() {
			all++
			if l.bad {
				bad++
			}
		}
	}
	return bad, all
}

// markFaulty compares each node with the noise on the other nodes' links, so that its own do not excuse it.
func (g *graph) markFaulty() {
	bad, all := g.countLinks()
	partitioned := slices.ContainsFunc(g.links, func(l link) bool { return l.bad && l.crossesPartition() })
	for _, n := range g.nodes {
		if len(n.badLinks) < 2 || partitioned && n.pairedWithOneSideOnly() {
			continue
		}
		noise := ratio(bad, all)
		if n.good {
			noise = ratio(bad-len(n.badLinks), all-min(n.degree(), all))
		}
		falseAlarms := func(noise float64) float64 { return float64(len(g.nodes)) * pValue(len(n.badLinks), n.degree(), noise) }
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
