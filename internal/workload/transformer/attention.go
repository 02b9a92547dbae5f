package transformer

import "math"

// mixer adds the block in which tokens meet.
func (b *builder) mixer(t layerType) {
	switch {
	case t.attention == linearAttention:
		b.linear(b)
	case b.attention == groupedQuery:
		b.groupedQuery(t)
	default:
		b.latent(t)
	}
}

// scores is attention itself: a product with the keys, and one with the values.
func (b *builder) scores(t layerType, queryWidth, valueWidth float64) Op {
	o := Op{Name: "attn", Output: valueWidth, flopsPerKey: 2 * (queryWidth + valueWidth), split: true, splitOutput: true}
	switch t.attention {
	case slidingAttention:
		o.window = b.count("sliding_window")
	case chunkedAttention:
		o.chunk = b.count("attention_chunk_size")
	}
	return o
}

func (b *builder) headShape(t layerType) (queryHeads, keyHeads, width float64) {
	if b.family == &gpt2 {
		queryHeads = b.optional("num_attention_heads", 12)
		return queryHeads, queryHeads, b.hidden / queryHeads
	}
	queryHeads = b.required("num_attention_heads")
	keyHeads, width = b.optional("num_key_value_heads", queryHeads), b.optional("head_dim", b.hidden/queryHeads)
	if width != math.Trunc(width) {
		b.fail(`"hidden_size" must be a multiple of num_attention_heads`)
	}
	// Newer versions of transformers move these two fields into per_layer_config.
	if b.gemma4 && t.attention == fullAttention && b.fields["per_layer_config"] == nil {
		width = b.optional("global_head_dim", width)
		if b.holds("attention_k_eq_v") {
			keyHeads = b.optional("num_global_key_value_heads", keyHeads)
		}
	}
	return queryHeads, keyHeads, width
}

func (b *builder) groupedQuery(t layerType) {
	queryHeads, keyHeads, width := b.headShape(t)
	queries, keys, bias := math.Round(queryHeads*width), math.Round(keyHeads*width), b.holds(b.qkvBias)
	b.heads = []heads{{name: "attention heads", count: int(queryHeads)}, {name: "key and value heads", count: int(keyHeads)}}
	project := func(name string, out float64) {
		b.matrix(name, b.hidden, out, bias, byOutput)
	}
	normalize := func(name string, out float64) {
		switch {
		case b.wholeNorm:
			b.normOfHeads(name, out, out)
		case b.holds(b.headNorm):
			b.normOfHeads(name, width, out)
		}
	}
	switch {
	case b.fusedQKV:
		project("qkv", queries+2*keys)
	case b.outputGate:
		project("q", 2*queries)
	default:
		project("q", queries)
	}
	normalize("q_norm", queries)
	if !t.sharedKeys {
		b.keys = 2 * keys
	}
	if !t.sharedKeys && !b.fusedQKV {
		project("k", keys)
		normalize("k_norm", keys)
		keysAreValues := b.gemma4 && t.attention == fullAttention && b.holds("attention_k_eq_v")
		if !keysAreValues {
			project("v", keys)
		}
	}
	scores := b.scores(t, queries, queries)
	if b.sinks {
		scores.Weights = []Weight{{Name: "sinks", Elements: queryHeads, split: true}}
	}
	b.add(scores)
	b.matrix("o", queries, b.hidden, b.holds(b.outputBias), byInput)
}

