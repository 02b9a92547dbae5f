package results

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Format renders a document in three parts, so that rows can be printed as they are measured.
type Format interface {
	Head(doc *Document) []byte
	Row(doc *Document, row Row) []byte
	Tail(doc *Document) ([]byte, error)
}

// The formats.
var (
	Table Format = tableFormat{}
	CSV   Format = csvFormat{}
	JSON  Format = jsonFormat{}
)

// Render returns a whole document.
func Render(format Format, doc *Document) ([]byte, error) {
	doc = doc.whole()
	text := format.Head(doc)
	for _, row := range doc.Results {
		text = append(text, format.Row(doc, row)...)
	}
	tail, err := format.Tail(doc)
	return append(text, tail...), err
}

// jsonFormat is valid only whole, so all of it is the tail.
type jsonFormat struct{}

func (jsonFormat) Head(*Document) []byte     { return nil }
func (jsonFormat) Row(*Document, Row) []byte { return nil }

func (jsonFormat) Tail(doc *Document) ([]byte, error) { return encode(doc) }

func encode(doc any) ([]byte, error) {
	var text bytes.Buffer
	if err := json.NewEncoder(&text).Encode(doc); err != nil {
		return nil, fmt.Errorf("encoding the results: %w", err)
	}
	return text.Bytes(), nil
}

// orElse formats what a field points to, or gives absent.
func orElse[T any](field *T, absent string, format func(T) string) string {
	if field == nil {
		return absent
	}
	return format(*field)
}

func plain[T any](value T) string { return fmt.Sprint(value) }
