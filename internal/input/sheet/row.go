package sheet

import "fmt"

// A Row reads its cells. One that is empty, "?" or of a missing column is not known. One that is
// wrong becomes the error of Table.Each, so a reader need not check after every cell.
type Row struct {
	Line  int      // in the file
	Cells []string // trimmed, one for each of Table.Names; the next row may reuse the slice
	table *Table
}

// Text returns a cell, cut to a length that any name fits in and a message can quote.
func (r Row) Text(c *Column) (text string, known bool) {
	text, known = r.FullText(c)
	return truncate(text), known
}

// Whole reads a whole number from 0 to MaxNumber.
func (r Row) Whole(c *Column) (value int64, known bool) { return r.number(c, noUnit) }

// Count is Whole, but also takes 32M.
func (r Row) Count(c *Column) (value int64, known bool) { return r.number(c, multipleUnit) }

// Bytes is Whole, but also takes 32M, 8 B and 1.5 GiB.
func (r Row) Bytes(c *Column) (value int64, known bool) { return r.number(c, byteUnit) }

// Decimal reads a finite number of 0 or more, which may have a fraction.
func (r Row) Decimal(c *Column) (value float64, known bool) {
	return parsed(r, c, func(cell string) (float64, error) {
		return r.table.decimalMarks(c).parse(cell, r.table.decimalComma())
	})
}

// Refuse fails the table at a cell. why follows its quoted value, as in "is not a size".
func (r Row) Refuse(c *Column, why string) {
	text, _ := r.Text(c)
	r.Fail(c, fmt.Errorf("%q %s", text, why))
}

// Fail is Refuse for an error that quotes the value itself.
func (r Row) Fail(c *Column, err error) {
	if r.table.err == nil {
		r.table.err = fmt.Errorf("line %d, column %q: %w", r.Line, r.table.name(c), err)
	}
}

// FullText is Text, uncut. It shares the memory of the whole row, so a reader of many rows keeps a clone.
func (r Row) FullText(c *Column) (text string, known bool) {
	if i, has := r.table.index[c]; has {
		text = r.Cells[i]
	}
	return text, text != "" && text != "?"
}

func (r Row) number(c *Column, allowed units) (value int64, known bool) {
	return parsed(r, c, func(cell string) (int64, error) { return parseNumber(cell, allowed, r.table.decimalComma()) })
}

func parsed[T any](r Row, c *Column, parse func(string) (T, error)) (value T, known bool) {
	cell, known := r.FullText(c)
	if !known {
		return value, false
	}
	value, err := parse(cell)
	if err != nil {
		r.Refuse(c, err.Error())
	}
	return value, true
}
