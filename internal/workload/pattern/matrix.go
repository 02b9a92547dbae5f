package pattern

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gocomm/internal/coll/matrix"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
	"gocomm/internal/words"
)

// ReadMatrix reads a square CSV of the bytes from each rank to each. Its errors are like Read's.
func ReadMatrix(r io.Reader) (matrix.Matrix, error) {
	rows, err := sheet.ReadByteMatrix(r, matrix.MaxRanks)
	if err != nil {
		return matrix.Matrix{}, err
	}
	m := matrix.Matrix{Rows: rows}
	if m.Busiest(1) == 0 {
		return m, errors.New("every cell is 0, so there is nothing to measure")
	}
	return m, nil
}

// FormatSplits returns the splits cell for a matrix: its rows with | between them, and spaces between
// their bytes. It returns "" for one that is too long for a line of a pattern file.
func FormatSplits(rows [][]int64) string {
	const maxBytes = 1_000_000
	var text []byte
	for _, row := range rows {
		for _, bytes := range row {
			text = append(strconv.AppendInt(text, bytes, 10), ' ')
		}
		text[len(text)-1] = '|'
		if len(text) > maxBytes {
			return ""
		}
	}
	return strings.TrimSuffix(string(text), "|")
}

func parseSplits(cell string) ([][]int64, error) {
	lines := strings.Split(cell, "|")
	rows := make([][]int64, len(lines))
	for i, line := range lines {
		for field := range strings.FieldsSeq(line) {
			bytes, err := strconv.ParseUint(field, 10, 50)
			if err != nil {
				return nil, fmt.Errorf("%.40q is not a number of bytes", field)
			}
			rows[i] = append(rows[i], int64(bytes))
		}
		if len(rows[i]) != len(rows) {
			return nil, fmt.Errorf("rank %d has %s, and needs %d, one for each rank; write | between the ranks",
				i, words.Count(len(rows[i]), "split"), len(rows))
		}
	}
	return rows, nil
}

// readSplits sizes a row that has splits by them, and reports whether it has. Such a row is an alltoall
// of its busiest rank's bytes to whoever ignores the splits.
func readSplits(row *Row, cells sheet.Row) (found bool) {
	cell, found := cells.FullText(splitsColumn)
	switch {
	case !found && row.Routine == routine.AllToAllV:
		cells.Fail(splitsColumn, errors.New("an alltoallv needs its splits here; for equal shares, write alltoall"))
		return false
	case !found:
		return false
	case row.Routine != routine.AllToAll && row.Routine != routine.AllToAllV:
		cells.Fail(splitsColumn, fmt.Errorf("only an alltoallv has splits, and this row is %s", row.Routine))
		return false
	}
	rows, err := parseSplits(cell)
	if err == nil && row.Ranks > 0 && row.Ranks != len(rows) {
		err = fmt.Errorf("the splits are for %s, and the row has %d", words.Count(len(rows), "rank"), row.Ranks)
	}
	if err != nil {
		cells.Fail(splitsColumn, err)
		return false
	}
	row.Routine, row.Splits, row.Ranks = routine.AllToAll, rows, len(rows)
	row.Bytes = matrix.Matrix{Rows: rows}.Busiest(row.Type.Size()) * row.Type.Size()
	return true
}
