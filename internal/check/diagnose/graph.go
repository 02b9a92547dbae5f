package diagnose

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/results/stats"
	"gocomm/internal/topo/fabric"
)

// transfer is a measurement from one node to another. Nodes are hosts, or the GPUs of one.
type transfer struct {
	from, to int32
	*results.Measurement
}

func (t transfer) key() uint64 {
	if t.from < t.to {
		return uint64(t.from)<<33 | uint64(t.to)<<1
	}
	return uint64(t.to)<<33 | uint64(t.from)<<1 | 1
}

// link is all that was measured between two nodes. There may be millions, so it is small.
type link struct {
	a, b *node
	// The graph's measurements from start to split go from a, and those from split to end go from b.
	start, split, end int32
	// scale is the fraction of the graph's typical bandwidth that this link is held to.
	scale float32
	// bad means that one direction was slow or broken in its last run, or in most runs.
	bad bool
	// repeated means that it was bad in all of two or more runs, or in most runs and at least three.
	repeated bool
	// explained replaces bad once a faulty switch is found on the link's path.
	explained bool
	// competed means that it shared an uplink with other transfers.
	competed bool
}

func (l *link) runs() int { return int(max(l.split-l.start, l.end-l.split)) }

func (l *link) good() bool { return !l.bad && !l.explained }

func (l *link) other(n *node) *node {
	if n == l.a {
		return l.b
	}
	return l.a
}

// node is one end of some links: a GPU, a host, a leaf or a spine.
type node struct {
	id int
	// up is the switch above it, if known. Only a switch has a name, and nodes below it.
	up    *node
	name  string
	below []*node
	// goodLinks counts its good links. badLinks holds its bad links to good nodes, and allBad counts those to any.
	goodLinks, allBad int
	badLinks          []*link
	// good nodes have shown full speed, so a bad link to one counts against the other end.
	good bool
	// excessBad means more bad links than noise explains, but too few for the node to be faulty.
	faulty, excessBad bool
	// parent and size form a union-find of the nodes, joined by good links.
	parent *node
	size   int
}

// graph holds the links between the nodes that were measured.
type graph struct {
	// In a graph of hosts, local is the local rank. Transfers on NVLink have a graph of their own, whose leaves are the domains.
	local    int
	onNVLink bool

	nodes, leaves, spines []*node
	byID                  map[int]*node
	links                 []link
	measurements          series
	reference
	switchFaults []switchFault
	// acrossLeaves is what is typical between leaves under the heaviest load. It is zero if nothing crossed.
	acrossLeaves classRate
	// partitioned means that some bad link crosses a partition.
	partitioned bool
}

// manyNodes is the size from which a single fast transfer is treated as an outlier.
const manyNodes = 7

// newGraph evaluates the transfers. Within a round, they must be in the order in which they were measured.
func newGraph(transfers []transfer, t results.Thresholds, leafOf func(id int) fabric.Leaf) *graph {
	g := &graph{byID: map[int]*node{}}
	g.connect(transfers)
	g.nodes = slices.SortedFunc(maps.Values(g.byID), func(a, b *node) int { return a.id - b.id })
	g.reference = g.referenceOf(g.measurements, t.Tolerance)
	g.addSwitches(leafOf)
	g.scaleByPath(transfers, t)
	for i := range g.links {
		g.evaluateLink(&g.links[i])
	}
	g.findFaultySwitches()
	g.allowForSharing(t)
	g.evaluateNodes()
	g.allowForCompetition(t.Tolerance)
	return g
}

func (g *graph) referenceOf(s series, tolerance float64) reference {
	return referenceOf(bandwidths(s), count(s, isFailed), len(g.nodes) >= manyNodes, tolerance)
}

func (g *graph) connect(transfers []transfer) {
	order := make([]int32, len(transfers)) // a stable sort of the transfers themselves would be slow
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int {
		if byLink := cmp.Compare(transfers[i].key(), transfers[j].key()); byLink != 0 {
			return byLink
		}
		return cmp.Or(cmp.Compare(transfers[i].Round, transfers[j].Round), cmp.Compare(i, j))
	})
	startsLink := func(k int) bool { return k == 0 || transfers[order[k]].key()>>1 != transfers[order[k-1]].key()>>1 }
	links := 0
	for k := range order {
		if startsLink(k) {
			links++
		}
	}
	g.links, g.measurements = make([]link, 0, links), make(series, len(transfers))
	for k, i := range order {
		t := transfers[i]
		if startsLink(k) {
			g.links = append(g.links, link{a: g.addNode(min(t.from, t.to)), b: g.addNode(max(t.from, t.to)), start: int32(k), split: int32(k), scale: 1})
		}
		l := &g.links[len(g.links)-1]
		g.measurements[k], l.end = t.Measurement, int32(k+1)
		if t.from < t.to {
			l.split = l.end
		}
	}
}

