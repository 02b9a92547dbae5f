package gate

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/words"
)

// WriteTable writes what differed, each curve's changes, and the summary.
func (c Comparison) WriteTable(w io.Writer) error {
	_, err := io.WriteString(w, c.table())
	return err
}

// Page shows the verdict above the table.
func (c Comparison) Page() html.Page {
	return html.Page{Kind: c.KindName(), Verdict: c.Verdict, Summary: c.Summary, Text: c.table()}
}

func (c Comparison) table() string {
	var text strings.Builder
	if len(c.Differences) > 0 {
		text.WriteString("what differed:\n")
		for _, d := range c.Differences {
			text.WriteString(words.Wrap(fmt.Sprintf("  %s: %s -> %s\n", d.What, d.Old, d.New), words.Width))
		}
		text.WriteString("\n")
	}
	for rest := c.Changes; len(rest) > 0; {
		heading := rest[0].heading()
		rows := [][]string{{"size (B)", "old (us)", "new (us)", "change", "spread", "old busbw", "new busbw", ""}}
		for ; len(rest) > 0 && rest[0].heading() == heading; rest = rest[1:] {
			rows = append(rows, rest[0].cells())
		}
		fmt.Fprintf(&text, "%s\n%s\n", words.Wrap(heading, words.Width), results.Aligned(rows))
	}
	text.WriteString(c.partsTable())
	return words.PrintableLines(text.String() + words.Wrap(c.Summary, words.Width) + "\n")
}

func (c Comparison) partsTable() string {
	const maxListed = 50
	if len(c.Parts) == 0 {
		return ""
	}
	rows := [][]string{{"part", "old busbw", "new busbw", "change of time", ""}}
	for _, p := range c.Parts[:min(len(c.Parts), maxListed)] {
		rows = append(rows, []string{p.Name, results.Rounded(p.OldBusBW), results.Rounded(p.NewBusBW), percentOrNA("%+.1f", p.Percent), mark(p.Verdict)})
	}
	text := results.Aligned(rows)
	if len(c.Parts) > maxListed {
		text += fmt.Sprintf("%d more are in the CSV and JSON\n", len(c.Parts)-maxListed)
	}
	return text + "\n"
}

func (c Change) heading() string {
	if c.Run == "" {
		return c.call.String()
	}
	return c.Run + ": " + c.call.String()
}

func percentOrNA(format string, value *float64) string {
	if value == nil {
		return "n/a"
	}
	return fmt.Sprintf(format+"%%", *value)
}

func mark(verdict string) string {
	if verdict == unchanged || verdict == notComparable {
		return ""
	}
	return verdict
}

func (c Change) cells() []string {
	return []string{
		strconv.FormatInt(c.Bytes, 10), results.Rounded(c.OldTime), results.Rounded(c.NewTime),
		percentOrNA("%+.1f", c.Percent), percentOrNA("%.1f", c.Spread),
		results.OrNA(c.OldBusBW), results.OrNA(c.NewBusBW), mark(c.Verdict),
	}
}

func (c Comparison) partRecords() [][]string {
	records := [][]string{{"name", "old_busbw_gb_s", "new_busbw_gb_s", "change_pct", "verdict"}}
	for _, p := range c.Parts {
		records = append(records, []string{p.Name, results.Cell(&p.OldBusBW), results.Cell(&p.NewBusBW), results.Cell(p.Percent), p.Verdict})
	}
	return records
}

// WriteCSV writes the changes or, for two checks, the parts.
func (c Comparison) WriteCSV(w io.Writer) error {
	if c.Parts != nil {
		return results.WriteCSV(w, c.partRecords())
	}
	records := [][]string{{
		"routine", "dtype", "op", "root", "placement", "group_size", "group_nodes", "algo", "proto", "shape", "bytes",
		"old_time_us", "new_time_us", "old_busbw_gb_s", "new_busbw_gb_s", "change_pct", "spread_pct", "verdict", "run",
	}}
	for _, r := range c.Changes {
		k := r.call
		records = append(records, []string{
			k.Routine, k.DType, k.Op, k.Root, k.Placement, results.Stated(k.GroupSize), results.Stated(k.GroupNodes), k.Algo, k.Proto, k.Shape,
			strconv.FormatInt(r.Bytes, 10), results.Cell(&r.OldTime), results.Cell(&r.NewTime), results.Cell(r.OldBusBW), results.Cell(r.NewBusBW),
			results.Cell(r.Percent), results.Cell(r.Spread), r.Verdict, r.Run,
		})
	}
	return results.WriteCSV(w, records)
}
