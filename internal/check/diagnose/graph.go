package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"gocomm/internal/results"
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
	// bad means that one direction was slow or broken in its last run, or in most runs.
	bad bool
	// repeated means that it was bad in all of two or more runs, or in most runs and at least three.
	repeated bool
}

func (l *link) runs() int { return int(max(l.split-l.start, l.end-l.split)) }

func (l *link) other(n *node) *node {
	if n == l.a {
		return l.b
	}
	return l.a
}

// node is one end of some links.
type node struct {
	id int
	// goodLinks counts its links that are not bad. badLinks holds its bad links to good nodes.
	goodLinks int
	badLinks  []*link
	// good nodes have shown full speed, so a bad link to one counts against the other end.
	good bool
	// excessBad means more bad links than noise explains, but too few for the node to be faulty.
	faulty, excessBad bool
	// parent and size form a union-find of the nodes, joined by links that are not bad.
	parent *node
	size   int
}

// graph holds the links between the nodes that were measured.
type graph struct {
	// local is the local rank, in a graph of hosts.
	local        int
	nodes        []*node
	byID         map[int]*node
	links        []link
	measurements series
	reference
}

// manyNodes is the size from which a single fast transfer is treated as an outlier.
const manyNodes = 7

// newGraph evaluates the transfers. Within a round, they must be in the order in which they were measured.
func newGraph(transfers []transfer, tolerance float64) *graph {
	g := &graph{byID: map[int]*node{}}
	g.connect(transfers)
	g.nodes = slices.SortedFunc(maps.Values(g.byID), func(a, b *node) int { return a.id - b.id })
	g.reference = referenceOf(bandwidths(g.measurements), count(g.measurements, isFailed), len(g.nodes) >= manyNodes, tolerance)
	for i := range g.links {
		g.evaluateLink(&g.links[i])
	}
	g.evaluateNodes()
	return g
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
			g.links = append(g.links, link{a: g.addNode(min(t.from, t.to)), b: g.addNode(max(t.from, t.to)), start: int32(k), split: int32(k)})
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
		n = &node{id: int(id), size: 1}
		g.byID[n.id] = n
	}
	return n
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

func (g *graph) isBad(m *results.Measurement) bool { return m.Broken() || *m.BusBW < g.threshold }

// appendBad adds the measurements that are slow or broken.
func (g *graph) appendBad(bad, s series) series {
	for _, m := range s {
		if g.isBad(m) {
			bad = append(bad, m)
		}
	}
	return bad
}

func (g *graph) evaluateLink(l *link) {
	const often = 3
	for _, s := range []series{g.from(l.a, l), g.from(l.b, l)} {
		bad := count(s, g.isBad)
		mostly := 2*bad > len(s)
		l.bad = l.bad || mostly || len(s) > 0 && g.isBad(s[len(s)-1])
		l.repeated = l.repeated || bad >= 2 && bad == len(s) || bad >= often && mostly
	}
	l.repeated = l.repeated || len(g.all(l)) >= 2 && count(g.all(l), g.isBad) == len(g.all(l))
}

// badLinks yields them in order.
func (g *graph) badLinks(yield func(*link) bool) {
	for i := range g.links {
		if l := &g.links[i]; l.bad && !yield(l) {
			return
		}
	}
}

// rails returns a graph of hosts for each local rank that was measured, in order.
func (d *diagnosis) rails() (rails []*graph) {
	sizes := map[int]int{}
	for i := range d.Pairs {
		if p := &d.Pairs[i]; !p.IsDiagonal() {
			sizes[p.LocalRank]++
		}
	}
	transfers := map[int][]transfer{}
	for local, size := range sizes {
		transfers[local] = make([]transfer, 0, size)
	}
	for i := range d.Pairs {
		if p := &d.Pairs[i]; !p.IsDiagonal() {
			transfers[p.LocalRank] = append(transfers[p.LocalRank], transfer{int32(d.index[*p.A]), int32(d.index[*p.B]), &p.Measurement})
		}
	}
	for _, local := range slices.Sorted(maps.Keys(sizes)) {
		g := newGraph(transfers[local], d.thresholds.Tolerance)
		g.local, rails = local, append(rails, g)
	}
	return rails
}

// gpus returns the graph of a host's local ranks, for each host that had them paired.
func (d *diagnosis) gpus() map[int]*graph {
	transfers := map[int][]transfer{}
	for i := range d.GPUPairs {
		p := &d.GPUPairs[i]
		transfers[d.index[p.Host]] = append(transfers[d.index[p.Host]], transfer{int32(p.A), int32(p.B), &p.Measurement})
	}
	graphs := map[int]*graph{}
	for host, each := range transfers {
		graphs[host] = newGraph(each, d.thresholds.Tolerance)
	}
	return graphs
}
