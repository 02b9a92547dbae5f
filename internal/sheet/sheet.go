// Package sheet reads a CSV table as people and spreadsheets save it. Its errors are one line, and
// leave naming the file to the caller.
package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A caller may have advice to add to these.
var (
	ErrNCCLLog     = errors.New("this is an NCCL log")
	ErrGzip        = errors.New("this is a gzip file; unpack it")
	ErrTooManyRows = errors.New("there are more than a million rows")
)

// A Column is one that a reader looks for, and is known by its address.
type Column struct {
	Names []string // letter case, spaces and punctuation do not matter
	Key   bool     // the header is the line that names a key column
	// Override is a name that wins over Names, in a header that has both.
	Override string
}

// A Table is a header and at least one row.
type Table struct {
	header
	rows  []Row
	index map[*Column]int
	marks map[*Column]string // see decimalMarks
	err   error
}

// Read reads a table that has one or more of the key columns.
func Read(r io.Reader, columns ...*Column) (*Table, error) {
	text, err := openText(r)
	if err != nil {
		return nil, err
	}
	wanted := newVocabulary(columns)
	head, rows, err := readTable(newLines(text), wanted)
	if err != nil {
		return nil, err
	}
	t := &Table{header: head, rows: rows, index: map[*Column]int{}, marks: map[*Column]string{}}
	for i, name := range head.names {
		column := wanted.find(name)
		if column == nil {
			continue
		}
		if t.Has(column) {
			return nil, fmt.Errorf("line %d: columns %q and %q mean the same; keep one", head.line, t.name(column), cut(name))
		}
		t.index[column] = i
	}
	for _, column := range columns {
		if i := slices.Index(head.names, column.Override); i >= 0 && column.Override != "" {
			t.index[column] = i
		}
	}
	for i := range rows {
		rows[i].table = t
		rows[i].Cells = append(rows[i].Cells, make([]string, len(head.names)-len(rows[i].Cells))...)
	}
	return t, nil
}

// HasHeader reports whether the start of a file has a header that names a key column.
func HasHeader(start []byte, columns ...*Column) bool {
	text, err := openText(bytes.NewReader(start))
	if err == nil {
		_, err = findHeader(newLines(text), newVocabulary(columns))
	}
	return err == nil
}

// Names returns all the columns as the file spells them, trimmed.
func (t *Table) Names() []string { return t.names }

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.rows) }

// Has reports whether the header names the column.
func (t *Table) Has(c *Column) bool {
	_, has := t.index[c]
	return has
}

// Require returns an error if the header lacks one of the columns.
func (t *Table) Require(columns ...*Column) error {
	for _, c := range columns {
		if !t.Has(c) {
			return fmt.Errorf("line %d: the header has no %s column", t.line, c.Names[0])
		}
	}
	return nil
}

// Each calls read for every row, and stops with the first cell that is refused.
func (t *Table) Each(read func(Row)) error {
	for _, row := range t.rows {
		if read(row); t.err != nil {
			break
		}
	}
	return t.err
}

func (t *Table) name(c *Column) string {
	if !t.Has(c) {
		return c.Names[0]
	}
	return cut(t.names[t.index[c]])
}

// cut shortens a user's text to what a message can quote.
func cut(text string) string {
	const longest = 40
	runes := 0
	for at := range text {
		if runes++; runes > longest {
			return text[:at] + "…"
		}
	}
	return text
}
