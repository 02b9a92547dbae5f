package results

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gocomm/internal/words"
)

const (
	notAvailable = "n/a"
	tableWidth   = words.Width
	timeWidth    = 9
	rateWidth    = 7
	shapeWidth   = 14
)

// need says how long a column stays in a table that is too wide. The lowest goes first.
type need int

const (
	always need = iota
	needSpread
	needAlgBW
	needIdeal
	// The rest are a replay's.
	needSameInEveryRow // the algorithm or protocol, where none was chosen
	needEstimate
	needRepeated // a result that the file has too, unless the row is marked
	needUnread
	needCount
	needNodes
	needCalls
	needRanks
	needType
)

// fileNeeds are those of the columns that a pattern file is read for.
var fileNeeds = map[string]need{
	"routine": always, "totalbytes": always, "size(b)": always, "datatype": needType, "type": needType, "dtype": needType,
	"redop": needRanks, "op": needRanks, "nranks": needRanks, "calls": needCalls, "nnodes": needNodes,
	"num_samples": needCount, "count(elements)": needCount, "time_for_each_nccl_comm_call_microsec": needEstimate,
}

// column is one of a table's. A negative width aligns it to the left. Widths depend on what was asked
// for, never on the rows so far.
type column struct {
	heading, unit string
	width         int
	cell          func(r Row) string
	need          need
	// inFile is the name of a pattern file's own.
	inFile string
}

func (c column) with(n need) column {
	c.need = n
	return c
}

// columns returns those that fit, and the names of a pattern file's that do not.
func columns(doc *Document) (shown []column, leftOut []string) {
	m := doc.Method
	all := sweepColumns(m)
	if doc.Pattern != nil {
		all = doc.Pattern.columns(m)
	}
	all = append(all, textColumn("place", -5, func(r Row) string { return r.Placement }))
	has := func(name string) bool {
		return slices.ContainsFunc(all, func(c column) bool { return strings.EqualFold(c.inFile, name) })
	}
	if m.Algos != nil && !has("algo") {
		all = append(all, nameColumn("algo", m.Algos, func(r Row) string { return orElse(r.Algo, "-", plain) }))
	}
	if m.Protos != nil && !has("protocol") {
		all = append(all, nameColumn("proto", m.Protos, func(r Row) string { return orElse(r.Proto, "-", plain) }))
	}
	if m.RootVaries {
		all = append(all, textColumn("root", 4, func(r Row) string { return orElse(r.Root, "-", plain) }))
	}
	if m.ShapeVaries {
		all = append(all, textColumn("shape", -shapeWidth, func(r Row) string { return cmp.Or(r.Shape.String(), "-") }))
	}
	size := column{heading: "size", unit: "(B)", width: 11, cell: func(r Row) string { return plain(r.Bytes) }}
	if has("TOTALBYTES") || has("size(B)") {
		size.need = needRepeated
	}
	return narrowed(append(all, size,
		numberColumn("time", "(us)", timeWidth, func(r Row) *float64 { return &r.Time }),
		percentColumn("spread", func(r Row) *float64 { return r.Spread }).with(needSpread),
		numberColumn("algbw", "(GB/s)", rateWidth, func(r Row) *float64 { return r.AlgBW }).with(needAlgBW),
		numberColumn("busbw", "(GB/s)", rateWidth, func(r Row) *float64 { return r.BusBW }),
		numberColumn("ideal", "(GB/s)", rateWidth-1, func(r Row) *float64 { return r.Ideal }).with(needIdeal),
		percentColumn("eff", func(r Row) *float64 { return r.Efficiency }),
		textColumn("wrong", 5, func(r Row) string { return orElse(r.Wrong, notAvailable, plain) }),
	))
}

