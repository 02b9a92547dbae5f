package transformer

import "math"

// builder makes one Layer from a config.
type builder struct {
	*config
	*Layer
	hidden float64
	// tokens is the share of the tokens that pass through the operations being added.
	tokens float64
	routed bool
}

func newBuilder(c *config) *builder {
	return &builder{config: c, Layer: new(Layer), hidden: c.required("hidden_size"), tokens: 1}
}

// splitting is how tensor parallelism divides a matrix.
type splitting int

const (
	replicated splitting = iota
	byOutput
	byInput // which leaves each rank a partial sum
)

func (b *builder) add(o Op) {
	o.routed, o.flops, o.Output = b.routed, o.flops*b.tokens, o.Output*b.tokens
	b.Ops = append(b.Ops, o)
}

func (b *builder) matrix(name string, in, out float64, bias bool, how splitting) {
	o := Op{Name: name, Output: out, flops: 2 * in * out, split: how != replicated, splitOutput: how == byOutput}
	o.Weights = []Weight{{Name: "weight", Elements: in * out, split: o.split}}
	if bias {
		o.Weights = append(o.Weights, Weight{Name: "bias", Elements: out, ForwardOnly: true, split: o.splitOutput})
	}
	b.add(o)
}

func (b *builder) norm(name string, width float64) {
	o := Op{Name: name, Weights: []Weight{{Name: "weight", Elements: width}}, Output: width}
	if b.layerNorm {
		o.Weights = append(o.Weights, Weight{Name: "bias", Elements: width})
	}
	b.add(o)
}

// normOfHeads has weights that every rank holds, and an output that is split with the heads.
func (b *builder) normOfHeads(name string, weights, output float64) {
	b.add(Op{Name: name, Weights: []Weight{{Name: "weight", Elements: weights}}, Output: output, splitOutput: true})
}

func (b *builder) layer(t layerType) *Layer {
	if t.attention != "" {
		b.block("norm1", func() { b.mixer(t) })
	}
	if t.mlp != "" {
		b.block("norm2", func() { b.feedForward(t) })
	}
	if width := b.count("hidden_size_per_layer_input"); width > 0 {
		b.matrix("input_gate", b.hidden, width, false, replicated)
		b.matrix("input", width, b.hidden, false, replicated)
		b.norm("input_norm", b.hidden)
	}
	return b.Layer
}

func (b *builder) block(norm string, body func()) {
	b.splitBlocks++
	b.norm(norm, b.hidden)
	body()
	if b.postNorms {
		b.norm("post_"+norm, b.hidden)
	}
}

func (b *builder) feedForward(t layerType) {
	if t.mlp == denseMLP || b.experts.besideMLP {
		b.mlp("", b.hidden, b.denseWidth(t), b.holds(b.mlpBias))
	}
	if t.mlp == mixtureOfExperts {
		b.mixture()
	}
}

func (b *builder) denseWidth(t layerType) float64 {
	switch {
	case b.family == &gpt2:
		return b.optional("intermediate_size", 4*b.hidden)
	case t.sharedKeys && b.holds("use_double_wide_mlp"):
		return 2 * b.required("intermediate_size")
	default:
		return b.required("intermediate_size")
	}
}

func (b *builder) mlp(prefix string, outer, inner float64, bias bool) {
	if !b.ungated {
		b.matrix(prefix+"gate", outer, inner, bias, byOutput)
	}
	b.matrix(prefix+"up", outer, inner, bias, byOutput)
	b.add(Op{Name: prefix + "act", Output: inner, splitOutput: true})
	b.matrix(prefix+"down", inner, outer, bias, byInput)
}

