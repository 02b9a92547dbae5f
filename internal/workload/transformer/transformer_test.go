package transformer

import (
	"math"
	"os"
	"strings"
	"testing"

	"gocomm/prefetch"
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

func totals(t *testing.T, model *Model, pass string) (bytes int64, time float64, nodes []prefetch.Node) {
	graph, err := model.Graph(Training{Tokens: 4096, Sequence: 1024, Ranks: 16, TFLOPS: 400, Pass: pass})
	if err != nil {
		t.Fatal(err)
	}
	for _, node := range graph.Nodes() {
		bytes, time = bytes+node.Bytes, time+node.Time
	}
	return bytes, time, graph.Nodes()
}

func TestGraphsFollowTheAssumptions(t *testing.T) {
	// multiplied is the parameters of the matrices that one token passes through, and unread those
	// that the backward pass does not gather.
	for name, c := range map[string]struct{ multiplied, width, layers, tied, unread float64 }{
		"llama3-8b":    {7_504_658_432, 4096, 32, 0, 128256 * 4096},
		"mixtral-8x7b": {12_748_587_008, 4096, 32, 0, 32000 * 4096},
		"gpt2-xl":      {48*12*1600*1600 + 50257*1600, 1600, 48, 50257 * 1600, (50257+1024)*1600 + 48*9*1600},
	} {
		model := mustRead(t, configText(t, name))
		forwardBytes, forwardTime, forward := totals(t, model, Forward)
		backwardBytes, backwardTime, backward := totals(t, model, Backward)
		_, _, both := totals(t, model, Both)
		if forwardBytes != 2*(model.Parameters()+int64(c.tied)) || backwardBytes != forwardBytes-2*int64(c.unread) {
			t.Errorf("%s gathers %d and %d bytes", name, forwardBytes, backwardBytes)
		}
		want := 4096 * (2*c.multiplied + 2*1024*c.width*c.layers) / 400e6
		if math.Abs(forwardTime/want-1) > 1e-9 || math.Abs(backwardTime/want-2) > 1e-9 {
			t.Errorf("%s takes %v and %v µs, want %v and twice that", name, forwardTime, backwardTime, want)
		}
		if forward[0].Peak != model.Parameters() || backward[0].Peak != forward[len(forward)-1].Peak {
			t.Errorf("%s starts its passes with %d and %d bytes", name, forward[0].Peak, backward[0].Peak)
		}
		if len(both) != len(forward)+len(backward)-1 || both[len(both)-1] != backward[len(backward)-1] {
			t.Errorf("%s: both passes are not one after the other", name)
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

func FuzzAConfigGivesAGraphOrOneLine(f *testing.F) {
	f.Add(tiny)
	f.Add(configText(f, "gpt2-xl"))
	f.Add(tinyWith(`"model_type": "mixtral"`))
	f.Fuzz(func(t *testing.T, text string) {
		model, err := Read(strings.NewReader(text))
		if err == nil {
			_, err = model.Graph(Training{Tokens: 8, Sequence: 8, Ranks: 2, TFLOPS: 1, Pass: Both})
		}
		if err != nil && strings.Contains(err.Error(), "\n") || err == nil && model.Parameters() <= 0 {
			t.Fatal(err)
		}
	})
}
