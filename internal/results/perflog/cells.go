package perflog

import (
	"math"
	"strconv"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/input/sheet"
)

const (
	maxNumber = sheet.MaxNumber
	unchecked = "N/A"
	digits    = "0123456789"
)

var opNames = []string{"sum", "prod", "max", "min", "avg", "mulsum", "none"}

// typesByName has gocomm's names, and those of nccl-tests and RCCL's fork of it.
var typesByName = func() map[string]dtype.Type {
	types := map[string]dtype.Type{
		"char": dtype.Int8, "int": dtype.Int32, "half": dtype.Float16, "float": dtype.Float32, "double": dtype.Float64, "bf16": dtype.Bfloat16,
		"f8e4m3": dtype.Float8e4m3, "f8e5m2": dtype.Float8e5m2, "fp8_e4m3": dtype.Float8e4m3, "fp8_e5m2": dtype.Float8e5m2,
	}
	for _, t := range dtype.Types() {
		types[t.String()] = t
	}
	return types
}()

func typeName(text string) string {
	if t, known := typesByName[text]; known {
		return t.String()
	}
	return text
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isDigits(text string) bool {
	for i := range len(text) {
		if !isDigit(text[i]) {
			return false
		}
	}
	return text != ""
}

func isWord(text string) bool {
	return text != "" && 'a' <= text[0] && text[0] <= 'z' && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_"+digits) == ""
}

func whole(text string) (int64, bool) {
	if !isDigits(text) {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n <= maxNumber
}

// cellLength returns the length of the cell that text starts with: a number as printf writes one, or N/A.
func cellLength(text string) int {
	at := 0
	skipDigits := func() bool {
		from := at
		for at < len(text) && isDigit(text[at]) {
			at++
		}
		return at > from
	}
	if strings.HasPrefix(text, "-") {
		at++
	}
	if !skipDigits() {
		if rest := text[at:]; rest == "inf" || rest == "nan" || strings.HasPrefix(rest, unchecked) {
			return at + len(unchecked)
		}
		return 0
	}
	if at+1 < len(text) && text[at] == '.' && isDigit(text[at+1]) {
		at++
		skipDigits()
	}
	if at+2 < len(text) && text[at] == 'e' && (text[at+1] == '+' || text[at+1] == '-') && isDigit(text[at+2]) {
		at += 2
		skipDigits()
	}
	return at
}

func isCell(text string) bool { return text != "" && cellLength(text) == len(text) }

// parsePrinted reads a cell.
func parsePrinted(cell string) printed {
	value, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(value >= 0 && value <= maxNumber) {
		return printed{value: math.NaN()}
	}
	mantissa, exponent, scaled := strings.Cut(cell, "e")
	_, decimals, _ := strings.Cut(mantissa, ".")
	power := 0
	if scaled {
		power, _ = strconv.Atoi(exponent)
	}
	return printed{value, math.Pow10(power-len(decimals)) / 2}
}

// isBandwidth and isErrorCell tell columns apart, so that a row which has lost a cell is not misread.
// A bandwidth loses its decimals only from 10,000.
func isBandwidth(cell string) bool {
	return isCell(cell) && cell[0] != 'N' && (!isDigits(cell) || len(cell) > 4)
}

func isErrorCell(cell string) bool {
	return cell != "" && (!strings.Contains(cell, ".") || strings.Contains(cell, "e"))
}
