package transformer

import (
	"maps"
	"slices"
	"strings"

	"gocomm/internal/words"
)

// family is what a model's class in the transformers library fixes, and its config does not say. The
// zero value is Llama without biases.
type family struct {
	// defaults are the class's values for fields that a config leaves out.
	defaults fields
	// stated are fields for which null has a meaning, and the class's default is another.
	stated []string
	// renamed gives the family's own spellings of a field, the first that is present counting.
	renamed map[string][]string

	attention attentionKind
	// local is the type of the layers between those with full attention, if the config lists no types.
	local string
	// linear is the family's kind of linear attention, if it has one.
	linear func(*builder)

	qkvBias, outputBias, mlpBias condition
	headNorm                     condition // a norm on each head's query and key
	wholeNorm                    bool      // a norm on all heads' queries and keys together
	outputGate                   bool      // the query's projection also gives a gate for the output
	sinks                        bool      // a learned logit for each head
	fusedQKV                     bool

	layerNorm        bool // norms have a bias
	postNorms        bool // a norm after each block, as well as before it
	learnedPositions bool
	ungated          bool // an MLP has two matrices, not three
	oneBlock         bool // a layer is attention or an MLP, not both
	gemma4           bool // wider heads in full attention, shared keys, and an embedding for each layer

	experts *experts
}

type attentionKind int

const (
	groupedQuery attentionKind = iota
	latent
	indexedLatent // DeepSeek Sparse Attention
)

// experts describes a family's mixture-of-experts layers.
type experts struct {
	enabled    condition
	shared     string // the field with the shared expert's width
	counted    bool   // n_shared_experts multiplies that width
	sharedGate bool
	bias       bool // in the router and the routed experts
	besideMLP  bool // the dense MLP stays, and each has its own norms
}

// condition is always, never, or the name of a field that is true or false.
type condition string

const (
	never  condition = ""
	always condition = "always"
)

