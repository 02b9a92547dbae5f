package sheet

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"gocomm/internal/words"
)

var (
	// comment does not match a spreadsheet's #N/A, #REF! or ####.
	comment = regexp.MustCompile(`^ *(#+ |#[a-z]|#$)`)
	warning = regexp.MustCompile(`(?i)^ *(warning:|\[warn(ing)?\])`)
)

const maxComments, maxCommentLength = 10_000, 100

// body yields the rows below a header.
type body struct {
	header
	text     *lines
	splitter *splitter
	wanted   columnSet
	rows     int // so far
	cells    []string
	comments []string // the first maxComments
}

func newBody(text *lines, wanted columnSet) (*body, error) {
	head, err := findHeader(text, wanted)
	if err != nil {
		return nil, err
	}
	return &body{header: head, text: text, splitter: newSplitter(head.separator), wanted: wanted}, nil
}

// next returns io.EOF after the last row. A row has only its Line and Cells, which the next call overwrites.
func (b *body) next() (Row, error) {
	for line, ok := b.text.next(); ok; line, ok = b.text.next() {
		if isComment(line) {
			if len(b.comments) < maxComments && strings.HasPrefix(line, "# ") {
				b.comments = append(b.comments, strings.Clone(line[:min(len(line), maxCommentLength)]))
			}
			continue
		}
		number := b.text.number
		cells, err := b.splitter.read(b.text, line)
		if err != nil {
			return Row{}, err
		}
		isHeader := b.mayBeHeader(cells) && b.wanted.namesKey(cells)
		switch {
		case len(cells) == 0, isHeader && b.repeatedBy(cells):
		case isHeader && b.rows == 0: // what came before was a title that names a column
			b.line, b.names = number, slices.Clone(cells)
		case isHeader:
			return Row{}, fmt.Errorf("line %d is a header with other columns than line %d; keep such tables in separate files", number, b.line)
		default:
			return b.row(number, cells)
		}
	}
	if b.text.err != nil {
		return Row{}, b.text.err
	}
	return Row{}, io.EOF
}

// HasComment reports whether a comment among the rows read so far starts with the text.
func (b *body) HasComment(text string) bool {
	return slices.ContainsFunc(b.comments, func(line string) bool { return strings.HasPrefix(line, "# "+text) })
}

func (b *body) row(line int, cells []string) (Row, error) {
	b.rows++
	switch limits := b.text.limits; {
	case len(cells) > len(b.names):
		return Row{}, fmt.Errorf("line %d, cell %d: %q is beyond the header's %s; quote a cell that holds %q",
			line, len(cells), truncate(cells[len(cells)-1]), words.Count(len(b.names), "column"), string(b.separator))
	case b.rows > limits.rows:
		return Row{}, fmt.Errorf("%w: it has more than %d rows", ErrTooManyRows, limits.rows)
	case b.rows*len(b.names) > limits.cells:
		return Row{}, fmt.Errorf("line %d: there are more than %d million cells; remove the columns that are not needed", line, limits.cells/1e6)
	}
	b.cells = append(b.cells[:0], cells...)
	for len(b.cells) < len(b.names) {
		b.cells = append(b.cells, "")
	}
	return Row{Line: line, Cells: b.cells}, nil
}

// mayBeHeader reports whether a row has no numbers, other than those that the header has too.
func (b *body) mayBeHeader(cells []string) bool {
	for i, cell := range cells {
		if isPlainNumber(cell) && (i >= len(b.names) || cell != b.names[i]) {
			return false
		}
	}
	return true
}

// isComment also holds for a warning and for Excel's sep= line. It checks the first character first,
// since the regular expressions would be most of a row's cost.
func isComment(line string) bool {
	start := strings.TrimLeft(line, ` "`)
	if start == "" {
		return false
	}
	switch start[0] {
	case '#':
		return comment.MatchString(line)
	case 'w', 'W', '[':
		return warning.MatchString(line)
	case 's', 'S':
		return strings.Contains(line, "=") && separatorLine.MatchString(line)
	default:
		return false
	}
}
