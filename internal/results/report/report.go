// Package report is the command that shows saved results again, in any format.
package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/results/writer"
)

// Report is the documents of some files: one or more.
type Report []results.Saved

// Write writes the report in one format.
func (r Report) Write(w io.Writer, format results.Format) error {
	var text []byte
	var err error
	switch {
	case format == writer.HTML:
		return html.Write(w, r, "")
	case format == results.JSON:
		return r.writeJSON(w)
	case format == results.CSV && slices.ContainsFunc(r, results.Saved.HasPairs):
		return r.writePairs(w)
	case format == results.CSV:
		text = r.csv()
	default:
		text, err = r.table()
	}
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

// writeJSON has a document on each line. One that gocomm wrote keeps every field, and gains its file's name.
func (r Report) writeJSON(w io.Writer) error {
	for _, saved := range r {
		if err := writeJSON(w, saved); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON(w io.Writer, saved results.Saved) error {
	if saved.JSON == nil && saved.Check != nil {
		c := *saved.Check
		c.File, c.Nodes = saved.File, len(c.Hosts)
		return c.WriteJSON(w)
	}
	text, err := asJSON(saved)
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

func asJSON(saved results.Saved) ([]byte, error) {
	switch {
	case saved.JSON != nil:
		var text bytes.Buffer
		if err := json.Compact(&text, saved.JSON); err != nil {
			return nil, err
		}
		var own struct{ File json.RawMessage }
		if err := json.Unmarshal(text.Bytes(), &own); err == nil && own.File == nil && saved.File != "" {
			name, _ := json.Marshal(saved.File) // any string has a JSON form
			return fmt.Appendf(text.Bytes()[:text.Len()-1], `,"file":%s}`+"\n", name), nil
		}
		return append(text.Bytes(), '\n'), nil
	default:
		return results.Convert(&saved.Document, saved.File)
	}
}

// csv has one header, so replays of different files lose those files' own columns.
func (r Report) csv() []byte {
	docs := make([]results.Document, len(r))
	for i, saved := range r {
		docs[i] = withNames(saved.Document)
	}
	if slices.ContainsFunc(docs, func(doc results.Document) bool {
		return !bytes.Equal(results.CSV.Head(&doc), results.CSV.Head(&docs[0]))
	}) {
		for i := range docs {
			docs[i].Pattern, docs[i].Method.Shape = nil, results.Shape{}
		}
	}
	parts := [][]byte{results.CSV.Head(&docs[0])}
	for _, doc := range docs {
		parts = append(parts, results.Rows(results.CSV, &doc)...)
	}
	return bytes.Join(parts, nil)
}

func (r Report) writePairs(w io.Writer) error {
	checks := make([]results.Check, len(r))
	for i, saved := range r {
		if saved.Check == nil {
			return fault.Usage.Errorf("one CSV cannot hold both rows and pairs; report them apart, or as JSON")
		}
		checks[i] = diagnose.ForCSV(*saved.Check, len(r) > 1)
	}
	return results.WriteCheckCSV(w, checks...)
}

// withNames lists, in a run's method, what its rows have: the table and CSV take their columns from there.
func withNames(doc results.Document) results.Document {
	m := &doc.Method
	m.Routines, m.DTypes, m.Algos, m.Protos = nil, nil, nil, nil
	add := func(names *[]string, name string) {
		const most = 64 // which keeps the search short, whatever the file
		if name != "" && len(*names) < most && !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	var root *int
	for _, row := range doc.Results {
		call := row.Call()
		add(&m.Routines, call.Routine)
		add(&m.DTypes, call.DType)
		add(&m.Algos, call.Algo)
		add(&m.Protos, call.Proto)
		if m.Shape == nil {
			m.Shape = row.Shape
		}
		root = cmp.Or(root, row.Root)
		m.RootVaries = m.RootVaries || row.Root != nil && *row.Root != *root
		m.ShapeVaries = m.ShapeVaries || !slices.Equal(row.Shape, doc.Results[0].Shape)
	}
	return doc
}
