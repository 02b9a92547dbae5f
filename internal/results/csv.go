package results

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// ReplayPrefix marks a result whose name a pattern file has used for a column of its own.
const ReplayPrefix = "replay_"

type csvFormat struct{}

type cell struct{ column, value string }

// cells begins with the columns of Fixstars AIBooster's NCCL benchmark, whose readers go by position.
func cells(doc *Document, r Row) []cell {
	inPlace := func(value *float64) string {
		if r.Placement != InPlace {
			return ""
		}
		return Cell(value)
	}
	results := []cell{
		{"in-place time(us)", inPlace(&r.Time)},
		{"in-place algbw(GB/s)", inPlace(r.AlgBW)},
		{"in-place busbw(GB/s)", inPlace(r.BusBW)},
		{"in-place ideal busbw(GB/s)", inPlace(r.Ideal)},
		{"in-place busbw efficiency(%)", inPlace(r.Efficiency)},
		{"routine", r.Routine},
		{"placement", r.Placement},
		{"ranks", Stated(doc.Ranks)},
		{"group_size", Stated(r.GroupSize)},
		{"nodes", Stated(doc.Nodes)},
		{"backend", doc.Backend},
		{"time_us", Cell(&r.Time)},
		{"busbw_gb_s", Cell(r.BusBW)},
		{"algbw_gb_s", Cell(r.AlgBW)},
		{"ideal_gb_s", Cell(r.Ideal)},
		{"efficiency_pct", Cell(r.Efficiency)},
		{"wrong", orElse(r.Wrong, "", plain)},
		{"root", orElse(r.Root, "", plain)},
		{"group_nodes", Stated(r.GroupNodes)},
		{"ALGO", orElse(r.Algo, "Default", plain)},
		{"PROTOCOL", orElse(r.Proto, "Default", plain)},
		{"timer", r.Timer},
		{"statistic", r.Statistic},
		{"time_min_us", Cell(r.overRanks(r.TimeMin))},
		{"time_max_us", Cell(r.overRanks(r.TimeMax))},
		{"spread_pct", Cell(r.Spread)},
		{"uneven", plain(r.Uneven)},
		{"notes", joinNotes(doc.csvNotes(r))},
		{"ideal_limit", r.IdealLimit},
		{"ideal_unknown", r.IdealUnknown},
		{"group_times_us", groupTimes(r.Groups)},
	}
	if doc.Method.Shape != nil {
		results = append(results, cell{"shape", r.Shape.String()})
	}
	if doc.Pattern != nil {
		return doc.Pattern.cells(r, results)
	}
	return append([]cell{
		{"size(B)", plain(r.Bytes)}, {"count(elements)", plain(r.Count)}, {"type", r.DType}, {"redop", orElse(r.Op, "none", plain)},
	}, results...)
}

// cells puts the file's columns first. Where one has a result's name, in any case, the result replaces
// it if it is a call's routine, algorithm or protocol, or an earlier result, and is otherwise renamed.
func (p *Pattern) cells(r Row, results []cell) []cell {
	source := cmp.Or(r.Pattern, &PatternRow{Cells: p.Columns})
	results = append(results, cell{"bytes", plain(r.Bytes)}, cell{"total_us", Cell(source.Total)})
	earlierResults := slices.Contains(p.Columns, results[0].column)
	var own []cell
	for i, name := range p.Columns {
		own = append(own, cell{name, source.Cells[i]})
		switch k := slices.IndexFunc(results, func(c cell) bool { return strings.EqualFold(c.column, name) }); {
		case k < 0:
		case earlierResults || results[k].column == "routine" || inForce(name) != nil:
			own[i] = results[k]
			results = slices.Delete(results, k, k+1)
		default:
			results[k].column = ReplayPrefix + results[k].column
		}
	}
	return append(own, results...)
}

func groupTimes(groups []Group) string {
	times := make([]string, len(groups))
	for i, g := range groups {
		times[i] = Cell(&g.Time)
	}
	return strings.Join(times, " ")
}

func (csvFormat) Head(doc *Document) []byte {
	return csvLine(cells(doc, Row{}), func(c cell) string { return c.column })
}

func (csvFormat) Row(doc *Document, row Row) []byte {
	return csvLine(cells(doc, row), func(c cell) string { return c.value })
}

// Tail says that a run is incomplete, if that was not known in time for any row to say it.
func (csvFormat) Tail(doc *Document) ([]byte, error) {
	if doc.Incomplete() && (!doc.CutShort || len(doc.Results) == 0) {
		return []byte(Comment(IncompleteComment)), nil
	}
	return nil, nil
}

func csvLine(cells []cell, part func(cell) string) []byte {
	record := make([]string, len(cells))
	for i, c := range cells {
		record[i] = part(c)
	}
	return csvText(record)
}

// buffers spare each row the 4 KiB that a csv.Writer would allocate.
var buffers = sync.Pool{New: func() any { return bufio.NewWriter(nil) }}

func csvText(records ...[]string) []byte {
	var text bytes.Buffer
	buffer, _ := buffers.Get().(*bufio.Writer)
	defer buffers.Put(buffer)
	buffer.Reset(&text)
	writer := csv.NewWriter(buffer)
	for _, record := range records {
		cells := make([]string, len(record))
		for i, value := range record {
			cells[i] = inert(value)
		}
		_ = writer.Write(cells) // a buffer takes every write
	}
	writer.Flush()
	return text.Bytes()
}

// Cell writes a figure in full, for CSV. An unknown one is empty.
func Cell(value *float64) string {
	return orElse(value, "", func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) })
}

// inert keeps a spreadsheet from running a user's text as a formula.
func inert(text string) string {
	number := len(text) > 1 && text[0] == '-' && strings.Trim(text[1:], "0123456789.") == ""
	if start := strings.TrimLeft(text, " "); !number && start != "" && strings.IndexByte("=+-@\t\r\n", start[0]) >= 0 {
		return "'" + text
	}
	return text
}
