package transformer

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
)

func configText(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustRead(t *testing.T, text string) *Model {
	t.Helper()
	model, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

const tiny = `{"model_type": "llama", "vocab_size": 100, "hidden_size": 8, "intermediate_size": 20, "num_hidden_layers": 2, "num_attention_heads": 4}`

func tinyWith(fields string) string { return strings.Replace(tiny, "}", ", "+fields+"}", 1) }

func TestParameterCountsAreExact(t *testing.T) {
	const plain = 2*100*8 + 8 + 2*(4*8*8+3*8*20+2*8)
	for text, want := range map[string]int64{
		configText(t, "llama3-8b"):    8_030_261_248,
		configText(t, "llama3-70b"):   70_553_706_496,
		configText(t, "gpt2-xl"):      1_557_611_200,
		configText(t, "mixtral-8x7b"): 46_702_792_704,

		tiny:                                    plain,
		tinyWith(`"tie_word_embeddings": true`): plain - 100*8,
		tinyWith(`"attention_bias": true`):      plain + 2*4*8,
		tinyWith(`"mlp_bias": true`):            plain + 2*(20+20+8),
		tinyWith(`"head_dim": 4`):               plain + 2*4*8*8,
		tinyWith(`"model_type": "mistral"`):     plain + 2*2*8*8, // 8 key heads unless stated
		tinyWith(`"model_type": "mistral", "num_key_value_heads": null`):      plain,
		tinyWith(`"model_type": null, "architectures": ["LlamaForCausalLM"]`): plain,
	} {
		if got := mustRead(t, text).Parameters(); got != want {
			t.Errorf("got %d, want %d for %s", got, want, text)
		}
	}
}

func TestParameterCountsOnSharedData(t *testing.T) {
	const data = "../../../../shared/data/"
	sources, err := os.ReadFile(data + "SOURCES.tsv")
	if err != nil {
		t.Skip("needs ../shared")
	}
	counted := regexp.MustCompile(`(?m)^(models/\S+)\t.*parameters=(\d+)`).FindAllStringSubmatch(string(sources), -1)
	if len(counted) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range counted {
		text, err := os.ReadFile(data + c[1])
		if err != nil {
			t.Fatal(err)
		}
		if got := mustRead(t, string(text)).Parameters(); fmt.Sprint(got) != c[2] {
			t.Errorf("%s has %d parameters, want %s", c[1], got, c[2])
		}
	}
}

const (
	tinyExperts = `"num_key_value_heads": 4, "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 6`
	tinyLatent  = tinyExperts + `, "first_k_dense_replace": 1, "q_lora_rank": 5, "kv_lora_rank": 3, "qk_nope_head_dim": 2, "qk_rope_head_dim": 1, "v_head_dim": 4`
	tinyIndexed = tinyLatent + `, "model_type": "glm_moe_dsa", "index_topk": 16, "index_n_heads": 2, "index_head_dim": 3`
	tinyGemma   = `"model_type": "gemma4_text", "head_dim": 2, "global_head_dim": 4, "hidden_size_per_layer_input": 0`
	tinyMamba   = `"model_type": "nemotron_h", "head_dim": 2, "num_key_value_heads": 4, "mamba_num_heads": 4, "mamba_head_dim": 3,
		"n_groups": 2, "ssm_state_size": 5, "conv_kernel": 4, "time_step_limit": [0.0, Infinity],
		"n_routed_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 6, "moe_shared_expert_intermediate_size": 7`
	tinyHybrid = tinyExperts + `, "model_type": "qwen3_5_moe_text", "head_dim": 2, "full_attention_interval": 2, "shared_expert_intermediate_size": 7,
		"linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 3, "linear_value_head_dim": 5, "linear_conv_kernel_dim": 4`
)

func TestFamiliesGoByTheirFields(t *testing.T) {
	const (
		ends, attention, mlp, norms = 2*100*8 + 8, 4 * 8 * 8, 3 * 8 * 20, 2 * 8
		experts                     = 8*4 + 4*3*8*6
		latent                      = 8*5 + 5 + 5*4*3 + 8*4 + 3 + 3*4*6 + 16*8
		deepSeek                    = ends + 2*(latent+norms) + mlp + experts + 3*8*6
		indexer                     = 5*6 + 8*3 + 2*3 + 8*2
		gemma                       = 100*8 + 8 + 2*(mlp+2*norms) + attention + 2*2 + 2*attention + 2*4
		mamba                       = 8 + 8*(12+32+4) + 32*4 + 32 + 3*4 + 12 + 12*8
		deltaNet                    = 8*(32+20+8) + 32*4 + 2*4 + 5 + 20*8
	)
	for more, want := range map[string]int64{
		`"model_type": "qwen2", "num_key_value_heads": null`:                  ends + 2*(attention+3*8+mlp+norms),
		tinyExperts + `, "model_type": "qwen3_moe", "mlp_only_layers": [0]`:   ends + 2*(attention+4+norms) + mlp + experts,
		tinyExperts + `, "model_type": "qwen3_moe", "decoder_sparse_step": 3`: ends + 2*(attention+4+norms+mlp),
		tinyHybrid: ends + deltaNet + attention + 8*8 + 4 + 2*(norms+experts+3*8*7+8),
		tinyLatent + `, "model_type": "deepseek_v3"`:                        deepSeek,
		tinyLatent + `, "model_type": "kimi_k2", "q_lora_rank": null`:       deepSeek + 2*(8*12-8*5-5-5*12),
		tinyLatent + `, "model_type": "deepseek_v3", "n_shared_experts": 3`: deepSeek + 2*3*8*6,
		tinyIndexed: deepSeek + 2*indexer,
		tinyIndexed + `, "indexer_types": ["full", "shared"]`:               deepSeek + indexer,
		tinyIndexed + `, "index_topk_freq": 2, "index_skip_topk_offset": 1`: deepSeek + indexer,
		tinyIndexed + `, "mlp_layer_types": ["dense", "dense"]`:             ends + 2*(latent+norms+mlp+indexer),
		tinyGemma: gemma,
		tinyGemma + `, "attention_k_eq_v": true, "num_global_key_value_heads": 1`:          gemma - 2*8*16 + 8*4,
		tinyGemma + `, "per_layer_config": {"01": {"head_dim": 6}}`:                        gemma + attention + 2*2,
		tinyGemma + `, "num_kv_shared_layers": 1, "use_double_wide_mlp": true`:             gemma - 2*8*16 - 4 + mlp,
		tinyGemma + `, "hidden_size_per_layer_input": 3, "vocab_size_per_layer_input": 50`: gemma + 50*6 + 8*6 + 3 + 2*(2*8*3+8),
		tinyGemma + `, "enable_moe_block": true, "top_k_experts": 2, ` + tinyExperts:       gemma + 2*(experts+8+4+3*8),
		tinyMamba + `, "hybrid_override_pattern": "M*-"`:                                   ends + mamba + 8 + attention + 8 + 2*8*20,
		tinyMamba + `, "layers_block_type": ["mamba", "moe"], "moe_latent_size": 3`:        ends + mamba + 8 + 8*4 + 2*8*3 + 4*2*3*6 + 2*8*7,
	} {
		text := tinyWith(more)
		for _, text := range []string{text, `{"model_type": "anything", "vision_config": {"hidden_size": 7}, "text_config": ` + text + `}`} {
			if got := mustRead(t, text).Parameters(); got != want {
				t.Errorf("got %d, want %d for %s", got, want, text)
			}
		}
	}
}

func TestWindowsLimitAttention(t *testing.T) {
	const sequence = 1000
	for more, keys := range map[string]float64{
		`"sliding_window": 100`:                                                               500, // which Llama's class ignores
		`"model_type": "mistral", "sliding_window": 100`:                                      95,
		`"model_type": "mistral", "sliding_window": 2000`:                                     500,
		`"layer_types": ["chunked_attention", "full_attention"], "attention_chunk_size": 100`: 50,
	} {
		var got float64
		for _, o := range mustRead(t, tinyWith(more)).Layers[0].Ops {
			got += o.FLOPs(sequence) - o.FLOPs(0)
		}
		if want := 4 * 8 * keys; math.Abs(got-want) > 1e-9 {
			t.Errorf("%s: attention takes %v FLOPs, want %v", more, got, want)
		}
	}
}

func TestBadConfigsNameTheField(t *testing.T) {
	for want, text := range map[string]string{
		`no "model_type"`:                     `{}`,
		`"bert" is not one of`:                tinyWith(`"model_type": "bert"`),
		`"hidden_size" is missing`:            tinyWith(`"hidden_size": null`),
		`"vocab_size" must be a whole number`: tinyWith(`"vocab_size": "100"`),
		`"num_attention_heads" must be`:       tinyWith(`"num_attention_heads": 0`),
		`multiple of num_attention_heads`:     tinyWith(`"hidden_size": 9`),
		`"mlp_bias" must be true or false`:    tinyWith(`"mlp_bias": 1`),
		`"num_experts_per_tok" must be at`:    tinyWith(`"model_type": "mixtral", "num_local_experts": 1`),
		`layer 1 is "hyena" in "layer_types"`: tinyWith(`"layer_types": ["full_attention", "hyena"]`),
		`layer 0 is "linear_attention"`:       tinyWith(`"layer_types": ["linear_attention", "full_attention"]`),
		`has 1 entries, but the model has 2`:  tinyWith(`"layer_types": ["full_attention"]`),
		`"X" in "hybrid_override_pattern"`:    tinyWith(tinyMamba + `, "hybrid_override_pattern": "MX"`),
		`"0" in "attn_type_list"`:             tinyWith(`"attn_type_list": [1, 0]`),
		`"kv_lora_rank" describes a part`:     tinyWith(`"kv_lora_rank": 512`),
		`"num_key_value_heads" is missing`:    tinyWith(`"model_type": "qwen3"`),
		`"attn_output_gate" describes a part`: tinyWith(`"attn_output_gate": true`),
		`"hc_mult" describes a part`:          tinyWith(tinyIndexed + `, "hc_mult": 4`),
		`"num_experts" describes a part`:      tinyWith(tinyExperts),
		`sets "skip" for layer "1"`:           tinyWith(`"per_layer_config": {"1": {"skip": ["mlp"]}}`),
		`"kimi_linear" is not one of`:         `{"model_type": "llama", "text_config": {"model_type": "kimi_linear"}}`,
		`gocomm takes at most 100000`:         tinyWith(`"num_hidden_layers": 2000000000`),
		`10^13 parameters`:                    tinyWith(`"hidden_size": 2000000000`),
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzAConfigGivesCallsOrOneLine(f *testing.F) {
	f.Add(configText(f, "gpt2-xl"))
	for _, more := range []string{tinyIndexed, tinyGemma, tinyHybrid, tinyMamba + `, "hybrid_override_pattern": "M*E-"`} {
		f.Add(tinyWith(more))
	}
	f.Fuzz(func(t *testing.T, text string) {
		model, err := Read(strings.NewReader(text))
		if err == nil {
			_, err = model.Step(layoutOf(TP, 2, FSDP, 2), 8, 8, 1, false)
		}
		if err != nil && strings.Contains(err.Error(), "\n") || err == nil && model.Parameters() <= 0 {
			t.Fatal(err)
		}
	})
}
