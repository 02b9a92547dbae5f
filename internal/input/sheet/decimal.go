package sheet

import (
	"errors"
	"strconv"
	"strings"
)

var (
	errNotDecimal = errors.New("is not a number of 0 or more")
	errOtherMark  = errors.New("has another decimal mark than the rows above it; use one mark in a column")
)

// columnMarks decides whether the mark of 1,234 in a column is a thousands separator or a decimal mark.
type columnMarks struct {
	lookedAhead bool
	seen        string // the marks that its cells use in a way that can only be decimal
	used        bool   // an ambiguous cell was decided by seen, which therefore may not change
}

func (t *Table) decimalMarks(c *Column) *columnMarks {
	marks := &t.marks[t.index[c]]
	if !marks.lookedAhead {
		marks.lookedAhead = true
		for _, row := range t.first {
			cell, _ := row.FullText(c)
			if mark := decimalMark(normalizeDecimal(cell)); !strings.Contains(marks.seen, mark) {
				marks.seen += mark
			}
		}
	}
	return marks
}

// parse reads a number that may have a fraction.
func (m *columnMarks) parse(cell string, decimalComma bool) (float64, error) {
	text := normalizeDecimal(cell)
	if mark := decimalMark(text); !strings.Contains(m.seen, mark) {
		if m.used && (m.seen != "" || mark != ".") {
			return 0, errOtherMark
		}
		m.seen += mark
	}
	if mark := ambiguousMark(text); mark != "" {
		m.used = true
		switch {
		case m.seen == mark, m.seen == "" && mark == "." && !decimalComma:
		case len(m.seen) == 1:
			text = dropGroupMarks.Replace(text)
		default:
			return 0, errAmbiguous
		}
	} else if !isPlainNumber(text) && !exponentForm.MatchString(text) {
		whole, fraction, ok := splitDecimal(text)
		if !ok {
			return 0, errNotDecimal
		}
		text = whole + "." + fraction
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || value > MaxNumber {
		return 0, errTooLarge
	}
	return value, nil
}

func normalizeDecimal(cell string) string {
	if isPlainNumber(cell) {
		return cell
	}
	text := normalize(cell)
	if strings.HasPrefix(text, ".") || strings.HasPrefix(text, ",") {
		return "0" + text
	}
	return text
}

// isPlainNumber reports whether text is digits, with at most one point or comma between them. Nearly
// every number is, and so needs no regular expression.
func isPlainNumber(text string) bool {
	whole := leadingDigits(text)
	if whole == 0 || whole == len(text) {
		return whole > 0
	}
	fraction := text[whole+1:]
	return isMark(text[whole]) && fraction != "" && leadingDigits(fraction) == len(fraction)
}

// ambiguousMark returns the mark of a number like 1,234 or 123.456, the only form that can be read both ways.
func ambiguousMark(text string) string {
	at := len(text) - len(".000")
	if at < 1 || at > 3 || !isMark(text[at]) || text[0] == '0' || !isPlainNumber(text) {
		return ""
	}
	return text[at : at+1]
}

// decimalMark returns a number's mark, if it can only be decimal.
func decimalMark(text string) string {
	last := len(text) - 1
	for last >= 0 && !isMark(text[last]) {
		last--
	}
	if last < 0 || ambiguousMark(text) != "" || strings.IndexByte(text, text[last]) < last {
		return ""
	}
	return text[last : last+1]
}

func isMark(b byte) bool { return b == '.' || b == ',' }

func leadingDigits(text string) int {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}
