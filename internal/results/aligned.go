package results

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Aligned lays out a table whose rows are all known, with its cells aligned to the right.
func Aligned(rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(cell)+1)
		}
	}
	widths[0]++ // two spaces go before every column, and line puts one between them
	var text []byte
	for _, row := range rows {
		text = append(text, line(widths, row)...)
	}
	return string(text)
}

// line lays out one row of any table. A negative width aligns a cell to the left.
func line(widths []int, cells []string) []byte {
	const usualLength = 128
	text := make([]byte, 0, usualLength)
	for i, cell := range cells {
		length := utf8.RuneCountInString(cell)
		text = append(text, strings.Repeat(" ", max(widths[i]-length, 0))...)
		text = append(text, cell...)
		text = append(text, strings.Repeat(" ", max(-widths[i]-length, 0)+1)...)
	}
	return append(bytes.TrimRight(text, " "), '\n')
}
