package transformer

import (
	"errors"
	"fmt"
	"slices"
)

// Op is an operation of the forward pass. Its values are for one token.
type Op struct {
	Name    string
	Weights []Weight
	FLOPs   float64
	Output  float64 // 2-byte elements, kept until its backward
}

// Weight is a tensor of parameters.
type Weight struct {
	Name        string
	Elements    float64
	ForwardOnly bool // its backward does not read it
	shared      bool // with another op, which counts it
}

// linear is a matrix product for a share of the tokens.
func linear(name string, in, out float64, bias bool, share float64) Op {
	o := Op{name, []Weight{{Name: "weight", Elements: in * out}}, 2 * in * out * share, out * share}
	if bias {
		o.Weights = append(o.Weights, Weight{Name: "bias", Elements: out, ForwardOnly: true})
	}
	return o
}

func (m *Model) norm(name string) Op {
	o := Op{Name: name, Weights: []Weight{{Name: "weight", Elements: m.hidden}}, Output: m.hidden}
	if m.Family == gpt2 {
		o.Weights = append(o.Weights, Weight{Name: "bias", Elements: m.hidden})
	}
	return o
}

func (m *Model) attention(sequence float64) []Op {
	project := func(name string, in, out float64) Op { return linear(name, in, out, m.attentionBias, 1) }
	inputs := []Op{project("q", m.hidden, m.queryWidth), project("k", m.hidden, m.keyWidth), project("v", m.hidden, m.keyWidth)}
	if m.Family == gpt2 {
		inputs = []Op{project("qkv", m.hidden, 3*m.hidden)}
	}
	// Two products of 2 × sequence × width, of which the causal mask skips half.
	scores := Op{Name: "attn", FLOPs: 2 * sequence * m.queryWidth, Output: m.queryWidth}
	return append(inputs, scores, project("o", m.queryWidth, m.hidden))
}

func (m *Model) mlp(prefix string, share float64) []Op {
	ops := []Op{
		linear(prefix+"gate", m.hidden, m.inner, m.mlpBias, share),
		linear(prefix+"up", m.hidden, m.inner, m.mlpBias, share),
		{Name: prefix + "act", Output: m.inner * share},
		linear(prefix+"down", m.inner, m.hidden, m.mlpBias, share),
	}
	if m.Family == gpt2 {
		return ops[1:]
	}
	return ops
}

func (m *Model) layer(sequence float64) []Op {
	ops := slices.Concat([]Op{m.norm("norm1")}, m.attention(sequence), []Op{m.norm("norm2")})
	if m.experts == 0 {
		return append(ops, m.mlp("", 1)...)
	}
	ops = append(ops, linear("router", m.hidden, m.experts, false, 1))
	for expert := range int(m.experts) {
		ops = append(ops, m.mlp(fmt.Sprintf("e%d.", expert), m.expertsPerToken/m.experts)...)
	}
	return append(ops, Op{Name: "mix", Output: m.hidden})
}

// Ops returns the forward pass, for sequences of that many tokens.
func (m *Model) Ops(sequence float64) []Op {
	embed := Op{Name: "embed", Output: m.hidden}
	embed.Weights = []Weight{{Name: "weight", Elements: m.vocabulary * m.hidden, ForwardOnly: true}}
	if m.Family == gpt2 {
		embed.Weights = append(embed.Weights, Weight{Name: "positions", Elements: m.positions * m.hidden, ForwardOnly: true})
	}
	ops, layer := []Op{embed}, m.layer(sequence)
	for i := range int(m.layers) {
		for _, o := range layer {
			o.Name = fmt.Sprintf("l%d.%s", i, o.Name)
			ops = append(ops, o)
		}
	}
	head := linear("head", m.hidden, m.vocabulary, false, 1)
	head.Weights[0].shared = m.tiedHead
	return append(ops, m.norm("norm"), head, Op{Name: "loss", Output: 2 * m.vocabulary}) // in float32
}

// Parameters returns the number of parameters, with a tied head counted once.
func (m *Model) Parameters() (total float64) {
	for _, o := range m.Ops(1) {
		for _, w := range o.Weights {
			if !w.shared {
				total += w.Elements
			}
		}
	}
	return total
}

// checkSize comes before anything that walks the layers.
func (m *Model) checkSize() error {
	const maxParameters, maxNodes, minNodesPerMLP = 1e13, 1e6, 7
	if m.layers*(m.experts+1)*minNodesPerMLP > maxNodes {
		return errors.New("the model has too many layers or experts: its graph would have more than a million nodes")
	}
	if m.Parameters() > maxParameters {
		return errors.New("the model has more than 10^13 parameters")
	}
	return nil
}
