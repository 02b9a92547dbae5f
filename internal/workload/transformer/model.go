// Package transformer reads a Hugging Face config into the shapes of a decoder, and works out the calls
// of a training step under a parallel layout. docs/layouts.md lists its assumptions.
package transformer

import (
	"errors"
	"io"
	"math"
	"slices"
)

const (
	// ElementBytes is the size of a parameter, a gradient or an activation: all are bfloat16.
	ElementBytes = 2
	// StateBytes is a parameter and its gradient, with Adam's copy and two moments in float32.
	StateBytes = 2*ElementBytes + 3*4
)

// Model is the shape of a decoder. Its sizes are floats, which cannot overflow and are exact for
// every model that Read accepts.
type Model struct {
	Family string // the text model's model_type

	// Embedding and Head come before and after the Layers, of which equal ones share a pointer.
	Embedding, Head *Layer
	Layers          []*Layer
	Hidden          float64 // the elements that a token passes from layer to layer

	positions float64
	distinct  []*Layer
}

// Layer is a run of operations. Its sizes are for one token.
type Layer struct {
	// Ops has one expert's operations, which are consecutive, and stand for each of Experts.
	Ops     []Op
	Experts int

	splitBlocks int64     // that tensor parallelism splits, each with an all-reduce in each pass
	dispatched  float64   // elements sent to the experts
	keys        float64   // elements of the keys and values that other tokens attend to
	scanned     []float64 // elements into and out of linear attention
	heads       []heads
}

// Parts returns one expert's operations, and those before and after the experts.
func (l *Layer) Parts() (before, expert, after []Op) {
	first := slices.IndexFunc(l.Ops, func(o Op) bool { return o.routed })
	if first < 0 {
		return l.Ops, nil, nil
	}
	end := first + slices.IndexFunc(l.Ops[first:], func(o Op) bool { return !o.routed })
	return l.Ops[:first], l.Ops[first:end], l.Ops[end:]
}

// heads is a count that tensor parallelism must divide.
type heads struct {
	name   string
	count  int
	linear bool // context parallelism divides them too
}

// Op is an operation of the forward pass, for one token.
type Op struct {
	Name    string
	Weights []Weight
	Output  float64 // 2-byte elements, kept until its backward

	routed        bool // it belongs to an expert, and counts that expert's share of the tokens
	flops         float64
	flopsPerKey   float64
	window, chunk float64 // limit the keys that a token attends to, unless 0

	split, splitOutput bool // by tensor parallelism
}

// Weight is a tensor of parameters.
type Weight struct {
	Name        string
	Elements    float64
	ForwardOnly bool // its backward does not read it
	Tied        bool // to the embedding, which counts it

	split bool
}

// FLOPs returns the operation's cost for one token, averaged over a causal sequence.
func (o *Op) FLOPs(sequence float64) float64 {
	keys := sequence / 2
	switch {
	case o.chunk > 0 && o.chunk < sequence:
		keys = o.chunk / 2
	case o.window > 0 && o.window < sequence:
		keys = o.window * (1 - o.window/sequence/2)
	}
	return o.flops + o.flopsPerKey*keys
}

// Read reads a config.json. An error leaves naming the file to the caller.
func Read(r io.Reader) (*Model, error) {
	const maxParameters = 1e13
	c, err := readConfig(r)
	if err != nil {
		return nil, err
	}
	m := &Model{Family: c.modelType, Hidden: c.required("hidden_size"), positions: c.optional("max_position_embeddings", math.Inf(1))}
	types, overrides := c.layerTypes()
	built := map[layerType]*Layer{}
	for i, t := range types {
		if built[t] == nil {
			c.override = overrides[i]
			built[t] = newBuilder(c).layer(t)
			m.distinct = append(m.distinct, built[t])
		}
		m.Layers = append(m.Layers, built[t])
	}
	c.override = nil
	m.Embedding, m.Head = newBuilder(c).embedding(len(types)), newBuilder(c).head()
	switch {
	case c.err != nil:
		return nil, c.err
	case m.parameters() > maxParameters:
		return nil, errors.New("the model has more than 10^13 parameters")
	}
	return m, nil
}

// Parameters returns the number of parameters, with a tied head counted once.
func (m *Model) Parameters() int64 { return int64(m.parameters()) }

func (m *Model) parameters() float64 {
	total := m.Embedding.shard(Whole).parameters() + m.Head.shard(Whole).parameters()
	for _, layer := range m.Layers {
		total += layer.shard(Whole).parameters()
	}
	return total
}

// LongestSequence returns how many of so many tokens fit the model's context.
func (m *Model) LongestSequence(tokens int) int { return int(min(float64(tokens), m.positions)) }
