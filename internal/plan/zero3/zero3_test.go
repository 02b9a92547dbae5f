package zero3

import (
	"math"
	"os"
	"strings"
	"testing"

	"gocomm/internal/workload/transformer"
	"gocomm/prefetch"
)

func configText(t testing.TB, name string) string {
	text, err := os.ReadFile("../../workload/transformer/testdata/" + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func totals(t *testing.T, model *transformer.Model, pass string) (bytes int64, time float64, nodes []prefetch.Node) {
	graph, err := Graph(model, transformer.Training{Tokens: 4096, Sequence: 1024, Ranks: 16, TFLOPS: 400, Pass: pass})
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
		model, err := transformer.Read(strings.NewReader(configText(t, name)))
		if err != nil {
			t.Fatal(err)
		}
		forwardBytes, forwardTime, forward := totals(t, model, transformer.Forward)
		backwardBytes, backwardTime, backward := totals(t, model, transformer.Backward)
		_, _, both := totals(t, model, transformer.Both)
		if forwardBytes != 2*(int64(model.Parameters())+int64(c.tied)) || backwardBytes != forwardBytes-2*int64(c.unread) {
			t.Errorf("%s gathers %d and %d bytes", name, forwardBytes, backwardBytes)
		}
		want := 4096 * (2*c.multiplied + 2*1024*c.width*c.layers) / 400e6
		if math.Abs(forwardTime/want-1) > 1e-9 || math.Abs(backwardTime/want-2) > 1e-9 {
			t.Errorf("%s takes %v and %v µs, want %v and twice that", name, forwardTime, backwardTime, want)
		}
		if forward[0].Peak != int64(model.Parameters()) || backward[0].Peak != forward[len(forward)-1].Peak {
			t.Errorf("%s starts its passes with %d and %d bytes", name, forward[0].Peak, backward[0].Peak)
		}
		if len(both) != len(forward)+len(backward)-1 || both[len(both)-1] != backward[len(backward)-1] {
			t.Errorf("%s: both passes are not one after the other", name)
		}
	}
}

func FuzzAConfigGivesAGraphOrOneLine(f *testing.F) {
	const tiny = `", "vocab_size": 100, "hidden_size": 8, "intermediate_size": 20, "num_hidden_layers": 2, "num_attention_heads": 4}`
	f.Add(`{"model_type": "llama` + tiny)
	f.Add(configText(f, "gpt2-xl"))
	f.Add(`{"model_type": "mixtral` + tiny)
	f.Fuzz(func(t *testing.T, text string) {
		model, err := transformer.Read(strings.NewReader(text))
		if err == nil {
			_, err = Graph(model, transformer.Training{Tokens: 8, Sequence: 8, Ranks: 2, TFLOPS: 1, Pass: transformer.Both})
		}
		if err != nil && strings.Contains(err.Error(), "\n") || err == nil && int64(model.Parameters()) <= 0 {
			t.Fatal(err)
		}
	})
}