// latent is multi-head latent attention, whose queries and keys pass through narrow matrices.
func (b *builder) latent(t layerType) {
	count, bias := b.required("num_attention_heads"), b.holds(b.qkvBias)
	plain, rotary, value := b.required("qk_nope_head_dim"), b.required("qk_rope_head_dim"), b.required("v_head_dim")
	queryRank, keyRank := b.count("q_lora_rank"), b.required("kv_lora_rank")
	b.heads, b.keys = []heads{{name: "attention heads", count: int(count)}}, count*(plain+rotary+value)
	if queryRank == 0 {
		b.matrix("q", b.hidden, count*(plain+rotary), false, byOutput)
	} else {
		b.matrix("q_a", b.hidden, queryRank, bias, replicated)
		b.norm("q_norm", queryRank)
		b.matrix("q_b", queryRank, count*(plain+rotary), false, byOutput)
	}
	b.matrix("kv_a", b.hidden, keyRank+rotary, bias, replicated)
	b.norm("kv_norm", keyRank)
	b.matrix("kv_b", keyRank, count*(plain+value), false, byOutput)
	if t.ownIndexer {
		b.indexer()
	}
	scores := b.scores(t, count*(plain+rotary), count*value)
	if b.attention == indexedLatent {
		scores.window = b.required("index_topk")
	}
	b.add(scores)
	b.matrix("o", count*value, b.hidden, b.holds(b.outputBias), byInput)
}

// indexer scores every earlier token, to choose those that attention reads.
func (b *builder) indexer() {
	count, width := b.required("index_n_heads"), b.required("index_head_dim")
	b.matrix("index.q", b.required("q_lora_rank"), count*width, false, replicated)
	b.matrix("index.k", b.hidden, width, false, replicated)
	b.add(Op{Name: "index.k_norm", Weights: []Weight{{Name: "weight", Elements: width}, {Name: "bias", Elements: width}}, Output: width})
	b.matrix("index.weigh", b.hidden, count, false, replicated)
	b.add(Op{Name: "index", flopsPerKey: 2 * count * width})
}

// gatedDeltaNet is Qwen's linear attention.
func (b *builder) gatedDeltaNet() {
	keyHeads, valueHeads := b.required("linear_num_key_heads"), b.required("linear_num_value_heads")
	keyWidth, valueWidth := b.required("linear_key_head_dim"), b.required("linear_value_head_dim")
	values := valueHeads * valueWidth
	convolved := 2*keyHeads*keyWidth + values
	in := convolved + values + 2*valueHeads
	b.heads = []heads{{"linear attention key heads", int(keyHeads), true}, {"linear attention value heads", int(valueHeads), true}}
	b.matrix("in", b.hidden, in, false, byOutput)
	b.convolution(convolved, b.required("linear_conv_kernel_dim"), false)
	b.scan(in, values, 2*valueHeads, 6*values*keyWidth) // it reads the state twice, and updates it
	b.normOfHeads("scan_norm", valueWidth, values)
	b.matrix("out", values, b.hidden, false, byInput)
}

// mamba2 is Nemotron's state-space layer.
func (b *builder) mamba2() {
	count, groups, state := b.required("mamba_num_heads"), b.required("n_groups"), b.required("ssm_state_size")
	values, bias := count*b.required("mamba_head_dim"), b.holds("use_bias")
	convolved := values + 2*groups*state
	in := values + convolved + count
	b.heads = []heads{{"Mamba heads", int(count), true}, {"Mamba groups", int(groups), false}}
	b.matrix("in", b.hidden, in, bias, byOutput)
	b.convolution(convolved, b.required("conv_kernel"), b.holds("use_conv_bias"))
	b.scan(in, values, 3*count, 4*values*state) // it updates the state, and reads it
	b.add(Op{Name: "scan_norm", Weights: []Weight{{Name: "weight", Elements: values, split: true}}, Output: values, splitOutput: true})
	b.matrix("out", values, b.hidden, bias, byInput)
}

func (b *builder) convolution(channels, kernel float64, bias bool) {
	o := Op{Name: "conv", Output: channels, flops: 2 * channels * kernel, split: true, splitOutput: true}
	o.Weights = []Weight{{Name: "weight", Elements: channels * kernel, split: true}}
	if bias {
		o.Weights = append(o.Weights, Weight{Name: "bias", Elements: channels, ForwardOnly: true, split: true})
	}
	b.add(o)
}

func (b *builder) scan(in, out, weights, flops float64) {
	b.scanned = []float64{in, out}
	b.add(Op{Name: "scan", Weights: []Weight{{Name: "weight", Elements: weights, split: true}}, Output: out, flops: flops, split: true, splitOutput: true})
}