var (
	llama   = family{qkvBias: "attention_bias", outputBias: "attention_bias", mlpBias: "mlp_bias"}
	mistral = family{defaults: fields{"num_key_value_heads": 8.0}, local: slidingAttention}
	mixtral = family{
		defaults: fields{"num_key_value_heads": 8.0, "num_local_experts": 8.0, "num_experts_per_tok": 2.0},
		renamed:  map[string][]string{"num_experts": {"num_local_experts", "num_experts"}, "moe_intermediate_size": {"intermediate_size"}},
		local:    slidingAttention, experts: &experts{enabled: always},
	}
	gpt2 = family{
		defaults: fields{"n_positions": 1024.0, "tie_word_embeddings": true},
		renamed: map[string][]string{
			"hidden_size": {"n_embd"}, "num_hidden_layers": {"n_layer"}, "num_attention_heads": {"n_head"},
			"intermediate_size": {"n_inner"}, "max_position_embeddings": {"n_positions"},
		},
		qkvBias: always, outputBias: always, mlpBias: always, fusedQKV: true, layerNorm: true, learnedPositions: true, ungated: true,
	}
	llama4 = family{
		defaults: fields{"head_dim": 128.0, "num_key_value_heads": 8.0, "attention_chunk_size": 8192.0, "no_rope_layer_interval": 4.0},
		renamed: map[string][]string{
			"num_experts": {"num_local_experts"}, "intermediate_size": {"intermediate_size_mlp"}, "moe_intermediate_size": {"intermediate_size"},
			"decoder_sparse_step": {"interleave_moe_layer_step"}, "full_attention_interval": {"no_rope_layer_interval"},
		},
		local: chunkedAttention, qkvBias: "attention_bias", outputBias: "attention_bias",
		experts: &experts{enabled: always, shared: "moe_intermediate_size"},
	}
	keyHeadsField = []string{"num_key_value_heads"}
	qwen2         = family{stated: keyHeadsField, qkvBias: always}
	qwen3         = family{
		defaults: fields{"head_dim": 128.0}, stated: keyHeadsField,
		qkvBias: "attention_bias", outputBias: "attention_bias", headNorm: always,
	}
	qwen3MoE = family{
		renamed: map[string][]string{"num_experts": {"num_experts", "num_local_experts"}}, stated: keyHeadsField,
		qkvBias: "attention_bias", outputBias: "attention_bias", headNorm: always, experts: &experts{enabled: always},
	}
	qwen35 = family{
		defaults: fields{"head_dim": 256.0, "full_attention_interval": 4.0}, stated: keyHeadsField,
		local: linearAttention, linear: (*builder).gatedDeltaNet,
		qkvBias: "attention_bias", outputBias: "attention_bias", headNorm: always, outputGate: true,
	}
	qwen35MoE = qwen35.with(&experts{enabled: always, shared: "shared_expert_intermediate_size", sharedGate: true})

	deepSeekNames   = map[string][]string{"num_experts": {"n_routed_experts", "num_experts", "num_local_experts"}}
	deepSeekExperts = &experts{enabled: always, shared: "moe_intermediate_size", counted: true}
	deepSeekV3      = family{
		defaults: fields{"first_k_dense_replace": 3.0, "n_shared_experts": 1.0}, stated: []string{"q_lora_rank"}, renamed: deepSeekNames,
		attention: latent, qkvBias: "attention_bias", outputBias: "attention_bias", experts: deepSeekExperts,
	}
	deepSeekV32 = family{
		defaults: deepSeekV3.defaults, stated: deepSeekV3.stated, renamed: deepSeekNames,
		attention: indexedLatent, qkvBias: "attention_bias", outputBias: "attention_bias", experts: deepSeekExperts,
	}
	glm4MoE = family{
		defaults: fields{"num_key_value_heads": 8.0, "first_k_dense_replace": 1.0, "n_shared_experts": 1.0}, renamed: deepSeekNames,
		qkvBias: "attention_bias", headNorm: "use_qk_norm", experts: deepSeekExperts,
	}
	gptOSS = family{
		defaults: fields{"head_dim": 64.0, "num_key_value_heads": 8.0, "attention_bias": true, "sliding_window": 128.0, "full_attention_interval": 2.0},
		renamed:  mixtral.renamed,
		local:    slidingAttention, qkvBias: "attention_bias", outputBias: "attention_bias", sinks: true,
		experts: &experts{enabled: always, bias: true},
	}
	miniMaxM2 = family{
		defaults: fields{"head_dim": 128.0, "num_key_value_heads": 8.0}, renamed: mixtral.renamed,
		wholeNorm: true, experts: &experts{enabled: always},
	}
	gemma3 = family{
		defaults: fields{
			"vocab_size": 262208.0, "num_attention_heads": 8.0, "num_key_value_heads": 4.0, "head_dim": 256.0,
			"tie_word_embeddings": true, "sliding_window": 4096.0, "sliding_window_pattern": 6.0,
		},
		renamed: map[string][]string{"full_attention_interval": {"sliding_window_pattern"}},
		local:   slidingAttention, qkvBias: "attention_bias", outputBias: "attention_bias", headNorm: always, postNorms: true,
	}
	gemma4 = family{
		defaults: fields{
			"num_key_value_heads": 4.0, "head_dim": 256.0, "global_head_dim": 512.0, "tie_word_embeddings": true, "sliding_window": 512.0,
			"full_attention_interval": 6.0, "hidden_size_per_layer_input": 256.0, "vocab_size_per_layer_input": 262144.0,
		},
		renamed: map[string][]string{
			"num_experts_per_tok": {"top_k_experts"}, "moe_intermediate_size": {"moe_intermediate_size", "expert_intermediate_size"},
		},
		local: slidingAttention, qkvBias: "attention_bias", outputBias: "attention_bias", headNorm: always, postNorms: true, gemma4: true,
		experts: &experts{enabled: "enable_moe_block", besideMLP: true},
	}
	nemotronH = family{
		defaults: fields{"head_dim": 128.0, "num_key_value_heads": 8.0, "use_conv_bias": true},
		renamed: map[string][]string{
			"num_experts": {"n_routed_experts", "num_local_experts"}, "head_dim": {"head_dim", "attention_head_dim"},
			"layer_types": {"layers_block_type", "layer_types", "hybrid_override_pattern"},
			"n_groups":    {"mamba_n_groups", "n_groups"}, "conv_kernel": {"mamba_d_conv", "conv_kernel"},
			"use_conv_bias": {"mamba_conv_bias", "use_conv_bias"},
		},
		linear: (*builder).mamba2, mlpBias: "mlp_bias", ungated: true, oneBlock: true,
		experts: &experts{enabled: always, shared: "moe_shared_expert_intermediate_size"},
	}
)