// narrowed drops the columns that are least missed, from the right, until the rest fit.
func narrowed(all []column) (shown []column, leftOut []string) {
	room := func(c column) int { return max(c.width, -c.width) + 1 }
	width := -1
	for _, c := range all {
		width += room(c)
	}
	for n := always + 1; n <= needType && width > tableWidth; n++ {
		for i := len(all) - 1; i >= 0 && width > tableWidth; i-- {
			if all[i].need == n {
				width, all[i].cell = width-room(all[i]), nil
			}
		}
	}
	for _, c := range all {
		if c.cell == nil && c.inFile != "" {
			leftOut = append(leftOut, words.Printable(c.inFile, longestName))
		}
	}
	return slices.DeleteFunc(all, func(c column) bool { return c.cell == nil }), leftOut
}

func sweepColumns(m Method) []column {
	return []column{
		nameColumn("# routine", m.Routines, func(r Row) string { return r.Routine }),
		nameColumn("dtype", m.DTypes, func(r Row) string { return r.DType }),
		textColumn("op", -4, func(r Row) string { return orElse(r.Op, "-", plain) }),
	}
}

// columns are the file's own, and then where each row ran.
func (p *Pattern) columns(m Method) []column {
	all := []column{textColumn("# line", -6, func(r Row) string { return plain(r.Pattern.Line) })}
	for i, name := range p.Columns {
		c := p.column(i, m)
		c.inFile = name
		all = append(all, c)
	}
	return append(all,
		textColumn("ranks", 5, func(r Row) string { return plain(r.GroupSize) }).with(needRepeated),
		textColumn("hosts", 5, func(r Row) string { return plain(r.GroupNodes) }).with(needRepeated))
}

func (p *Pattern) column(i int, m Method) column {
	name := p.Columns[i]
	if cell := inForce(name); cell != nil {
		chosen := m.Protos
		if strings.EqualFold(name, "algo") {
			chosen = m.Algos
		}
		c := nameColumn(name, slices.Concat(chosen, []string{"Default"}), nil)
		if c.cell = func(r Row) string { return words.Printable(cell(r), -c.width) }; chosen == nil {
			c.need = needSameInEveryRow
		}
		return c
	}
	width := max(min(utf8.RuneCountInString(name), longestHeading), 1)
	if p.widths != nil {
		width = max(width, p.widths[i])
	}
	n, read := fileNeeds[strings.ToLower(name)]
	if !read {
		n = needUnread
	}
	return textColumn(words.Printable(name, width), -width, func(r Row) string {
		return words.Printable(cmp.Or(r.Pattern.Cells[i], "-"), width)
	}).with(n)
}

func textColumn(heading string, width int, cell func(Row) string) column {
	return column{heading: heading, width: width, cell: cell}
}

func nameColumn(heading string, names []string, cell func(Row) string) column {
	longest := slices.MaxFunc(append([]string{heading}, names...), func(a, b string) int { return len(a) - len(b) })
	return textColumn(heading, -len(longest), cell)
}

func numberColumn(heading, unit string, width int, value func(Row) *float64) column {
	return column{heading: heading, unit: unit, width: width, cell: func(r Row) string {
		return orElse(value(r), notAvailable, func(v float64) string { return roundedTo(v, width) })
	}}
}

func percentColumn(heading string, value func(Row) *float64) column {
	return column{heading: heading, width: 6, cell: func(r Row) string {
		return orElse(value(r), notAvailable, func(v float64) string {
			if v >= 999.95 {
				return fmt.Sprintf("%.0f%%", v)
			}
			return fmt.Sprintf("%.1f%%", v)
		})
	}}
}

func line(columns []column, text func(column) string) []byte {
	const usualLength = 128
	line := make([]byte, 0, usualLength)
	for _, c := range columns {
		cell := text(c)
		length := utf8.RuneCountInString(cell)
		line = append(line, strings.Repeat(" ", max(c.width-length, 0))...)
		line = append(line, cell...)
		line = append(line, strings.Repeat(" ", max(-c.width-length, 0)+1)...)
	}
	return append(bytes.TrimRight(line, " "), '\n')
}
