package transformer

import (
	"fmt"
	"math"
	"slices"

	"gocomm/internal/plan/graphfile"
	"gocomm/prefetch"
)

const (
	elementBytes = 2
	// stateBytes is a parameter and its gradient, with Adam's copy and two moments in float32.
	stateBytes = 2*elementBytes + 3*4
	mostBytes  = 1 << 50
)

// The values of Training.Pass.
const (
	Forward  = "forward"
	Backward = "backward"
	Both     = "both"
)

// Training is how a model is run.
type Training struct {
	Tokens   int     `json:"tokens"`   // on each rank in each step
	Sequence int     `json:"sequence"` // tokens that attend to each other
	Ranks    int     `json:"ranks"`    // that share the parameters
	TFLOPS   float64 `json:"tflops"`   // achieved by each rank
	Pass     string  `json:"pass"`
}

// LongestSequence returns how many of so many tokens fit the model's context.
func (m *Model) LongestSequence(tokens int) int { return int(min(float64(tokens), m.positions)) }

// builder follows memory through a step.
type builder struct {
	Training
	nodes []prefetch.Node
	held  float64 // this rank's shards, and the outputs that the backward pass still needs
	most  float64
}

// Graph returns one step, or one pass of it.
func (m *Model) Graph(t Training) (*prefetch.Graph, error) {
	ops := m.ops(float64(t.Sequence))
	b := builder{Training: t, held: math.Ceil(stateBytes * m.parameters() / float64(t.Ranks))}
	if t.Pass == Backward {
		for _, o := range ops {
			b.held += b.output(o)
		}
	}
	b.add(prefetch.Node{Name: "batch", Kind: prefetch.Input}, 0)
	if t.Pass != Backward {
		for _, o := range ops {
			b.forward(o)
		}
	}
	if t.Pass != Forward {
		for _, o := range slices.Backward(ops) {
			b.backward(o)
		}
	}
	switch {
	case len(b.nodes) > graphfile.MostNodes:
		return nil, graphfile.ErrTooManyNodes
	case b.most > mostBytes:
		return nil, fmt.Errorf("%d tokens need more than 1024T of memory; --tokens counts one rank's, in one step", t.Tokens)
	}
	return prefetch.NewGraph(b.nodes)
}

func (b *builder) output(o op) float64 { return math.Ceil(o.output * float64(b.Tokens) * elementBytes) }

func (b *builder) microseconds(o op) float64 { return o.flops * float64(b.Tokens) / (b.TFLOPS * 1e6) }

// add appends a node, during which some bytes are in use beyond those held.
func (b *builder) add(node prefetch.Node, transient float64) {
	node.Peak, b.most = int64(b.held+transient), max(b.most, b.held+transient)
	b.nodes = append(b.nodes, node)
}

// gather fetches an op's weights, which are freed when it ends.
func (b *builder) gather(name string, weights []weight) (bytes float64) {
	for _, w := range weights {
		size := w.elements * elementBytes
		bytes += size
		b.add(prefetch.Node{Name: name + "." + w.name, Kind: prefetch.AllGather, Bytes: int64(size)}, bytes)
	}
	return bytes
}

func (b *builder) forward(o op) {
	name := "fwd." + o.name
	gathered := b.gather(name, o.weights)
	b.held += b.output(o)
	b.add(prefetch.Node{Name: name, Kind: prefetch.Compute, Time: b.microseconds(o)}, gathered)
}

func (b *builder) backward(o op) {
	name := "bwd." + o.name
	gathered := b.gather(name, slices.DeleteFunc(slices.Clone(o.weights), func(w weight) bool { return w.forwardOnly }))
	gradients := b.output(o)
	for _, w := range o.weights {
		gradients += w.elements * elementBytes
	}
	b.add(prefetch.Node{Name: name, Kind: prefetch.Compute, Time: 2 * b.microseconds(o)}, gathered+gradients)
	b.held -= b.output(o)
}
