// Package zero3 builds the graph of a transformer's training step under ZeRO-3. docs/plan.md lists
// its assumptions.
package zero3

import (
	"fmt"
	"math"
	"slices"

	"gocomm/internal/plan/graphfile"
	"gocomm/internal/workload/transformer"
	"gocomm/prefetch"
)

const (
	elementBytes = 2
	// stateBytes is a parameter and its gradient, with Adam's copy and two moments in float32.
	stateBytes = 2*elementBytes + 3*4
	maxBytes   = 1 << 50
)

// builder tracks memory through a step.
type builder struct {
	transformer.Training
	nodes []prefetch.Node
	held  float64 // this rank's shards, and the outputs that the backward pass still needs
	peak  float64
}

// Graph returns one step, or one pass of it.
func Graph(m *transformer.Model, t transformer.Training) (*prefetch.Graph, error) {
	ops := m.Ops(float64(t.Sequence))
	b := builder{Training: t, held: math.Ceil(stateBytes * m.Parameters() / float64(t.Ranks))}
	if t.Pass == transformer.Backward {
		for _, o := range ops {
			b.held += b.output(o)
		}
	}
	b.add(prefetch.Node{Name: "batch", Kind: prefetch.Input}, 0)
	if t.Pass != transformer.Backward {
		for _, o := range ops {
			b.forward(o)
		}
	}
	if t.Pass != transformer.Forward {
		for _, o := range slices.Backward(ops) {
			b.backward(o)
		}
	}
	switch {
	case len(b.nodes) > graphfile.MaxNodes:
		return nil, graphfile.ErrTooManyNodes
	case b.peak > maxBytes:
		return nil, fmt.Errorf("%d tokens need more than 1024T of memory; --tokens counts one rank's, in one step", t.Tokens)
	}
	return prefetch.NewGraph(b.nodes)
}

func (b *builder) output(o transformer.Op) float64 {
	return math.Ceil(o.Output * float64(b.Tokens) * elementBytes)
}

func (b *builder) microseconds(o transformer.Op) float64 {
	return o.FLOPs * float64(b.Tokens) / (b.TFLOPS * 1e6)
}

// add appends a node, during which some bytes are in use beyond those held.
func (b *builder) add(node prefetch.Node, transient float64) {
	node.Peak, b.peak = int64(b.held+transient), max(b.peak, b.held+transient)
	b.nodes = append(b.nodes, node)
}

// gather fetches an op's weights, which are freed when it ends.
func (b *builder) gather(name string, weights []transformer.Weight) (bytes float64) {
	for _, w := range weights {
		size := w.Elements * elementBytes
		bytes += size
		b.add(prefetch.Node{Name: name + "." + w.Name, Kind: prefetch.AllGather, Bytes: int64(size)}, bytes)
	}
	return bytes
}

func (b *builder) forward(o transformer.Op) {
	name := "fwd." + o.Name
	gathered := b.gather(name, o.Weights)
	b.held += b.output(o)
	b.add(prefetch.Node{Name: name, Kind: prefetch.Compute, Time: b.microseconds(o)}, gathered)
}

func (b *builder) backward(o transformer.Op) {
	name := "bwd." + o.Name
	gathered := b.gather(name, slices.DeleteFunc(slices.Clone(o.Weights), func(w transformer.Weight) bool { return w.ForwardOnly }))
	gradients := b.output(o)
	for _, w := range o.Weights {
		gradients += w.Elements * elementBytes
	}
	b.add(prefetch.Node{Name: name, Kind: prefetch.Compute, Time: 2 * b.microseconds(o)}, gathered+gradients)
	b.held -= b.output(o)
}
