package sheet

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
)

// A splitter gives encoding/csv one record at a time, since the lines between records need not be CSV.
type splitter struct {
	record strings.Reader
	buffer *bufio.Reader
	csv    *csv.Reader
	padded *regexp.Regexp // compiled when first needed
}

func newSplitter(separator rune) *splitter {
	s := &splitter{}
	s.buffer = bufio.NewReader(&s.record)
	s.csv = csv.NewReader(s.buffer)
	s.csv.Comma, s.csv.FieldsPerRecord, s.csv.ReuseRecord = separator, -1, true
	return s
}

// read splits the line just read, and any more that a quoted cell runs on to.
func (s *splitter) read(text *lines, line string) ([]string, error) {
	number := text.number
	cells, err := s.split(line)
	if err == nil {
		return cells, nil
	}
	if strings.Count(line, `"`)%2 == 1 {
		record, closed := untilClosingQuote(text, line)
		if text.err != nil {
			return nil, text.err
		}
		if !closed {
			return nil, fmt.Errorf("line %d: %q has no closing quote", number, truncate(line[strings.LastIndex(line, `"`):]))
		}
		cells, err = s.split(record)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d, cell %d: text follows the closing quote; write a quote within a quoted cell twice", number, len(cells)+1)
	}
	return cells, nil
}

// untilClosingQuote adds lines to one that leaves a quote open, up to the length of one line.
func untilClosingQuote(text *lines, line string) (record string, closed bool) {
	var joined strings.Builder
	joined.WriteString(line)
	for !closed {
		next, ok := text.next()
		if !ok || joined.Len()+len(next) >= maxLineBytes {
			return "", false
		}
		joined.WriteString("\n" + next)
		closed = strings.Count(next, `"`)%2 == 1
	}
	return joined.String(), true
}

// split returns a record's trimmed cells, less the empty ones at its end, and with an error the cells
// before it. The next call overwrites them. It allows two things that people type and encoding/csv
// refuses: spaces around a quoted cell, and a quote within an unquoted one.
func (s *splitter) split(record string) ([]string, error) {
	cells, err := s.parse(record, false)
	if err != nil {
		if s.padded == nil {
			s.padded = paddedCell(s.csv.Comma)
		}
		record = s.padded.ReplaceAllString(record, "$1$2")
		cells, err = s.parse(record, false)
	}
	if errors.Is(err, csv.ErrBareQuote) {
		cells, err = s.parse(record, true)
	}
	for i, cell := range cells {
		cells[i] = trim(cell)
	}
	for err == nil && len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells, err
}

func (s *splitter) parse(record string, lazyQuotes bool) ([]string, error) {
	s.record.Reset(record)
	s.buffer.Reset(&s.record)
	s.csv.LazyQuotes = lazyQuotes
	cells, err := s.csv.Read()
	if errors.Is(err, io.EOF) { // an empty line
		return nil, nil
	}
	return cells, err
}

// paddedCell matches a quoted cell, the separator before it, and the spaces around it.
func paddedCell(separator rune) *regexp.Regexp {
	padding := `[\pZ\p{Cf}\t\x1a]*`
	switch separator {
	case '\t':
		padding = `[\pZ\p{Cf}\x1a]*`
	case ' ':
		padding = ""
	}
	return regexp.MustCompile(`(^|` + regexp.QuoteMeta(string(separator)) + `)` + padding + `("(?:[^"]|"")*(?:"|$))` + padding)
}

// trim also removes the invisible marks that pasting leaves, and the Ctrl-Z that ends a DOS file.
func trim(cell string) string {
	if cell == "" || isVisibleASCII(cell[0]) && isVisibleASCII(cell[len(cell)-1]) {
		return cell
	}
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\x1a' || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
	})
}

func isVisibleASCII(b byte) bool { return '!' <= b && b <= '~' }
