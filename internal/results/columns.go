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
	notAvailable = "n/a"
	tableWidth   = words.Width
	timeWidth    = 9
	rateWidth    = 7
	shapeWidth   = 14
)

// dropOrder says when a column is dropped from a table that is too wide. The lowest goes first.
type dropOrder int

const (
	neverDrop dropOrder = iota
	dropSpread
	dropAlgBW
	dropIdeal
	// Only a replay has the rest.
	dropSameInEveryRow // the algorithm or protocol, where none was chosen
	dropEstimate
	dropRepeated // a result that the file has too, unless the row is marked
	dropUnread
	dropCount
	dropNodes
	dropCalls
	dropRanks
	dropType
)

// patternDropOrder has the columns that gocomm reads from a pattern file.
var patternDropOrder = map[string]dropOrder{
	"routine": neverDrop, "totalbytes": neverDrop, "size(b)": neverDrop, "datatype": dropType, "type": dropType, "dtype": dropType,
	"redop": dropRanks, "op": dropRanks, "nranks": dropRanks, "calls": dropCalls, "nnodes": dropNodes,
	"num_samples": dropCount, "count(elements)": dropCount, "time_for_each_nccl_comm_call_microsec": dropEstimate,
}

// column is one column of a run's table or CSV. A negative width aligns it to the left. Rows are
// printed as they are measured, so the widths depend only on what was asked for.
type column struct {
	heading, unit string
	width         int
	cell          func(r Row) string
	drop          dropOrder
	// inFile is its name in the pattern file, if it comes from there.
	inFile string
}

func (c column) with(n dropOrder) column {
	c.drop = n
	return c
}

// columns returns the columns that fit in a table, and the names of the pattern file's columns that do not.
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
		size.drop = dropRepeated
	}
	return dropToFit(append(all, size,
		numberColumn("time", "(us)", timeWidth, func(r Row) *float64 { return &r.Time }),
		percentColumn("spread", func(r Row) *float64 { return r.Spread }).with(dropSpread),
		numberColumn("algbw", "(GB/s)", rateWidth, func(r Row) *float64 { return r.AlgBW }).with(dropAlgBW),
		numberColumn("busbw", "(GB/s)", rateWidth, func(r Row) *float64 { return r.BusBW }),
		numberColumn("ideal", "(GB/s)", rateWidth-1, func(r Row) *float64 { return r.Ideal }).with(dropIdeal),
		percentColumn("eff", func(r Row) *float64 { return r.Efficiency }),
		textColumn("wrong", 5, func(r Row) string { return orElse(r.Wrong, notAvailable, plain) }),
	))
}

// dropToFit drops the columns that are least missed, from the right, until the rest fit.
func dropToFit(all []column) (shown []column, leftOut []string) {
	room := func(c column) int { return max(c.width, -c.width) + 1 }
	width := -1
	for _, c := range all {
		width += room(c)
	}
	for n := neverDrop + 1; n <= dropType && width > tableWidth; n++ {
		for i := len(all) - 1; i >= 0 && width > tableWidth; i-- {
			if all[i].drop == n {
				width, all[i].cell = width-room(all[i]), nil
			}
		}
	}
	for _, c := range all {
		if c.cell == nil && c.inFile != "" {
			leftOut = append(leftOut, words.Printable(c.inFile, maxNameLength))
		}
	}
	return slices.DeleteFunc(all, func(c column) bool { return c.cell == nil }), leftOut
}

func sweepColumns(m Method) []column {
	all := []column{
		nameColumn("# routine", m.Routines, func(r Row) string { return r.Routine }),
		nameColumn("dtype", m.DTypes, func(r Row) string { return r.DType }),
		textColumn("op", -4, func(r Row) string { return orElse(r.Op, "-", plain) }),
	}
	if m.GroupShapes != nil {
		all = append(all, ranksColumn, hostsColumn)
	}
	return all
}

var (
	ranksColumn = textColumn("ranks", 5, func(r Row) string { return plain(r.GroupSize) })
	hostsColumn = textColumn("hosts", 5, func(r Row) string { return plain(r.GroupNodes) })
)

// columns are the file's own, and then where each row ran.
func (p *Pattern) columns(m Method) []column {
	all := []column{textColumn("# line", -6, func(r Row) string { return plain(r.Pattern.Line) })}
	for i, name := range p.Columns {
		c := p.column(i, m)
		c.inFile = name
		all = append(all, c)
	}
	return append(all, ranksColumn.with(dropRepeated), hostsColumn.with(dropRepeated))
}

func (p *Pattern) column(i int, m Method) column {
	name := p.Columns[i]
	if cell := tuningCell(name); cell != nil {
		chosen := m.Protos
		if strings.EqualFold(name, "algo") {
			chosen = m.Algos
		}
		c := nameColumn(name, slices.Concat(chosen, []string{"Default"}), nil)
		c.cell = func(r Row) string { return words.Printable(cell(r), -c.width) }
		if chosen == nil {
			c.drop = dropSameInEveryRow
		}
		return c
	}
	width := max(min(utf8.RuneCountInString(name), maxHeadingLength), 1)
	if p.widths != nil {
		width = max(width, p.widths[i])
	}
	n, read := patternDropOrder[strings.ToLower(name)]
	if !read {
		n = dropUnread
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

// eachOf returns one value for each column, such as its heading or a row's cell.
func eachOf[T any](columns []column, value func(column) T) []T {
	all := make([]T, len(columns))
	for i, c := range columns {
		all[i] = value(c)
	}
	return all
}

func widthsOf(columns []column) []int { return eachOf(columns, func(c column) int { return c.width }) }

func headingsOf(columns []column) []string {
	return eachOf(columns, func(c column) string { return c.heading })
}

func cellsOf(columns []column, r Row) []string {
	return eachOf(columns, func(c column) string { return c.cell(r) })
}
