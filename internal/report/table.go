package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
	"gocomm/internal/words"
)

// WriteTable writes each document, under its title if there are several.
func (r Report) WriteTable(w io.Writer) error {
	var text strings.Builder
	for i, saved := range r {
		if i > 0 {
			text.WriteString("\n")
		}
		if len(r) > 1 {
			comment(&text, "%s", saved.Title())
		}
		if len(r) > 1 && saved.Source != nil && len(saved.Hosts) > 0 {
			comment(&text, "on %s", words.List(saved.HostNames()))
		}
		if saved.HasPairs() {
			text.WriteString(diagnosis(saved.Check))
		} else if err := writeRun(&text, withNames(saved.Document)); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, words.PrintableLines(text.String()))
	return err
}

func comment(text *strings.Builder, format string, args ...any) {
	text.WriteString(results.Comment(words.Printable(fmt.Sprintf(format, args...), math.MaxInt)))
}

func writeRun(text *strings.Builder, doc results.Document) error {
	for i := 0; doc.Pattern != nil && i < len(doc.Results); i++ {
		doc.Pattern.MakeRoom(doc.Results[i].Pattern.Cells)
	}
	table, err := results.Render(results.Table, &doc)
	if err != nil {
		return err
	}
	text.Write(table)
	if doc.Error != "" {
		comment(text, "error: %s", doc.Error)
	}
	for _, skipped := range doc.Skipped {
		comment(text, "%s", skipped)
	}
	if doc.Source != nil && doc.Source.AvgBusBW != nil {
		comment(text, "the log's average busbw: %.6g GB/s", *doc.Source.AvgBusBW)
	}
	for _, s := range series.Of(series.AcrossAlgorithms(doc)) {
		for _, feature := range s.Features() {
			comment(text, "%s: %s", s.Call, feature.Text)
		}
	}
	return nil
}

func diagnosis(d *results.Check) string {
	text := new(strings.Builder)
	if d.Verdict != "" {
		fmt.Fprintf(text, "verdict: %s\n", d.Verdict)
	}
	for _, c := range d.Causes {
		fmt.Fprintf(text, "cause: %s\n", c.Title(len(d.Hosts)))
	}
	for _, s := range d.Suspects {
		fmt.Fprintf(text, "suspect %s: %s\n", s.Host, s.Reason)
	}
	for _, f := range d.Findings {
		fmt.Fprintf(text, "%s: %s\n", f.Severity, f.Message)
		if f.NextStep != "" {
			fmt.Fprintf(text, "  next: %s\n", f.NextStep)
		}
	}
	var table string
	if len(d.Pairs) > 0 {
		line, slowest := d.PairSummary()
		fmt.Fprintf(text, "%s; the slowest:\n", line)
		table = results.Aligned(slowest)
	}
	return words.Wrap(text.String(), words.Width) + table
}
