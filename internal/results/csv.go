package results

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
)

// ReplayPrefix marks a result whose name a pattern file has used for a column of its own.
const ReplayPrefix = "replay_"

type csvFormat struct{}

// csvColumns begins with the columns of Fixstars AIBooster's NCCL benchmark, whose readers go by position.
func csvColumns(doc *Document) []column {
	text := func(name string, cell func(Row) string) column { return column{heading: name, cell: cell} }
	number := func(name string, value func(Row) *float64) column {
		return text(name, func(r Row) string { return Cell(value(r)) })
	}
	inPlace := func(name string, c column) column {
		return text("in-place "+name, func(r Row) string {
			if r.Placement != InPlace {
				return ""
			}
			return c.cell(r)
		})
	}
	time := text("time_us", func(r Row) string { return Cell(&r.Time) })
	busBW := number("busbw_gb_s", func(r Row) *float64 { return r.BusBW })
	algBW := number("algbw_gb_s", func(r Row) *float64 { return r.AlgBW })
	ideal := number("ideal_gb_s", func(r Row) *float64 { return r.Ideal })
	efficiency := number("efficiency_pct", func(r Row) *float64 { return r.Efficiency })
	results := []column{
		inPlace("time(us)", time), inPlace("algbw(GB/s)", algBW), inPlace("busbw(GB/s)", busBW),
		inPlace("ideal busbw(GB/s)", ideal), inPlace("busbw efficiency(%)", efficiency),
		text("routine", func(r Row) string { return r.Routine }),
		text("placement", func(r Row) string { return r.Placement }),
		text("ranks", func(Row) string { return Stated(doc.Ranks) }),
		text("group_size", func(r Row) string { return Stated(r.GroupSize) }),
		text("nodes", func(Row) string { return Stated(doc.Nodes) }),
		text("backend", func(Row) string { return doc.Backend }),
		time, busBW, algBW, ideal, efficiency,
		text("wrong", func(r Row) string { return orElse(r.Wrong, "", plain) }),
		text("root", func(r Row) string { return orElse(r.Root, "", plain) }),
		text("group_nodes", func(r Row) string { return Stated(r.GroupNodes) }),
		text("ALGO", tuningCell("ALGO")),
		text("PROTOCOL", tuningCell("PROTOCOL")),
		text("timer", func(r Row) string { return r.Timer }),
		text("statistic", func(r Row) string { return r.Statistic }),
		number("time_min_us", func(r Row) *float64 { return r.rankTime(r.TimeMin) }),
		number("time_max_us", func(r Row) *float64 { return r.rankTime(r.TimeMax) }),
		number("spread_pct", func(r Row) *float64 { return r.Spread }),
		text("uneven", func(r Row) string { return strconv.FormatBool(r.Uneven) }),
		text("notes", func(r Row) string { return joinNotes(doc.csvNotes(r)) }),
		text("ideal_limit", func(r Row) string { return r.IdealLimit }),
		text("ideal_unknown", func(r Row) string { return r.IdealUnknown }),
		text("group_times_us", func(r Row) string { return groupTimes(r.Groups) }),
	}
	if doc.Method.Shape != nil {
		results = append(results, text("shape", func(r Row) string { return r.Shape.String() }))
	}
	size := func(r Row) string { return plain(r.Bytes) }
	if doc.Pattern != nil {
		return doc.Pattern.csvColumns(append(results, text("bytes", size), number("total_us", func(r Row) *float64 { return r.Pattern.Total })))
	}
	return append([]column{
		text("size(B)", size),
		text("count(elements)", func(r Row) string { return plain(r.Count) }),
		text("type", func(r Row) string { return r.DType }),
		text("redop", func(r Row) string { return orElse(r.Op, "none", same) }),
	}, results...)
}

// csvColumns puts the file's columns first. One of them may have the name of a result, in any letter
// case. The result replaces it if it is the routine, the algorithm or the protocol, or if the file is
// the output of an earlier run. Otherwise the result is renamed.
func (p *Pattern) csvColumns(results []column) []column {
	earlierResults := slices.Contains(p.Columns, results[0].heading)
	var own []column
	for i, name := range p.Columns {
		own = append(own, column{heading: name, cell: func(r Row) string { return r.Pattern.Cells[i] }})
		switch k := slices.IndexFunc(results, func(c column) bool { return strings.EqualFold(c.heading, name) }); {
		case k < 0:
		case earlierResults || results[k].heading == "routine" || tuningCell(name) != nil:
			own[i] = results[k]
			results = slices.Delete(results, k, k+1)
		default:
			results[k].heading = ReplayPrefix + results[k].heading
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

func (csvFormat) Head(doc *Document) []byte { return csvLines()(headingsOf(csvColumns(doc))) }

func (csvFormat) Row(doc *Document, row Row) []byte { return csvRows(doc)(row) }

func csvRows(doc *Document) func(Row) []byte {
	all, line := csvColumns(doc), csvLines()
	return func(r Row) []byte { return line(cellsOf(all, r)) }
}

// Tail says that a run is incomplete, if that was not known in time for any row to say it.
func (csvFormat) Tail(doc *Document) ([]byte, error) {
	if doc.Incomplete() && (!doc.CutShort || len(doc.Results) == 0) {
		return []byte(Comment(IncompleteComment)), nil
	}
	return nil, nil
}

// csvLines returns a function that turns a record into a line. The line is valid until the next call.
func csvLines() func(record []string) []byte {
	var text bytes.Buffer
	var cells []string
	writer := csv.NewWriter(&text)
	return func(record []string) []byte {
		text.Reset()
		cells = cells[:0]
		for _, cell := range record {
			cells = append(cells, escapeFormula(cell))
		}
		_ = writer.Write(cells) // a buffer takes every write
		writer.Flush()
		return text.Bytes()
	}
}

// WriteCSV writes records, so that a spreadsheet runs none of their text as a formula.
func WriteCSV(w io.Writer, records [][]string) error {
	line := csvLines()
	for _, record := range records {
		if _, err := w.Write(line(record)); err != nil {
			return err
		}
	}
	return nil
}

// Cell writes a number in full, for CSV. An unknown one is empty.
func Cell(value *float64) string {
	return orElse(value, "", func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) })
}

// escapeFormula keeps a spreadsheet from running a user's text as a formula.
func escapeFormula(text string) string {
	number := len(text) > 1 && text[0] == '-' && strings.Trim(text[1:], "0123456789.") == ""
	if start := strings.TrimLeft(text, " "); !number && start != "" && strings.IndexByte("=+-@\t\r\n", start[0]) >= 0 {
		return "'" + text
	}
	return text
}
