package sheet

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A columnSet is the columns that a reader looks for.
type columnSet struct {
	columns  map[string]*Column // by columnKey
	keyNames []string
}

func newColumnSet(columns []*Column) columnSet {
	v := columnSet{columns: map[string]*Column{}}
	for _, c := range columns {
		for _, name := range c.Names {
			v.columns[columnKey(name)] = c
		}
		if c.Key {
			v.keyNames = append(v.keyNames, c.Names...)
		}
	}
	return v
}

func (v columnSet) find(name string) *Column { return v.columns[columnKey(name)] }

func (v columnSet) namesKey(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool {
		c := v.find(cell)
		return c != nil && c.Key
	})
}

// columnKey reduces a name to what its spellings share: "Size (B)" and "size(B)" both give sizeb.
func columnKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

type header struct {
	line      int
	names     []string
	separator rune
}

// separatorLine is Excel's way to declare the separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\pL\pN])"?[,;\t ]*$`)

// findHeader passes over titles and warnings to the first line that names a key column.
func findHeader(text *lines, wanted columnSet) (header, error) {
	usual := []*splitter{newSplitter(','), newSplitter(';'), newSplitter('\t')}
	splitters := usual
	isLog, isEmpty := false, true
	for line, ok := text.next(); ok; line, ok = text.next() {
		if strings.Contains(line, "NCCL INFO") {
			isLog = true
			continue
		}
		if declared := separatorLine.FindStringSubmatch(line); declared != nil {
			separator, _ := utf8.DecodeRuneInString(declared[1])
			splitters = append([]*splitter{newSplitter(separator)}, usual...)
			continue
		}
		if separator, ok := headerSeparator(line, splitters, wanted); ok && !warning.MatchString(line) {
			head := header{line: text.number, separator: separator}
			names, err := newSplitter(separator).read(text, line)
			head.names = slices.Clone(names)
			return head, err
		}
		isEmpty = isEmpty && trim(line) == ""
	}
	switch {
	case isLog:
		return header{}, ErrNCCLLog
	case text.err != nil:
		return header{}, text.err
	case isEmpty:
		return header{}, errors.New("the file is empty")
	default:
		return header{}, fmt.Errorf("no line is a header that names one of the columns %s", strings.Join(wanted.keyNames, ", "))
	}
}

// headerSeparator returns the separator that makes a header of line, with the most cells.
func headerSeparator(line string, splitters []*splitter, wanted columnSet) (best rune, ok bool) {
	maxCount := -1
	for _, s := range splitters {
		cells, _ := s.split(line) // a title need not be valid CSV
		if n := strings.Count(line, string(s.csv.Comma)); n > maxCount && wanted.namesKey(cells) {
			best, maxCount = s.csv.Comma, n
		}
	}
	return best, maxCount >= 0
}

// decimalComma reports whether the file may come from a locale that has one.
func (h header) decimalComma() bool { return h.separator == ';' }

func (h header) repeatedBy(cells []string) bool {
	return slices.EqualFunc(h.names, cells, func(a, b string) bool { return a == b || columnKey(a) == columnKey(b) })
}
