package transformer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"gocomm/internal/input"
	"gocomm/internal/input/jsonfile"
)

// fields is a JSON object.
type fields = map[string]any

// config reads a text model's fields, and keeps the first error.
type config struct {
	*family
	modelType string
	fields    fields
	// override holds the fields that per_layer_config changes for the layer being built.
	override fields
	err      error
}

// nonFinite is how Python writes such numbers, which JSON lacks. Nemotron's configs have one.
var nonFinite = regexp.MustCompile(`([:,\[]\s*)(-?Infinity|NaN)\b`)

func readConfig(r io.Reader) (*config, error) {
	const maxBytes = 32 << 20
	decoded, err := input.Text(r)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) <= maxBytes && (bytes.Contains(text, []byte("Infinity")) || bytes.Contains(text, []byte("NaN"))) {
		text = nonFinite.ReplaceAll(text, []byte(`${1}"${2}"`))
	}
	file, err := jsonfile.Read(bytes.NewReader(text), maxBytes)
	if err != nil {
		return nil, err
	}
	var whole fields
	if err := file.Decode(&whole); err != nil {
		return nil, err
	}
	c := &config{fields: textModel(whole)}
	c.modelType = cmp.Or(modelType(c.fields), modelType(whole))
	c.family = families[strings.TrimSuffix(c.modelType, "_text")]
	switch {
	case c.modelType == "":
		return nil, errors.New(`this is not a Hugging Face config: it has no "model_type"`)
	case c.family == nil:
		return nil, fmt.Errorf("model_type %.40q is not one of %s; gocomm does not guess its layers", c.modelType, strings.Join(modelTypes(), ", "))
	}
	for _, name := range c.foreignFields() {
		if isSet(c.fields[name]) {
			return nil, fmt.Errorf("%q describes a part that gocomm does not know in a %s model", name, c.modelType)
		}
	}
	for _, name := range c.stated {
		if _, found := c.fields[name]; !found {
			return nil, fmt.Errorf("%q is missing", name)
		}
	}
	return c, nil
}

// textModel returns the language model's part of a multimodal config, and any other config whole.
func textModel(whole fields) fields {
	for _, name := range []string{"text_config", "llm_config", "language_config"} {
		if text, ok := whole[name].(fields); ok {
			if tied := whole["tie_word_embeddings"]; tied != nil && text["tie_word_embeddings"] == nil {
				text["tie_word_embeddings"] = tied
			}
			return text
		}
	}
	return whole
}

func modelType(of fields) string {
	if name, ok := of["model_type"].(string); ok {
		return strings.ToLower(name)
	}
	if classes, _ := of["architectures"].([]any); len(classes) > 0 {
		class, _ := classes[0].(string)
		return typeOfClass(class)
	}
	return ""
}

func isSet(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) > 0
	case fields:
		return len(v) > 0
	default:
		return v != nil && v != false && v != 0.0 && v != ""
	}
}

// lookUp returns a field's value, which is nil for null, and the name that the config has for it.
func (c *config) lookUp(name string) (value any, spelling string) {
	spellings := c.renamed[name]
	if spellings == nil {
		spellings = []string{name}
	}
	for _, from := range []fields{c.override, c.fields} {
		for _, spelling := range spellings {
			if from[spelling] != nil {
				return from[spelling], spelling
			}
		}
	}
	for _, spelling := range spellings {
		_, isNull := c.fields[spelling]
		_, isFlag := c.defaults[spelling].(bool)
		if c.defaults[spelling] != nil && (!isNull || isFlag) {
			return c.defaults[spelling], spelling
		}
	}
	return nil, spellings[0]
}

func (c *config) required(name string) float64 {
	if value, spelling := c.lookUp(name); value == nil {
		c.fail("%q is missing", spelling)
	}
	return c.optional(name, 1)
}

func (c *config) optional(name string, absent float64) float64 { return c.whole(name, 1, absent) }

// count is for a field that may be 0, which it also is if absent.
func (c *config) count(name string) float64 { return c.whole(name, 0, 0) }

// whole returns 1 after an error, so that the caller can go on.
func (c *config) whole(name string, least, absent float64) float64 {
	value, spelling := c.lookUp(name)
	if value == nil {
		return absent
	}
	number, ok := value.(float64)
	if !ok || number < least || number > math.MaxInt32 || number != math.Trunc(number) {
		c.fail("%q must be a whole number from %g to %d", spelling, least, math.MaxInt32)
		return 1
	}
	return number
}

func (c *config) holds(when condition) bool {
	if when == always || when == never {
		return when == always
	}
	value, spelling := c.lookUp(string(when))
	flag, ok := value.(bool)
	if !ok && value != nil {
		c.fail("%q must be true or false", spelling)
	}
	return flag
}

// list returns nil for a field that is absent. A string is a list of its letters.
func (c *config) list(name string) (items []string, spelling string) {
	value, spelling := c.lookUp(name)
	switch v := value.(type) {
	case nil:
	case string:
		items = strings.Split(v, "")
	case []any:
		items = make([]string, len(v))
		for i, item := range v {
			items[i] = fmt.Sprint(item)
		}
	default:
		c.fail("%q must be a list", spelling)
	}
	return items, spelling
}

func (c *config) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}
