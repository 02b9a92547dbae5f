package transformer

import (
	"errors"
	"fmt"
	"slices"

	"gocomm/internal/plan/graphfile"
)

// op is an operation of the forward pass. Its figures are for one token.
type op struct {
	name    string
	weights []weight
	flops   float64
	output  float64 // 2-byte elements, kept until its backward
}

type weight struct {
	name        string
	elements    float64
	forwardOnly bool // its backward does not read it
	shared      bool // with another op, which counts it
}

// linear is a matrix product for a share of the tokens.
func linear(name string, in, out float64, bias bool, share float64) op {
	o := op{name, []weight{{name: "weight", elements: in * out}}, 2 * in * out * share, out * share}
	if bias {
		o.weights = append(o.weights, weight{name: "bias", elements: out, forwardOnly: true})
	}
	return o
}

func (m *Model) norm(name string) op {
	o := op{name: name, weights: []weight{{name: "weight", elements: m.hidden}}, output: m.hidden}
	if m.Family == gpt2 {
		o.weights = append(o.weights, weight{name: "bias", elements: m.hidden})
	}
	return o
}

func (m *Model) attention(sequence float64) []op {
	project := func(name string, in, out float64) op { return linear(name, in, out, m.attentionBias, 1) }
	inputs := []op{project("q", m.hidden, m.queryWidth), project("k", m.hidden, m.keyWidth), project("v", m.hidden, m.keyWidth)}
	if m.Family == gpt2 {
		inputs = []op{project("qkv", m.hidden, 3*m.hidden)}
	}
	// Two products of 2 × sequence × width, of which the causal mask skips half.
	scores := op{name: "attn", flops: 2 * sequence * m.queryWidth, output: m.queryWidth}
	return append(inputs, scores, project("o", m.queryWidth, m.hidden))
}

func (m *Model) mlp(prefix string, share float64) []op {
	ops := []op{
		linear(prefix+"gate", m.hidden, m.inner, m.mlpBias, share),
		linear(prefix+"up", m.hidden, m.inner, m.mlpBias, share),
		{name: prefix + "act", output: m.inner * share},
		linear(prefix+"down", m.inner, m.hidden, m.mlpBias, share),
	}
	if m.Family == gpt2 {
		return ops[1:]
	}
	return ops
}

func (m *Model) layer(sequence float64) []op {
	ops := slices.Concat([]op{m.norm("norm1")}, m.attention(sequence), []op{m.norm("norm2")})
	if m.experts == 0 {
		return append(ops, m.mlp("", 1)...)
	}
	ops = append(ops, linear("router", m.hidden, m.experts, false, 1))
	for expert := range int(m.experts) {
		ops = append(ops, m.mlp(fmt.Sprintf("e%d.", expert), m.expertsPerToken/m.experts)...)
	}
	return append(ops, op{name: "mix", output: m.hidden})
}

func (m *Model) ops(sequence float64) []op {
	embed := op{name: "embed", output: m.hidden}
	embed.weights = []weight{{name: "weight", elements: m.vocabulary * m.hidden, forwardOnly: true}}
	if m.Family == gpt2 {
		embed.weights = append(embed.weights, weight{name: "positions", elements: m.positions * m.hidden, forwardOnly: true})
	}
	ops, layer := []op{embed}, m.layer(sequence)
	for i := range int(m.layers) {
		for _, o := range layer {
			o.name = fmt.Sprintf("l%d.%s", i, o.name)
			ops = append(ops, o)
		}
	}
	head := linear("head", m.hidden, m.vocabulary, false, 1)
	head.weights[0].shared = m.tiedHead
	return append(ops, m.norm("norm"), head, op{name: "loss", output: 2 * m.vocabulary}) // in float32
}

// Parameters returns the number of parameters, with a tied head counted once.
func (m *Model) Parameters() int64 { return int64(m.parameters()) }

func (m *Model) parameters() (total float64) {
	for _, o := range m.ops(1) {
		for _, w := range o.weights {
			if !w.shared {
				total += w.elements
			}
		}
	}
	return total
}

// checkSize comes before anything that walks the layers.
func (m *Model) checkSize() error {
	const mostParameters, fewestNodesOfAnMLP = 1e13, 7
	if m.layers*(m.experts+1)*fewestNodesOfAnMLP > graphfile.MostNodes {
		return graphfile.ErrTooManyNodes
	}
	if m.parameters() > mostParameters {
		return errors.New("the model has more than 10^13 parameters")
	}
	return nil
}
