package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gocomm/internal/words"
)

const (
	maxCostliest = 5
	// A table cuts longer headings and cells. CSV and JSON keep them whole.
	maxHeadingLength, maxCellLength, maxNameLength = 12, 32, 40
)

// Pattern is the file that a run replayed.
type Pattern struct {
	File    string   `json:"file"`
	Columns []string `json:"columns"`
	// Total is the time of all calls. It leaves out Uncounted rows: those skipped, wrong, or without calls.
	Total     *float64 `json:"total_us"`
	Uncounted int      `json:"uncounted_rows"`
	Costliest []Cost   `json:"costliest"`

	widths []int
}

// PatternRow is the row of the file that a result replays.
type PatternRow struct {
	Line  int      `json:"line"`
	Cells []string `json:"cells"`
	Calls *int64   `json:"calls"`
	Total *float64 `json:"total_us"`
}

// Cost is one row's part of a job's communication time.
type Cost struct {
	Line    int     `json:"line"`
	Routine string  `json:"routine"`
	Bytes   int64   `json:"bytes"`
	Calls   int64   `json:"calls"`
	Total   float64 `json:"total_us"`
	Share   float64 `json:"share_pct"`
}

// NewPattern describes a file before any row is measured.
func NewPattern(file string, columns []string) *Pattern {
	return &Pattern{File: file, Columns: columns, Costliest: []Cost{}}
}

// tuningCell returns the cell of an ALGO or PROTOCOL column, which shows what the run used. It is nil for any other.
func tuningCell(column string) func(Row) string {
	switch strings.ToUpper(column) {
	case "ALGO":
		return func(r Row) string { return orElse(r.Algo, "Default", plain) }
	case "PROTOCOL":
		return func(r Row) string { return orElse(r.Proto, "Default", plain) }
	}
	return nil
}

// MakeRoom widens the table's columns for a row that is to come.
func (p *Pattern) MakeRoom(cells []string) {
	if p.widths == nil {
		p.widths = make([]int, len(p.Columns))
	}
	for i, cell := range cells {
		p.widths[i] = max(p.widths[i], min(utf8.RuneCountInString(cell), maxCellLength))
	}
}

// AddUp totals the results, given the number of rows in the file. A row that ran in several variants counts at its fastest.
func (p *Pattern) AddUp(results []Row, rows int) {
	var costs []Cost
	for _, r := range results {
		switch last := len(costs) - 1; {
		case r.Pattern.Total == nil || r.IsWrong():
		case last >= 0 && costs[last].Line == r.Pattern.Line:
			costs[last].Total = min(costs[last].Total, *r.Pattern.Total)
		default:
			costs = append(costs, Cost{Line: r.Pattern.Line, Routine: r.Routine, Bytes: r.Bytes, Calls: *r.Pattern.Calls, Total: *r.Pattern.Total})
		}
	}
	p.Uncounted = rows - len(costs)
	if len(costs) == 0 {
		return
	}
	p.Total = new(float64)
	for _, c := range costs {
		*p.Total += c.Total
	}
	slices.SortStableFunc(costs, func(a, b Cost) int { return cmp.Compare(b.Total, a.Total) })
	for _, c := range costs[:min(len(costs), maxCostliest)] {
		if c.Total > 0 {
			c.Share = 100 * c.Total / *p.Total
			p.Costliest = append(p.Costliest, c)
		}
	}
}

// summary gives the total and the costliest rows as lines of text, or nothing if there is no total.
func (p *Pattern) summary() []string {
	if p == nil || p.Total == nil {
		return nil
	}
	total := Duration(*p.Total)
	if p.Uncounted > 0 {
		total = "at least " + total
	}
	lines := []string{"total communication time: " + total + " (calls times the time of each, with no overlap)"}
	if p.Uncounted > 0 {
		lines = append(lines, "  not counted: "+words.Count(p.Uncounted, "row")+", skipped, wrong or with unknown calls")
	}
	for _, c := range p.Costliest {
		lines = append(lines, fmt.Sprintf("  %5.1f%%  %10s  line %d: %s of %s, %s",
			c.Share, Duration(c.Total), c.Line, c.Routine, words.Bytes(c.Bytes), words.Count(int(c.Calls), "call")))
	}
	return lines
}
