package results

import (
	"math"
	"strconv"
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
