// Package zero3 builds the graph of a transformer's ZeRO-3 training step.
package zero3

import (
	"fmt"
	"math"
	"slices"

	"gocomm/internal/plan/graphfile"
	"gocomm/internal/workload/transformer"
	"gocomm/prefetch"
)

// The values of Training.Pass.
const (
	Forward  = "forward"
	Backward = "backward"
	Both     = "both"
)

// gradientBucket is the size at which gradients are sent before their layer ends. A layer of experts can
// have tens of gigabytes.
const gradientBucket = 1e9

// Training is how a transformer is run.
type Training struct {
	Tokens        int     `json:"tokens"`   // on each rank in each step
	Sequence      int     `json:"sequence"` // tokens that attend to each other
	Ranks         int     `json:"ranks"`    // that share the parameters
	TFLOPS        float64 `json:"tflops"`   // achieved by each rank
	Pass          string  `json:"pass"`
	Checkpointing bool    `json:"checkpointing"`
}

// builder follows memory through a ZeRO-3 step.
type builder struct {
	Training
	nodes []prefetch.Node
	// held is this rank's shards, and all that a later node still needs.
	held, peak float64
	// unsent is the gradients that are ready for a reduce-scatter, and tied those of a tied head, which
	// wait for the embedding's. Both are part of held.
	unsent, tied float64
	layerInput   float64
}

// layer is a run of operations, with every expert's written out.
type layer struct {
	ops                     []transformer.Op
	recomputed, isEmbedding bool
}

// Graph returns one step, or one pass of it. docs/layouts.md lists its assumptions.
func Graph(m *transformer.Model, t Training) (*prefetch.Graph, error) {
	const maxBytes = 1 << 50
	layers, err := expand(m, t.Checkpointing)
	if err != nil {
		return nil, err
	}
	b := builder{Training: t, held: math.Ceil(transformer.StateBytes * float64(m.Parameters()) / float64(t.Ranks))}
	b.layerInput = b.bytes(m.Hidden)
	batch := prefetch.Node{Name: "batch", Kind: prefetch.Input}
	b.add(batch, 0)
	for _, l := range layers {
		b.forward(l)
	}
	if t.Pass == Backward {
		b.nodes = nil
		b.add(batch, 0)
	}
	if t.Pass != Forward {
		for _, l := range slices.Backward(layers) {
			b.backward(l)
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

func expand(m *transformer.Model, checkpointing bool) ([]layer, error) {
	layers := []layer{{ops: m.Embedding.Ops, isEmbedding: true}}
	var nodes int
	for i, l := range m.Layers {
		var ops []transformer.Op
		add := func(prefix string, from []transformer.Op) {
			for _, o := range from {
				o.Name = prefix + o.Name
				ops, nodes = append(ops, o), nodes+1+len(o.Weights)
			}
		}
		before, expert, after := l.Parts()
		add(fmt.Sprintf("l%d.", i), before)
		for e := 0; e < l.Experts && nodes <= graphfile.MaxNodes; e++ {
			add(fmt.Sprintf("l%d.e%d.", i, e), expert)
		}
		add(fmt.Sprintf("l%d.", i), after)
		if nodes > graphfile.MaxNodes {
			return nil, graphfile.ErrTooManyNodes
		}
		layers = append(layers, layer{ops: ops, recomputed: checkpointing})
	}
	return append(layers, layer{ops: m.Head.Ops}), nil
}

// bytes returns the size of a tensor with so many elements for each token.
func (b *builder) bytes(elements float64) float64 {
	return math.Ceil(elements * float64(b.Tokens) * transformer.ElementBytes)
}

func (b *builder) microseconds(o transformer.Op) float64 {
	return o.FLOPs(float64(b.Sequence)) * float64(b.Tokens) / (b.TFLOPS * 1e6)
}

// add appends a node, during which some bytes are in use beyond those held.
func (b *builder) add(node prefetch.Node, transient float64) {
	node.Peak, b.peak = int64(b.held+transient), max(b.peak, b.held+transient)
	b.nodes = append(b.nodes, node)
}

func weightBytes(weights ...transformer.Weight) (total float64) {
	for _, w := range weights {
		total += w.Elements * transformer.ElementBytes
	}
	return total
}

// gather fetches weights, which the caller must free.
func (b *builder) gather(name string, weights []transformer.Weight) {
	for _, w := range weights {
		b.held += weightBytes(w)
		b.add(prefetch.Node{Name: name + "." + w.Name, Kind: prefetch.AllGather, Bytes: int64(weightBytes(w))}, 0)
	}
}

// run adds an operation's forward, and holds its weights and its output.
func (b *builder) run(name string, o transformer.Op) {
	b.gather(name, o.Weights)
	b.held += b.bytes(o.Output)
	b.add(prefetch.Node{Name: name, Kind: prefetch.Compute, Time: b.microseconds(o)}, 0)
}

func (b *builder) forward(l layer) {
	before := b.held
	for _, o := range l.ops {
		b.run("fwd."+o.Name, o)
		b.held -= weightBytes(o.Weights...)
	}
	if l.recomputed {
		b.held = before + b.layerInput
	}
}

func (b *builder) backward(l layer) {
	if l.recomputed { // its weights stay for the backward, so they are still gathered only twice in a step
		for _, o := range l.ops {
			b.run("recompute."+o.Name, o)
		}
	}
	for i, o := range slices.Backward(l.ops) {
		name, gathered := "bwd."+o.Name, o.Weights
		if !l.recomputed {
			gathered = slices.DeleteFunc(slices.Clone(o.Weights), func(w transformer.Weight) bool { return w.ForwardOnly })
			b.gather(name, gathered)
		}
		b.holdGradients(o, l.isEmbedding && i == 0)
		b.add(prefetch.Node{Name: name, Kind: prefetch.Compute, Time: 2 * b.microseconds(o)}, b.bytes(o.Output))
		b.held -= weightBytes(gathered...) + b.bytes(o.Output)
		if b.unsent >= gradientBucket || i == 0 && b.unsent > 0 {
			b.add(prefetch.Node{Name: name + ".gradients", Kind: prefetch.ReduceScatter, Bytes: int64(b.unsent)}, 0)
			b.held, b.unsent = b.held-b.unsent, 0
		}
	}
	if l.recomputed {
		b.held -= b.layerInput
	}
}

func (b *builder) holdGradients(o transformer.Op, isEmbedding bool) {
	for _, w := range o.Weights {
		b.held += weightBytes(w)
		if w.Tied {
			b.tied = weightBytes(w)
		} else {
			b.unsent += weightBytes(w)
		}
	}
	if isEmbedding { // its gradient is added to the head's
		b.held -= b.tied
	}
}
