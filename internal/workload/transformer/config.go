// Package transformer reads a Hugging Face config, and lists the model's operations and weights.
package transformer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"gocomm/internal/input/jsonfile"
)

// Model is the shape of a decoder. Its sizes are floats, which cannot overflow and are exact for
// every model that Read accepts.
type Model struct {
	Family string // the config's model_type

	vocabulary, hidden, inner, layers float64
	queryWidth, keyWidth, positions   float64
	experts, expertsPerToken          float64
	tiedHead, attentionBias, mlpBias  bool
}

const (
	llama   = "llama"
	mistral = "mistral"
	mixtral = "mixtral"
	gpt2    = "gpt2"
)

// config reads fields, and keeps the first error.
type config struct {
	fields map[string]any
	err    error
}

// Read reads a config.json. An error leaves naming the file to the caller.
func Read(r io.Reader) (*Model, error) {
	const maxBytes = 32 << 20
	file, err := jsonfile.Read(r, maxBytes)
	if err != nil {
		return nil, err
	}
	var c config
	if err := file.Decode(&c.fields); err != nil {
		return nil, err
	}
	m := &Model{Family: c.family()}
	switch m.Family {
	case llama, mistral, mixtral:
		c.readLlama(m)
	case gpt2:
		c.readGPT2(m)
	case "":
		return nil, errors.New(`this is not a Hugging Face config: it has no "model_type"`)
	default:
		return nil, fmt.Errorf("model_type %.40q is not one of llama, mistral, mixtral, gpt2; write its graph for --graph", m.Family)
	}
	if c.err != nil {
		return nil, c.err
	}
	return m, m.checkSize()
}

func (c *config) family() string {
	if name, ok := c.fields["model_type"].(string); ok {
		return strings.ToLower(name)
	}
	classes := map[string]string{
		"LlamaForCausalLM": llama, "MistralForCausalLM": mistral, "MixtralForCausalLM": mixtral, "GPT2LMHeadModel": gpt2,
	}
	if listed, _ := c.fields["architectures"].([]any); len(listed) > 0 {
		class, _ := listed[0].(string)
		return cmp.Or(classes[class], class)
	}
	return ""
}

// readLlama takes the optional fields' defaults from the transformers library.
func (c *config) readLlama(m *Model) {
	m.vocabulary, m.hidden, m.inner = c.required("vocab_size"), c.required("hidden_size"), c.required("intermediate_size")
	m.layers, m.positions = c.required("num_hidden_layers"), c.optional("max_position_embeddings", math.Inf(1))
	heads := c.required("num_attention_heads")
	keyHeads := c.optional("num_key_value_heads", heads)
	if _, stated := c.fields["num_key_value_heads"]; !stated && m.Family != llama {
		keyHeads = 8
	}
	headWidth := c.optional("head_dim", m.hidden/heads)
	if headWidth != math.Trunc(headWidth) {
		c.refuse("hidden_size", "must be a multiple of num_attention_heads")
	}
	m.queryWidth, m.keyWidth = heads*headWidth, keyHeads*headWidth
	m.tiedHead = c.flag("tie_word_embeddings", false)
	switch m.Family {
	case llama:
		m.attentionBias, m.mlpBias = c.flag("attention_bias", false), c.flag("mlp_bias", false)
	case mixtral:
		m.experts, m.expertsPerToken = c.optional("num_local_experts", c.optional("num_experts", 8)), c.optional("num_experts_per_tok", 2)
		if m.expertsPerToken > m.experts {
			c.refuse("num_experts_per_tok", "must be at most num_local_experts")
		}
	}
}

func (c *config) readGPT2(m *Model) {
	m.vocabulary, m.hidden, m.layers = c.required("vocab_size"), c.required("n_embd"), c.required("n_layer")
	m.inner, m.positions = c.optional("n_inner", 4*m.hidden), c.optional("n_positions", 1024)
	m.queryWidth, m.keyWidth = m.hidden, m.hidden
	m.tiedHead, m.attentionBias, m.mlpBias = c.flag("tie_word_embeddings", true), true, true
	if c.flag("add_cross_attention", false) {
		c.refuse("add_cross_attention", "must be false: only decoders are modelled")
	}
}

func (c *config) required(name string) float64 {
	if c.fields[name] == nil {
		c.refuse(name, "is missing")
	}
	return c.optional(name, 1)
}

func (c *config) optional(name string, absent float64) float64 {
	if c.fields[name] == nil {
		return absent
	}
	value, _ := c.fields[name].(float64)
	if value < 1 || value > math.MaxInt32 || value != math.Trunc(value) {
		c.refuse(name, fmt.Sprintf("must be a whole number from 1 to %d", math.MaxInt32))
	}
	return value
}

func (c *config) flag(name string, absent bool) bool {
	value, ok := c.fields[name].(bool)
	if !ok && c.fields[name] != nil {
		c.refuse(name, "must be true or false")
	}
	return value || !ok && absent
}

func (c *config) refuse(name, problem string) {
	if c.err == nil {
		c.err = fmt.Errorf("%q %s", name, problem)
	}
}

// The values of Training.Pass.
const (
	Forward  = "forward"
	Backward = "backward"
	Both     = "both"
)

// Training is how a model is run.
type Training struct {
	Tokens   int     `json:"tokens"`   // on each rank in each step
	Sequence int     `json:"sequence"` // tokens that attend to each other
	Ranks    int     `json:"ranks"`    // that share the parameters
	TFLOPS   float64 `json:"tflops"`   // achieved by each rank
	Pass     string  `json:"pass"`
}

// LongestSequence returns how many of the tokens fit the model's context.
func (m *Model) LongestSequence(tokens int) int { return int(min(float64(tokens), m.positions)) }