func (g *graph) addNode(id int32) *node {
	n := g.byID[int(id)]
	if n == nil {
		n = &node{id: int(id)}
		g.byID[n.id] = n
	}
	return n
}

// addSwitches numbers the leaves and the spines from 0. All leaves that name no spine are under one.
func (g *graph) addSwitches(leafOf func(id int) fabric.Leaf) {
	leaves, spines := map[string]*node{}, map[string]*node{}
	attach := func(n *node, name string, byName map[string]*node, all *[]*node) {
		if byName[name] == nil {
			byName[name] = &node{id: len(*all), name: name}
			*all = append(*all, byName[name])
		}
		n.up = byName[name]
		n.up.below = append(n.up.below, n)
	}
	for _, n := range g.nodes {
		leaf := leafOf(n.id)
		if leaf.Switch == "" {
			continue
		}
		attach(n, leaf.Switch, leaves, &g.leaves)
		if n.up.up == nil {
			attach(n.up, leaf.Spine, spines, &g.spines)
		}
	}
}

// between returns nil for nodes that were never paired.
func (g *graph) between(x, y int) *link {
	i, found := slices.BinarySearchFunc(g.links, 0, func(l link, _ int) int { return cmp.Or(l.a.id-min(x, y), l.b.id-max(x, y)) })
	if !found {
		return nil
	}
	return &g.links[i]
}

func (g *graph) all(l *link) series { return g.measurements[l.start:l.end] }

// from returns a link's measurements that one of its ends sent.
func (g *graph) from(n *node, l *link) series {
	if n == l.a {
		return g.measurements[l.start:l.split]
	}
	return g.measurements[l.split:l.end]
}

func (g *graph) isBad(l *link, m *results.Measurement) bool {
	return m.Broken() || *m.BusBW < g.threshold*float64(l.scale)
}

// badOf returns those of a link's measurements that are slow or broken.
func (g *graph) badOf(l *link, s series) (bad series) {
	for _, m := range s {
		if g.isBad(l, m) {
			bad = append(bad, m)
		}
	}
	return bad
}

// badRuns returns the measurements of some links that are slow or broken.
func (g *graph) badRuns(links ...*link) (bad series) {
	for _, l := range links {
		bad = append(bad, g.badOf(l, g.all(l))...)
	}
	return bad
}

// usual returns the bandwidth that most of these links are held to, or more.
func (g *graph) usual(links ...*link) float64 {
	scales := make([]float64, len(links))
	for i, l := range links {
		scales[i] = float64(l.scale)
	}
	return g.typical * stats.MedianHigh(scales)
}

// describe says what was wrong with some bad links.
func (g *graph) describe(links ...*link) string {
	return describeBad(g.badRuns(links...), g.usual(links...))
}

func (g *graph) evaluateLink(l *link) {
	const often = 3
	isBad := func(m *results.Measurement) bool { return g.isBad(l, m) }
	l.bad, l.repeated = false, len(g.all(l)) >= 2 && count(g.all(l), isBad) == len(g.all(l))
	for _, s := range []series{g.from(l.a, l), g.from(l.b, l)} {
		bad := count(s, isBad)
		mostly := 2*bad > len(s)
		l.bad = l.bad || mostly || len(s) > 0 && isBad(s[len(s)-1])
		l.repeated = l.repeated || bad >= 2 && bad == len(s) || bad >= often && mostly
	}
}

// badLinks yields them in order.
func (g *graph) badLinks(yield func(*link) bool) {
	for i := range g.links {
		if l := &g.links[i]; l.bad && !yield(l) {
			return
		}
	}
}

// each yields the links that match, in order.
func (g *graph) each(matches func(*link) bool) iter.Seq[*link] {
	return func(yield func(*link) bool) {
		for i := range g.links {
			if l := &g.links[i]; matches(l) && !yield(l) {
				return
			}
		}
	}
}

func (g *graph) linksWhere(matches func(*link) bool) []*link { return slices.Collect(g.each(matches)) }
