package sheet

import "fmt"

// MaxRows is the most rows that a table may have, unless its reader raises Table.MaxRows.
const MaxRows = 1_000_000

type limits struct {
	rows  int
	lines int // ends a stream that has no rows to count, and leaves room for a sheet's blank rows
	cells int // bounds the memory of short rows under a wide header, since each is filled up to its width
	bytes int64
}

func limitsFor(rows int) limits {
	return limits{rows: rows, lines: 4 * rows, cells: 50 * rows, bytes: max(512<<20, 128*int64(rows))}
}

// tooManyRows holds the limit. errors.Is matches it with ErrTooManyRows for any limit.
type tooManyRows int

func (limit tooManyRows) Error() string {
	if limit == 1_000_000 {
		return "there are more than a million rows"
	}
	return fmt.Sprintf("there are more than %d rows", int(limit))
}

func (tooManyRows) Is(target error) bool { return target == ErrTooManyRows }
