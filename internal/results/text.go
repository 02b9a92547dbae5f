package results

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Rounded writes a time or a bandwidth for people to read.
func Rounded(value float64) string { return roundedTo(value, math.MaxInt) }

// OrNA is Rounded for a value that may be unknown.
func OrNA(value *float64) string { return orElse(value, notAvailable, Rounded) }

// Duration writes a time with the unit that suits it.
func Duration(microseconds float64) string {
	switch {
	case microseconds >= 1e6:
		return Rounded(microseconds/1e6) + " s"
	case microseconds >= 1e3:
		return Rounded(microseconds/1e3) + " ms"
	default:
		return Rounded(microseconds) + " us"
	}
}

// roundedTo gives two decimals, more where a small value needs them to keep three digits, and fewer
// where the width demands it.
func roundedTo(value float64, width int) string {
	decimals := 2
	if value > 0 {
		decimals = max(decimals, 2-int(math.Floor(math.Log10(value))))
	}
	if value > 0 && decimals > width-1 { // not even two digits would show
		return strconv.FormatFloat(value, 'e', max(width-6, 0), 64)
	}
	whole := len(strconv.FormatFloat(value, 'f', 0, 64))
	return strconv.FormatFloat(value, 'f', max(min(decimals, width-whole-1), 0), 64)
}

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
