package transformer

import (
	"os"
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
	for text, want := range map[string]float64{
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
			t.Errorf("got %.0f, want %.0f for %s", got, want, text)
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
		`more than a million nodes`:           tinyWith(`"num_hidden_layers": 2000000000`),
		`10^13 parameters`:                    tinyWith(`"hidden_size": 2000000000`),
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
