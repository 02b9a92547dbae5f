// Package report is the commands that read saved results: report shows them in any format, and compare
// holds one to another.
package report

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/html"
)

// Report is the documents of some files: one or more.
type Report []results.Saved

// KindName is the title of its page.
func (Report) KindName() string { return "report" }

// Page draws all the documents.
func (r Report) Page() html.Page { return html.Page{Kind: r.KindName(), Documents: r} }

// WriteJSON writes a document on each line.
func (r Report) WriteJSON(w io.Writer) error {
	for _, saved := range r {
		if err := saved.WriteJSON(w); err != nil {
			return err
		}
	}
	return nil
}

// WriteCSV writes one header, so replays of different pattern files lose those files' own columns.
func (r Report) WriteCSV(w io.Writer) error {
	if slices.ContainsFunc(r, results.Saved.HasPairs) {
		return r.writePairs(w)
	}
	docs := make([]results.Document, len(r))
	for i, saved := range r {
		docs[i] = withNames(saved.Document)
	}
	first := results.CSV.Head(&docs[0])
	if slices.ContainsFunc(docs, func(doc results.Document) bool { return !bytes.Equal(results.CSV.Head(&doc), first) }) {
		for i := range docs {
			docs[i].Pattern, docs[i].Method.Shape = nil, results.Shape{}
		}
	}
	if _, err := w.Write(results.CSV.Head(&docs[0])); err != nil {
		return err
	}
	for _, doc := range docs {
		if err := results.WriteRows(w, results.CSV, &doc); err != nil {
			return err
		}
	}
	return nil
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
		const maxNames = 64 // which keeps the search short, whatever the file
		if name != "" && len(*names) < maxNames && !slices.Contains(*names, name) {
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
