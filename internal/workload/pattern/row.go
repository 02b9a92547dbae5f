package pattern

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
	"gocomm/internal/words"
)

type rowReader struct {
	table    *sheet.Table
	defaults Defaults
	routines func(string) (routine.Routine, error)
	types    func(string) (dtype.Type, error)
	ops      func(string) (dtype.Op, error)

	// mismatches describe the first rows whose count and bytes disagree, and moreMismatches counts the rest.
	mismatches     []string
	moreMismatches int
}

func newRowReader(table *sheet.Table, defaults Defaults) *rowReader {
	parseOp := func(name string) (dtype.Op, error) {
		if strings.EqualFold(name, "none") {
			return defaults.Op, nil
		}
		return dtype.ParseOp(name)
	}
	return &rowReader{
		table: table, defaults: defaults, routines: cached(parseRoutine), types: cached(dtype.Parse), ops: cached(parseOp),
	}
}

// cached parses each name once: a long file repeats a few, and parsing them would be most of the work.
func cached[T any](parse func(string) (T, error)) func(string) (T, error) {
	seen := map[string]T{}
	return func(name string) (T, error) {
		if value, ok := seen[name]; ok {
			return value, nil
		}
		value, err := parse(name)
		if err == nil {
			seen[name] = value
		}
		return value, err
	}
}

func (r *rowReader) read(cells sheet.Row) Row {
	row := Row{Line: cells.Line, Cells: slices.Clone(cells.Cells)}
	var routineKnown, typeKnown bool
	row.Routine, routineKnown = named(cells, routineColumn, r.routines, r.defaults.Routine)
	row.Type, typeKnown = named(cells, typeColumn, r.types, r.defaults.Type)
	row.Assumed = r.table.Has(routineColumn) && !routineKnown || r.table.Has(typeColumn) && !typeKnown
	row.Op, _ = named(cells, opColumn, r.ops, r.defaults.Op)
	row.Ranks, row.Nodes = positive(cells, ranksColumn), positive(cells, nodesColumn)
	hasSplits := readSplits(&row, cells)
	if row.Ranks > 0 && row.Nodes > row.Ranks {
		cells.Refuse(nodesColumn, "is more than the row's "+words.Count(row.Ranks, "rank"))
	}
	if calls, known := cells.Whole(callsColumn); known {
		row.Calls = &calls
	}
	if hasSplits {
		return row
	}
	r.size(&row, cells, routineKnown, typeKnown)
	if typeKnown || !r.table.Has(typeColumn) && row.Type == r.defaults.Type {
		r.compareSizes(row, cells, routineKnown)
	}
	return row
}

func parseRoutine(name string) (routine.Routine, error) {
	r, err := routine.ParseUneven(name)
	if err != nil {
		if half := strings.TrimPrefix(words.Fold(name), "nccl"); half == "send" || half == "recv" {
			return routine.SendRecv, nil
		}
	}
	return r, err
}

// size chooses between the count and the bytes. The count is better where it determines the total,
// since TOTALBYTES is one rank's share in files made from the logs of NCCL 2.24 and later.
func (r *rowReader) size(row *Row, cells sheet.Row, routineKnown, typeKnown bool) {
	count, countKnown := cells.Count(countColumn)
	bytes, bytesKnown := cells.Bytes(bytesColumn)
	row.Bytes = bytes
	neverSplit := routineKnown && row.Routine.Blocks(2) == 1
	countGivesTotal := typeKnown && (row.Ranks > 0 || neverSplit)
	switch {
	case bytesKnown && (!countKnown || !countGivesTotal):
		if bytes%row.Type.Size() == 0 {
			return
		}
		if typeKnown {
			cells.Refuse(bytesColumn, fmt.Sprintf("is not a whole number of %s elements of %d bytes", row.Type, row.Type.Size()))
		}
		row.Type = dtype.Uint8
	case !countKnown:
		column := bytesColumn
		if r.table.Has(countColumn) {
			column = countColumn
		}
		cells.Refuse(column, "leaves the row without a size; give a count or the bytes")
	case !typeKnown && r.table.Has(typeColumn):
		cells.Refuse(typeColumn, "leaves the count without a size; give the type or the bytes")
	case count > sheet.MaxNumber/row.Type.Size()/row.Routine.Blocks(max(row.Ranks, 1)):
		cells.Refuse(countColumn, fmt.Sprintf("elements of %s come to more than 1024T", row.Type))
	default:
		row.HasCount, row.Count = true, count
	}
}

// compareSizes notes a row whose bytes are neither the count's total nor one rank's share. That is no
// error, since NCCL's log gives the sum of the bytes for calls that it ran as a group.
func (r *rowReader) compareSizes(row Row, cells sheet.Row, routineKnown bool) {
	const maxListed = 5
	count, countKnown := cells.Count(countColumn)
	bytes, bytesKnown := cells.Bytes(bytesColumn)
	share := count * row.Type.Size()
	if !countKnown || !bytesKnown || bytes == share {
		return
	}
	maySplit := !routineKnown || row.Routine.Blocks(2) > 1
	if maySplit && share > 0 && bytes > 0 && bytes%share == 0 && (row.Ranks == 0 || bytes/share == int64(row.Ranks)) {
		return
	}
	if len(r.mismatches) == maxListed {
		r.moreMismatches++
		return
	}
	used := "bytes"
	if row.HasCount {
		used = "count"
	}
	r.mismatches = append(r.mismatches, fmt.Sprintf("line %d: the count, %d of %s, is %d bytes, but the bytes column says %d; using the %s",
		row.Line, count, row.Type, share, bytes, used))
}

func (r *rowReader) warnings() []string {
	if r.moreMismatches == 0 {
		return r.mismatches
	}
	return append(r.mismatches, "the count and the bytes also disagree in "+words.Count(r.moreMismatches, "more row"))
}

func named[T any](cells sheet.Row, c *sheet.Column, parse func(string) (T, error), fallback T) (value T, known bool) {
	name, known := cells.Text(c)
	if !known {
		return fallback, false
	}
	value, err := parse(name)
	if err != nil {
		cells.Fail(c, err)
	}
	return value, true
}

// positive returns 0 for an unknown cell.
func positive(cells sheet.Row, c *sheet.Column) int {
	value, known := cells.Whole(c)
	if known && (value < 1 || value > math.MaxInt32) {
		cells.Refuse(c, fmt.Sprintf("is not between 1 and %d", math.MaxInt32))
		return 0
	}
	return int(value)
}