func (b *builder) mixture() {
	count, perToken := b.required("num_experts"), b.required("num_experts_per_tok")
	if perToken > count {
		_, chosen := b.lookUp("num_experts_per_tok")
		_, all := b.lookUp("num_experts")
		b.fail("%q must be at most %s", chosen, all)
	}
	if b.experts.besideMLP {
		b.norm("mlp_norm", b.hidden)
		b.add(Op{Name: "router_scales", Weights: []Weight{{Name: "input", Elements: b.hidden}, {Name: "output", Elements: count}}})
		b.norm("experts_norm", b.hidden)
	}
	b.matrix("router", b.hidden, count, b.experts.bias, replicated)
	latentWidth := b.count("moe_latent_size")
	width := b.hidden
	if latentWidth > 0 {
		width = latentWidth
		b.matrix("to_latent", b.hidden, width, b.holds(b.mlpBias), replicated)
	}
	b.Experts, b.dispatched = int(count), perToken*width
	b.routed, b.tokens = true, perToken/count
	b.mlp("", width, b.required("moe_intermediate_size"), b.experts.bias)
	b.routed, b.tokens = false, 1
	b.add(Op{Name: "mix", Output: width})
	if latentWidth > 0 {
		b.matrix("from_latent", width, b.hidden, b.holds(b.mlpBias), replicated)
	}
	if b.experts.besideMLP {
		b.norm("mix_norm", b.hidden)
	}
	b.sharedExpert()
}

func (b *builder) sharedExpert() {
	copies := 1.0
	if b.experts.counted {
		copies = b.count("n_shared_experts")
	}
	if b.experts.shared == "" || copies == 0 {
		return
	}
	b.mlp("shared.", b.hidden, copies*b.required(b.experts.shared), b.holds(b.mlpBias))
	if b.experts.sharedGate {
		b.matrix("shared.weigh", b.hidden, 1, false, replicated)
	}
}

func (b *builder) embedding(layers int) *Layer {
	table := func(name string, elements float64, split bool) Weight {
		return Weight{Name: name, Elements: elements, ForwardOnly: true, split: split}
	}
	tables := []Weight{table("weight", b.required("vocab_size")*b.hidden, true)}
	if b.learnedPositions {
		tables = append(tables, table("positions", b.optional("max_position_embeddings", 1024)*b.hidden, false))
	}
	b.add(Op{Name: "embed", Weights: tables, Output: b.hidden})
	if width := b.count("hidden_size_per_layer_input"); width > 0 {
		all := width * float64(layers)
		b.add(Op{Name: "inputs", Weights: []Weight{table("weight", b.required("vocab_size_per_layer_input")*all, false)}, Output: all})
		b.matrix("inputs_mix", b.hidden, all, false, replicated)
		b.norm("inputs_norm", width)
	}
	return b.Layer
}

func (b *builder) head() *Layer {
	vocabulary := b.required("vocab_size")
	b.norm("norm", b.hidden)
	b.matrix("head", b.hidden, vocabulary, false, byOutput)
	b.Ops[len(b.Ops)-1].Weights[0].Tied = b.holds("tie_word_embeddings")
	b.add(Op{Name: "loss", Output: 2 * vocabulary, splitOutput: true}) // in float32
	return b.Layer
}

// shard is one rank's part of a layer under tensor and expert parallelism.
type shard struct {
	dense, routed, tied float64 // parameters
	output              float64 // elements kept for each token
}

func (s shard) parameters() float64 { return s.dense + s.routed }

func (l *Layer) shard(layout Layout) (s shard) {
	tp, experts := float64(layout.TP), float64(l.Experts)
	for i := range l.Ops {
		o := &l.Ops[i]
		for _, w := range o.Weights {
			switch elements := math.Ceil(divided(w.Elements, tp, w.split)); {
			case w.Tied:
				s.tied += elements
			case o.routed:
				s.routed += elements * experts / float64(layout.EP)
			default:
				s.dense += elements
			}
		}
		s.output += divided(o.Output, tp, o.splitOutput) * l.copies(o)
	}
	return s
}

// flops is one rank's work for each of its tokens. Expert parallelism leaves it as it is: a rank's
// experts get as many tokens as the rank sends away.
func (l *Layer) flops(tp int, sequence float64) (total float64) {
	for i := range l.Ops {
		o := &l.Ops[i]
		total += divided(o.FLOPs(sequence), float64(tp), o.split) * l.copies(o)
	}
	return total
}

func (l *Layer) copies(o *Op) float64 {
	if o.routed {
		return float64(l.Experts)
	}
	return 1
}

func divided(value, by float64, split bool) float64 {
	if split {
		return value / by
	}
	return value
}
