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
	ErrTooManyRows = errors.New("the table is too long")
)

// A Column is one that a reader looks for, and is identified by its address.
type Column struct {
	Names []string // letter case, spaces and punctuation do not matter
	Key   bool     // the header is the line that names a key column
	// Override is a name that wins over Names, in a header that has both.
	Override string
}

// A Table is a header and at least one row.
type Table struct {
	// MaxRows may be raised before Each. The limits on lines, cells and bytes rise with it.
	MaxRows int

	*body
	first []Row // see lookAheadRows
	index map[*Column]int
	marks []columnMarks // for each of Names
	err   error
}

// lookAheadRows are read at once, since their decimal marks decide how to read 1,234. The rest stream.
const lookAheadRows = 100_000

// Read reads the start of a table that has one or more of the key columns. Each reads the rest.
func Read(r io.Reader, columns ...*Column) (*Table, error) {
	text, err := openText(r)
	if err != nil {
		return nil, err
	}
	wanted := newColumnSet(columns)
	rest, err := newBody(newLines(text), wanted)
	if err != nil {
		return nil, err
	}
	t := &Table{MaxRows: MaxRows, body: rest, index: map[*Column]int{}}
	if err := t.lookAhead(); err != nil {
		return nil, err
	}
	t.marks = make([]columnMarks, len(t.names))
	for i, name := range t.names {
		column := wanted.find(name)
		if column == nil {
			continue
		}
		if t.Has(column) {
			return nil, fmt.Errorf("line %d: columns %q and %q mean the same; keep one", t.line, t.name(column), truncate(name))
		}
		t.index[column] = i
	}
	for _, column := range columns {
		if i := slices.Index(t.names, column.Override); i >= 0 && column.Override != "" {
			t.index[column] = i
		}
	}
	return t, nil
}

func (t *Table) lookAhead() error {
	for len(t.first) < lookAheadRows {
		row, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		row.Cells, row.table = slices.Clone(row.Cells), t
		t.first = append(t.first, row)
	}
	if len(t.first) == 0 {
		return fmt.Errorf("there are no rows below the header on line %d", t.line)
	}
	return nil
}

// HasHeader reports whether the start of a file has a header that names a key column.
func HasHeader(start []byte, columns ...*Column) bool {
	text, err := openText(bytes.NewReader(start))
	if err == nil {
		_, err = findHeader(newLines(text), newColumnSet(columns))
	}
	return err == nil
}

// Names returns all the columns as the file spells them, trimmed.
func (t *Table) Names() []string { return t.names }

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

// Each calls read for every row, and stops with the first cell that is refused. It may be called once.
func (t *Table) Each(read func(Row)) error {
	t.text.limits = limitsFor(t.MaxRows)
	for _, row := range t.first {
		read(row)
		if t.err != nil {
			return t.err
		}
	}
	for t.err == nil {
		row, err := t.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		row.table = t
		read(row)
	}
	return t.err
}

func (t *Table) name(c *Column) string {
	if !t.Has(c) {
		return c.Names[0]
	}
	return truncate(t.names[t.index[c]])
}

// truncate shortens a user's text to what a message can quote.
func truncate(text string) string {
	const maxRunes = 40
	if len(text) <= maxRunes {
		return text
	}
	runes := 0
	for at := range text {
		runes++
		if runes > maxRunes {
			return text[:at] + "…"
		}
	}
	return text
}