// families is by model_type, without the "_text" that it has inside a multimodal config.
var families = map[string]*family{
	"llama": &llama, "llama4": &llama4, "mistral": &mistral, "mixtral": &mixtral, "gpt2": &gpt2, "gpt_oss": &gptOSS,
	"qwen2": &qwen2, "qwen3": &qwen3, "qwen3_vl": &qwen3, "qwen3_moe": &qwen3MoE, "qwen3_vl_moe": &qwen3MoE,
	"qwen3_next": &qwen35MoE, "qwen3_5": &qwen35, "qwen3_5_moe": &qwen35MoE,
	"deepseek_v3": &deepSeekV3, "kimi_k2": &deepSeekV3, "deepseek_v32": &deepSeekV32, "glm_moe_dsa": &deepSeekV32, "glm4_moe": &glm4MoE,
	"minimax_m2": &miniMaxM2, "gemma3": &gemma3, "gemma4": &gemma4, "nemotron_h": &nemotronH,
}

func (f family) with(e *experts) family {
	f.experts = e
	return f
}

func modelTypes() []string { return slices.Sorted(maps.Keys(families)) }

// typeOfClass returns the model_type of a class such as LlamaForCausalLM, or the class if it is unknown.
func typeOfClass(class string) string {
	name := words.Fold(strings.TrimSuffix(strings.TrimSuffix(class, "ForCausalLM"), "LMHeadModel"))
	for modelType := range families {
		if words.Fold(modelType) == name {
			return modelType
		}
	}
	return class
}

// foreignFields returns the fields that, where set, describe a part that f does not have.
func (f *family) foreignFields() []string {
	foreign := []string{
		"add_cross_attention", "cross_attention_layers", "is_encoder_decoder", "block_configs", "compress_ratios",
		"linear_attn_config", "sparse_attention_config", "shared_intermediate_size", "routed_expert_hidden_size",
		"num_shared_experts", "share_expert_dim", "dense_intermediate_size", "num_hash_layers", "hc_mult", "attn_res_block_size",
		"o_lora_rank", "mla_use_output_gate", "hybrid_layer_pattern", "swa_head_dim", "swa_num_attention_heads", "swa_num_key_value_heads",
	}
	unless := func(understood bool, names ...string) {
		if !understood {
			foreign = append(foreign, names...)
		}
	}
	unless(f.experts != nil, "num_experts", "num_local_experts", "n_routed_experts")
	unless(f.experts != nil && f.experts.shared != "", "shared_expert_intermediate_size", "n_shared_experts")
	unless(f.attention != groupedQuery, "kv_lora_rank")
	unless(f.attention == indexedLatent, "index_topk")
	unless(f.outputGate, "attn_output_gate")
	unless(f.linear != nil, "linear_num_value_heads", "mamba_num_heads")
	unless(f.oneBlock, "hybrid_override_pattern", "layers_block_type", "moe_latent_size")
	unless(f.gemma4, "hidden_size_per_layer_input", "num_kv_shared_layers")
	return foreign
}
