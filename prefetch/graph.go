// Package prefetch hides a graph's parameter all-gathers behind its compute, by issuing them early
// and fusing neighbours into one call. Times are in microseconds.
//
// A schedule runs on one compute stream and one communication stream that serves calls in order. A
// call is issued when the compute stream reaches it, and an all-gather node waits for its data.
// A reduce-scatter node only issues its call. Its gradients stay in memory until the call ends, and
// compute waits for that only where the memory limit leaves no room for them, and at the end.
package prefetch

import (
	"errors"
	"fmt"
	"slices"

	"gocomm/costmodel"
)

// These keep every sum of sizes and times far from overflow.
const (
	maxBytes = 1 << 60
	maxTime  = 1e15
)

// Kind is what a node does.
type Kind string

// The kinds. Inputs come first, and a reload behaves as compute.
const (
	Input         Kind = "input"
	AllGather     Kind = "allgather"
	ReduceScatter Kind = "reducescatter"
	Compute       Kind = "compute"
	Reload        Kind = "reload"
)

// Node is one operation.
type Node struct {
	Name  string
	Kind  Kind
	Bytes int64   // an all-gather's or a reduce-scatter's whole buffer
	Time  float64 // on the compute stream
	Peak  int64   // memory in use without prefetching, with the node's own bytes but no earlier reduce-scatter's
}

// Limits bound what prefetching may use, in bytes.
type Limits struct {
	Memory   int64 // it lifts no node's memory above this
	Buffered int64 // at most this much is fetched ahead of its nodes
	Fused    int64 // a call of several tensors stays below this
}

// Graph is a valid list of nodes, in the order in which they run. It never changes.
type Graph struct {
	nodes   []Node
	inputs  int
	gathers []int     // the all-gather nodes
	fetched []int64   // the bytes of the first k all-gathers
	elapsed []float64 // the compute before each node, and last of all the whole

	scatters     []int   // the reduce-scatter nodes
	scattered    []int64 // the bytes of the first k of them
	scatterModel *costmodel.Model
}

// NewGraph checks nodes and copies them. An error names the node, counting from 1.
func NewGraph(nodes []Node) (*Graph, error) {
	g := &Graph{nodes: slices.Clone(nodes), fetched: []int64{0}, scattered: []int64{0}, elapsed: make([]float64, len(nodes)+1)}
	named := make(map[string]int, len(nodes))
	for at, node := range nodes {
		if err := g.add(at, node, named); err != nil {
			return nil, fmt.Errorf("node %d (%.60q): %w", at+1, node.Name, err)
		}
	}
	return g, nil
}

func (g *Graph) add(at int, node Node, named map[string]int) error {
	switch first, taken := named[node.Name]; {
	case node.Name == "":
		return errors.New("it has no name")
	case taken:
		return fmt.Errorf("duplicate name: node %d has it too", first+1)
	case node.Bytes < 0:
		return fmt.Errorf("its size, %d bytes, is negative", node.Bytes)
	case node.Peak < 0 || node.Peak > maxBytes:
		return fmt.Errorf("its peak, %d bytes, is not between 0 and 2^60", node.Peak)
	case !(node.Time >= 0 && node.Time <= maxTime):
		return fmt.Errorf("its time, %g µs, is not between 0 and %g", node.Time, maxTime)
	}
	named[node.Name] = at
	g.elapsed[at+1] = g.elapsed[at] + node.Time
	switch node.Kind {
	case Input:
		if at != g.inputs {
			return fmt.Errorf("a late input: inputs must come before %.60q", g.nodes[g.inputs].Name)
		}
		g.inputs++
	case AllGather:
		before := g.fetched[len(g.gathers)]
		if node.Bytes > maxBytes-before {
			return errors.New("the all-gathers up to it come to more than 2^60 bytes")
		}
		g.gathers, g.fetched = append(g.gathers, at), append(g.fetched, before+node.Bytes)
	case ReduceScatter:
		before := g.scattered[len(g.scatters)]
		if node.Bytes > maxBytes-before {
			return errors.New("the reduce-scatters up to it come to more than 2^60 bytes")
		}
		g.scatters, g.scattered = append(g.scatters, at), append(g.scattered, before+node.Bytes)
	case Compute, Reload:
	default:
		return fmt.Errorf("unknown kind %.60q; the kinds are input, allgather, reducescatter, compute and reload", node.Kind)
	}
	return nil
}

// Nodes returns a copy of the nodes.
func (g *Graph) Nodes() []Node { return slices.Clone(g.nodes) }

// WithReduceScatter returns the same graph with a model for its reduce-scatters. Without one they take
// as long as all-gathers of their size.
func (g *Graph) WithReduceScatter(model *costmodel.Model) *Graph {
	with := *g
	with.scatterModel = model
	return &with
}

// group is the all-gathers from first up to end, counted among the all-gathers.
type group struct{ first, end int }

func (g *Graph) bytes(of group) int64 { return g.fetched[of.end] - g.fetched[of.first] }

// headroom is how much may be buffered while a node runs.
func (g *Graph) headroom(node int, limits Limits) int64 {
	peak := g.nodes[node].Peak
	return max(0, min(limits.Buffered, max(limits.Memory, peak)-peak, maxBytes))
}

// releases returns, for each k, the first node ahead of which the first k all-gathers may all have
// been issued. It never decreases as k grows.
func (g *Graph) releases(limits Limits) []int {
	release := make([]int, len(g.fetched))
	k := len(g.gathers)
	passed := k // the all-gathers up to and including node
	for node := len(g.nodes) - 1; node >= g.inputs; node-- {
		for allowed := g.fetched[passed] + g.headroom(node, limits); g.fetched[k] > allowed; k-- {
			release[k] = node + 1
		}
		if g.nodes[node].Kind == AllGather {
			passed--
		}
	}
	for ; k >= 0; k-- {
		release[k] = g.inputs
	}
	return release
}
