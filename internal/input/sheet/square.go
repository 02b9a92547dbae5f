package sheet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gocomm/internal/words"
)

// ReadByteMatrix reads a square table of sizes, as Row.Bytes reads them, with at most maxRows rows. It needs no
// header. Its rows and columns may have labels, and spaces may separate its cells.
func ReadByteMatrix(r io.Reader, maxRows int) ([][]int64, error) {
	return readSquare(r, maxRows, ",;\t", func(cell string, decimalComma bool) (int64, error) {
		return parseNumber(cell, byteUnit, decimalComma)
	})
}

// ReadDecimalMatrix is ReadByteMatrix for numbers as C writes them, in which a tab is only a space.
func ReadDecimalMatrix(r io.Reader, maxRows int) ([][]float64, error) {
	return readSquare(r, maxRows, ",;", func(cell string, _ bool) (float64, error) {
		value, err := strconv.ParseFloat(cell, 64)
		if err != nil || !(value >= 0) || math.IsInf(value, 0) {
			return 0, errors.New("is not a number of 0 or more")
		}
		return value, nil
	})
}

// squareRow is a line of a matrix. Its cells start at a column, once a label has been dropped.
type squareRow struct {
	line, column int
	cells        []string
	decimalComma bool
}

func readSquare[T any](r io.Reader, maxRows int, separators string, parse func(cell string, decimalComma bool) (T, error)) ([][]T, error) {
	rows, err := readSquareRows(r, maxRows, separators)
	if err != nil {
		return nil, err
	}
	rows = withoutLabels(rows)
	values := make([][]T, len(rows))
	for i, row := range rows {
		values[i] = make([]T, len(row.cells))
		for j, cell := range row.cells {
			values[i][j], err = parse(cell, row.decimalComma)
			if cell == "" {
				err = errors.New("is empty; write 0 where nothing is sent")
			}
			if err != nil {
				return nil, fmt.Errorf("line %d, cell %d: %q %w", row.line, row.column+j+1, truncate(cell), err)
			}
		}
	}
	for _, row := range rows {
		if len(row.cells) != len(rows) {
			return nil, fmt.Errorf("line %d has %s, and the matrix has %s; it must be square, with 0 where nothing is sent",
				row.line, words.Count(len(row.cells), "number"), words.Count(len(rows), "row"))
		}
	}
	if len(rows) > maxRows {
		return nil, errTooWide(maxRows)
	}
	return values, nil
}

func errTooWide(maxRows int) error {
	return fmt.Errorf("a matrix may have at most %d rows and columns", maxRows)
}

// readSquareRows passes over comments and empty lines, and over the titles and names that come before any numbers.
func readSquareRows(r io.Reader, maxRows int, separators string) (rows []squareRow, err error) {
	source, err := openText(r)
	if err != nil {
		return nil, err
	}
	text := newLines(source)
	for line, ok := text.next(); ok; line, ok = text.next() {
		if declared := separatorLine.FindStringSubmatch(line); declared != nil {
			separators = declared[1]
		}
		if isComment(line) {
			continue
		}
		row, err := splitSquareRow(text, line, separators)
		switch {
		case err != nil && len(rows) > 0:
			return nil, err
		case err != nil, len(row.cells) == 0, len(rows) == 0 && !mostlyNumbers(row.cells):
		case len(rows) > maxRows || len(row.cells) > maxRows+1: // which leaves room for labels
			return nil, errTooWide(maxRows)
		default:
			rows = append(rows, row)
		}
	}
	if text.err == nil && len(rows) == 0 {
		return nil, errors.New("no line is a row of numbers")
	}
	return rows, text.err
}

// splitSquareRow takes the last of the separators that is inside the line, since a comma may be part of a number.
func splitSquareRow(text *lines, line, separators string) (squareRow, error) {
	row := squareRow{line: text.number}
	line = strings.TrimRight(line, " \t")
	for _, separator := range slices.Backward([]rune(separators)) {
		if strings.ContainsRune(line, separator) {
			cells, err := newSplitter(separator).read(text, line)
			row.cells, row.decimalComma = cells, separator == ';'
			return row, err
		}
	}
	row.cells = strings.Fields(trim(line))
	return row, nil
}

// looksLikeNumber also holds for a bad number, so that it gets an error and is not taken for a label.
func looksLikeNumber(cell string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(cell, "+-.−("))
	return unicode.IsDigit(first)
}

func mostlyNumbers(cells []string) bool {
	var numbers int
	for _, cell := range cells {
		if looksLikeNumber(cell) {
			numbers++
		}
	}
	return 2*numbers >= len(cells)
}

// withoutLabels drops a first column of names. It drops a first row or column that counts up, as pandas
// writes them, only where that leaves a square.
func withoutLabels(rows []squareRow) []squareRow {
	firstColumn := func(rows []squareRow) (cells []string) {
		for _, row := range rows {
			cells = append(cells, row.cells[0])
		}
		return cells
	}
	top := rows[0].cells
	hasCorner := len(top) == len(rows) && !looksLikeNumber(top[0]) && countsUp(top[1:])
	if hasCorner || len(top) == len(rows)-1 && countsUp(top) {
		rows = rows[1:]
	}
	labels := firstColumn(rows)
	if !slices.ContainsFunc(labels, looksLikeNumber) || len(rows[0].cells) == len(rows)+1 && countsUp(labels) {
		for i := range rows {
			rows[i].cells, rows[i].column = rows[i].cells[1:], 1
		}
	}
	return rows
}

// countsUp reports whether the cells are 0, 1, 2 and so on, or 1, 2, 3.
func countsUp(cells []string) bool {
	var first int
	if len(cells) > 0 && cells[0] == "1" {
		first = 1
	}
	for i, cell := range cells {
		if cell != strconv.Itoa(first+i) {
			return false
		}
	}
	return len(cells) > 0
}
