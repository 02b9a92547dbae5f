package sheet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"gocomm/internal/input"
)

// MaxRows is the most rows that a table may have, unless its reader raises Table.MaxRows.
const MaxRows = 1_000_000

const maxLineBytes = 1 << 20

type limits struct {
	rows  int
	lines int // ends a stream that has no rows to count, and leaves room for a sheet's blank rows
	cells int // bounds the memory of short rows under a wide header, since each is filled up to its width
	bytes int64
}

func limitsFor(rows int) limits {
	return limits{rows: rows, lines: 4 * rows, cells: 50 * rows, bytes: max(512<<20, 128*int64(rows))}
}

var errBinary = errors.New("this is not text, or is UTF-16 with no byte-order mark; save it as CSV in UTF-8")

// openText refuses the binary files that users mistake for a CSV.
func openText(r io.Reader) (io.Reader, error) {
	text, err := input.Text(r)
	if err != nil {
		return nil, err
	}
	start, _ := text.Peek(4) // the next read fails in the same way
	switch {
	case string(start) == "PK\x03\x04", string(start) == "\xd0\xcf\x11\xe0":
		return nil, errors.New("this is a workbook or an archive; save the sheet as CSV")
	case input.IsGzip(start):
		return nil, ErrGzip
	}
	return text, nil
}

// lines yields the lines of a text, whichever of LF, CRLF and CR ends them.
type lines struct {
	scanner *bufio.Scanner
	number  int   // of the line last returned
	bytes   int64 // in the lines so far
	limits  limits
	err     error
}

func newLines(text io.Reader) *lines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes+len("\r\n"))
	scanner.Split(input.ScanLines)
	return &lines{scanner: scanner, limits: limitsFor(MaxRows)}
}

// next returns false at the end of the text, or after setting l.err.
func (l *lines) next() (string, bool) {
	if l.err != nil {
		return "", false
	}
	scanned := l.scanner.Scan()
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) || len(l.scanner.Bytes()) > maxLineBytes {
		l.err = fmt.Errorf("line %d is longer than 1 MiB", l.number+1)
		return "", false
	}
	if !scanned {
		l.err = l.scanner.Err()
		return "", false
	}
	l.number++
	line := l.scanner.Text()
	l.bytes += int64(len(line))
	switch {
	case strings.Contains(line, "\x00"):
		l.err = fmt.Errorf("line %d: %w", l.number, errBinary)
	case l.number > l.limits.lines:
		l.err = fmt.Errorf("there are more than %d lines", l.limits.lines)
	case l.bytes > l.limits.bytes:
		l.err = fmt.Errorf("the file is larger than %d MiB; remove the columns that are not needed", l.limits.bytes>>20)
	}
	return cleanLine(line), l.err == nil
}

// excelSigns are the only bytes outside ASCII that mean something in the plain CSV that Excel saves:
// two thousands separators, and the µ of a unit.
var excelSigns = strings.NewReplacer("\xa0", "\u00a0", "\x92", "’", "\xb5", "µ")

// cleanLine returns valid UTF-8. Any line may have a byte-order mark, since files get concatenated.
func cleanLine(line string) string {
	line = strings.TrimPrefix(line, "\ufeff")
	if utf8.ValidString(line) {
		return line
	}
	return string(input.Escape([]byte(excelSigns.Replace(line))))
}
