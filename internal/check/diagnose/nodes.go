package diagnose

import "slices"

const (
	// mostlyBad is the share of its good partners against which a node does badly if it is not good.
	mostlyBad = 0.75
	// maxFalseAlarms bounds how many such nodes noise alone would be expected to give.
	maxFalseAlarms = 0.05
	// A node that is bad against only half of its partners needs stronger evidence, under at least
	// as much noise as real fabrics have.
	maxFalseAlarmsAtHalf, usualNoise = 0.005, 0.15
	// maxFalseAlarmsBelowHalf is for singling out a node that has fewer bad links still.
	maxFalseAlarmsBelowHalf = 1e-4
)

// group returns the node that stands for all those that fine links join to this one.
func (n *node) group() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

func join(a, b *node) {
	a, b = a.group(), b.group()
	if a.size < b.size {
		a, b = b, a
	}
	if a != b {
		b.parent, a.size = a, a.size+b.size
	}
}

// crossesPartition reports whether a link joins two groups that each work among themselves, and not with each other.
func (l *link) crossesPartition() bool {
	a, b := l.a.group(), l.b.group()
	return a != b && a.size > 1 && b.size > 1
}

// joinsGood reports whether neither a node nor a partition accounts for a link, if it is bad.
func (l *link) joinsGood() bool { return l.a.good && l.b.good && !l.crossesPartition() }

func (n *node) met() int          { return len(n.against) + n.fine }
func (n *node) badShare() float64 { return share(len(n.against), n.met()) }

// undecided reports whether a node is neither cleared nor named.
func (n *node) undecided() bool { return !n.good && !n.named }

func (g *graph) judgeNodes() {
	for i := range g.links {
		if l := &g.links[i]; !l.bad {
			l.a.fine, l.b.fine = l.a.fine+1, l.b.fine+1
			l.a.good, l.b.good = true, true
			join(l.a, l.b)
		}
	}
	g.tally()
	for _, n := range g.nodes { // one lucky transfer does not make a good partner
		n.good = n.good && n.badShare() < mostlyBad
	}
	g.tally()
	g.name()
}

func (g *graph) tally() {
	for _, n := range g.nodes {
		n.against = n.against[:0]
	}
	for l := range g.badLinks {
		for _, n := range []*node{l.a, l.b} {
			if l.other(n).good && !l.crossesPartition() {
				n.against = append(n.against, l)
			}
		}
	}
}

// strays counts the links between good nodes, and those of them that are bad.
func (g *graph) strays() (bad, all int) {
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

// name holds each node to the noise among the others, so that its own bad links do not excuse it.
func (g *graph) name() {
	bad, all := g.strays()
	partitioned := slices.ContainsFunc(g.links, func(l link) bool { return l.bad && l.crossesPartition() })
	for _, n := range g.nodes {
		if len(n.against) < 2 || partitioned && n.metOneSideOnly() {
			continue
		}
		noise := share(bad, all)
		if n.good {
			noise = share(bad-len(n.against), all-min(n.met(), all))
		}
		falseAlarms := func(noise float64) float64 { return float64(len(g.nodes)) * pValue(len(n.against), n.met(), noise) }
		n.named = n.badShare() >= mostlyBad && falseAlarms(noise) < maxFalseAlarms ||
			n.badShare() >= 0.5 && falseAlarms(max(noise, usualNoise)) < maxFalseAlarmsAtHalf
		n.singledOut = !n.named && n.good && falseAlarms(max(noise, 1.0/strayOneIn)) < maxFalseAlarmsBelowHalf
	}
}

// metOneSideOnly reports whether a node may be sound, and merely on the other side of a partition.
func (n *node) metOneSideOnly() bool {
	side := n.against[0].other(n).group()
	return n.fine == 0 && !slices.ContainsFunc(n.against, func(l *link) bool { return l.other(n).group() != side })
}

func (g *graph) anyNamed() bool {
	return slices.ContainsFunc(g.nodes, func(n *node) bool { return n.named })
}
