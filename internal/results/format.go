package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// Kind begins every JSON document.
type Kind struct {
	Schema int    `json:"schema"`
	Kind   string `json:"kind"`
}

// NewKind returns the beginning of a document in today's schema.
func NewKind(kind string) Kind { return Kind{Schema, kind} }

// KindName gives a document that embeds a Kind its title.
func (k Kind) KindName() string { return k.Kind }

// Format renders a run in three parts, so that rows can be printed as they are measured.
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

// Render returns a whole run.
func Render(format Format, doc *Document) ([]byte, error) {
	text := bytes.NewBuffer(format.Head(doc.finished()))
	if err := WriteRows(text, format, doc); err != nil {
		return nil, err
	}
	tail, err := format.Tail(doc.finished())
	return append(text.Bytes(), tail...), err
}

// WriteRows writes the rows of a whole run.
func WriteRows(w io.Writer, format Format, doc *Document) error {
	doc = doc.finished()
	text := func(row Row) []byte { return format.Row(doc, row) }
	switch format { // these work out their columns only once
	case Table:
		text = tableRows(doc)
	case CSV:
		text = csvRows(doc)
	}
	for _, row := range doc.Results {
		if _, err := w.Write(text(row)); err != nil {
			return err
		}
	}
	return nil
}

// jsonFormat is valid only whole, so all of it is the tail.
type jsonFormat struct{}

func (jsonFormat) Head(*Document) []byte     { return nil }
func (jsonFormat) Row(*Document, Row) []byte { return nil }

func (jsonFormat) Tail(doc *Document) ([]byte, error) {
	var text bytes.Buffer
	err := WriteJSON(&text, doc)
	return text.Bytes(), err
}

// WriteJSON writes any document as one line.
func WriteJSON(w io.Writer, doc any) error { return json.NewEncoder(w).Encode(doc) }

// orElse formats what a field points to, or gives absent.
func orElse[T any](field *T, absent string, format func(T) string) string {
	if field == nil {
		return absent
	}
	return format(*field)
}

func plain[T any](value T) string { return fmt.Sprint(value) }
