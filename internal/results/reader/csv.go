package reader

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

var columns []*sheet.Column

// column prefers a replay's result to the pattern file's own column of that name.
func column(names ...string) *sheet.Column {
	columns = append(columns, &sheet.Column{Names: names, Override: results.ReplayPrefix + names[0]})
	return columns[len(columns)-1]
}

func key(names ...string) *sheet.Column {
	c := column(names...)
	c.Key = true
	return c
}

// A file may have both bytes and size(B), and both time_us and the in-place time. The first wins.
var (
	bytesColumn, sizeColumn   = key("bytes", "size_bytes"), key("size(B)")
	timeColumn, inPlaceColumn = key("time_us", "time(µs)", "time(μs)"), column("in-place time(us)")

	routineColumn, typeColumn, opColumn = column("routine"), column("type", "dtype", "datatype"), column("redop", "op")
	rootColumn, placementColumn         = column("root"), column("placement")
	groupSizeColumn, groupNodesColumn   = column("group_size"), column("group_nodes")
	algoColumn, protoColumn             = column("ALGO"), column("PROTOCOL", "proto")
	countColumn, wrongColumn            = column("count(elements)"), column("wrong")
	algBWColumn, busBWColumn            = column("algbw_gb_s"), column("busbw_gb_s")
	idealColumn, efficiencyColumn       = column("ideal_gb_s"), column("efficiency_pct")
	timerColumn, statisticColumn        = column("timer"), column("statistic")
	timeMinColumn, timeMaxColumn        = column("time_min_us"), column("time_max_us")
	spreadColumn, unevenColumn          = column("spread_pct"), column("uneven")

	shapeColumn, notesColumn = column("shape"), column("notes")

	backendColumn, ranksColumn, nodesColumn = column("backend"), column("ranks"), column("nodes")
)

// readCSV starts a new run wherever the backend or the size of the job changes. A row's groups and
// pattern cells, what explains its ideal, and the notes that are not about its run, are not read.
func readCSV(r io.Reader) ([]results.Document, error) {
	table, err := sheet.Read(r, columns...)
	if err != nil {
		return nil, err
	}
	either := func(first, second *sheet.Column) *sheet.Column {
		if !table.Has(first) && table.Has(second) {
			return second
		}
		return first
	}
	size, time := either(bytesColumn, sizeColumn), either(timeColumn, inPlaceColumn)
	if err := table.Require(size, time); err != nil {
		return nil, err
	}
	var docs []results.Document
	names := spellings{standard(routine.Parse), standard(dtype.Parse), standard(dtype.ParseOp)}
	err = table.Each(func(row sheet.Row) {
		c := cells{row, names}
		backend, ranks, nodes := c.text(backendColumn), c.whole(ranksColumn), c.whole(nodesColumn)
		if n := len(docs); n == 0 || docs[n-1].Backend != backend || docs[n-1].Ranks != ranks || docs[n-1].Nodes != nodes {
			docs = append(docs, results.Document{
				Schema: results.Schema, Kind: "report", Backend: backend, Ranks: ranks, Nodes: nodes, Complete: true,
				Hosts: []results.Host{}, Devices: []results.Device{}, Warnings: []string{}, Skipped: []results.Skipped{},
			})
		}
		doc := &docs[len(docs)-1]
		doc.Results = append(doc.Results, c.measurement(size, time))
		readRunNotes(doc, c.text(notesColumn))
	})
	if table.HasComment(results.IncompleteComment) {
		for i := range docs {
			docs[i].Complete = false
		}
	}
	return docs, err
}

// readRunNotes reads what the latest row says about its run.
func readRunNotes(doc *results.Document, notes string) {
	for note := range strings.FieldsSeq(notes) {
		switch results.Note(note) {
		case results.RunIncomplete:
			doc.Complete = false
		case results.RunWrongData:
			doc.Error = results.WrongDataError + ", which no row counts"
		case results.RowsSkipped:
			doc.Results[len(doc.Results)-1].Notes = []results.Note{results.RowsSkipped}
		}
	}
}

// spellings give names their standard form, since a replay's CSV has them as its pattern file did.
type spellings struct{ routine, dtype, op func(string) string }

// standard parses each name once, which in a long file would be most of the work.
func standard[T fmt.Stringer](parse func(string) (T, error)) func(string) string {
	seen, spell := map[string]string{"": ""}, words.Spelling(parse)
	return func(name string) string {
		if _, known := seen[name]; !known {
			seen[name] = spell(name)
		}
		return seen[name]
	}
}

type cells struct {
	sheet.Row
	spellings
}

func (c cells) measurement(size, time *sheet.Column) results.Row {
	row := results.Row{
		Routine: c.routine(c.text(routineColumn)), DType: c.dtype(c.text(typeColumn)),
		Placement: c.placement(), GroupSize: c.whole(groupSizeColumn), GroupNodes: c.whole(groupNodesColumn),
		Algo: c.unless(algoColumn, "Default"), Proto: c.unless(protoColumn, "Default"),
		Bytes: required(c, size, c.Bytes), Time: required(c, time, c.Decimal),
		AlgBW: optional(c.Decimal(algBWColumn)), BusBW: optional(c.Decimal(busBWColumn)),
		Ideal: optional(c.Decimal(idealColumn)), Efficiency: optional(c.Decimal(efficiencyColumn)),
		Wrong: optional(c.Whole(wrongColumn)), Timer: c.text(timerColumn), Statistic: c.text(statisticColumn),
		Spread: optional(c.Decimal(spreadColumn)), Uneven: c.text(unevenColumn) == "true",
	}
	if op := c.unless(opColumn, "none"); op != nil {
		row.Op = results.Some(c.op(*op))
	}
	row.Count, _ = c.Count(countColumn)
	row.TimeMin, _ = c.Decimal(timeMinColumn)
	row.TimeMax, _ = c.Decimal(timeMaxColumn)
	if root, known := c.Whole(rootColumn); known {
		row.Root = results.Some(int(root))
	}
	row.Shape = c.shape()
	if time == inPlaceColumn {
		row.Placement = cmp.Or(row.Placement, results.InPlace)
	}
	return row
}

// shape ignores other text, since a pattern file's own column may have that name.
func (c cells) shape() (shape results.Shape) {
	for part := range strings.SplitSeq(c.text(shapeColumn), "x") {
		length, err := strconv.ParseInt(part, 10, 64)
		if err != nil {
			return nil
		}
		shape = append(shape, length)
	}
	return shape
}

func (c cells) text(column *sheet.Column) string {
	if text, known := c.Text(column); known {
		return strings.ToLower(text)
	}
	return ""
}

// unless returns a cell that does not hold the word for its absence.
func (c cells) unless(column *sheet.Column, absent string) *string {
	text, known := c.Text(column)
	return optional(text, known && !strings.EqualFold(text, absent))
}

func (c cells) whole(column *sheet.Column) int {
	value, _ := c.Whole(column)
	return int(value)
}

func required[T any](c cells, column *sheet.Column, read func(*sheet.Column) (T, bool)) T {
	value, known := read(column)
	if !known {
		c.Refuse(column, "is not a number; every row needs its size and its time")
	}
	return value
}

func optional[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return &value
}
