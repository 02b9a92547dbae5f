package sheet

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"gocomm/bw"
)

// MaxNumber is the largest number that a cell may hold.
const MaxNumber = 1 << 50

const maxNumberBytes = 64 // bytes of text

// units is what may follow a number.
type units int

const (
	noUnit       units = iota
	multipleUnit       // K, M, G or T
	byteUnit           // those, and B, KB, KiB and so on
)

// These follow the quoted cell in a message.
var (
	errNotNumber = errors.New("is not a whole number of 0 or more")
	errNotSize   = errors.New("is not a size; write it like 4096, 32M or 1.5G")
	errAmbiguous = errors.New("could have a decimal mark or a thousands separator; write plain digits")
	errRounded   = errors.New("looks rounded by a spreadsheet; write all its digits")
	errTooLarge  = errors.New("is above the largest value, 2^50")
)

var (
	exponentForm = regexp.MustCompile(`^(\d+)(?:[.,](\d+))?e([+-]?\d{1,3})$`)
	unitForm     = regexp.MustCompile(`^(.*?) *([kmgt](?:i?b|i)?|b)?$`)
	// The groups are threes, or in India twos and a last three.
	decimalForms = []*regexp.Regexp{
		regexp.MustCompile(`^([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?$`),
		regexp.MustCompile(`^([1-9]\d{0,2}(?:\.\d{3}){2,})(?:,(\d+))?$`),
		regexp.MustCompile(`^([1-9]\d{0,2}\.\d{3}),(\d+)$`),
		regexp.MustCompile(`^([1-9]\d{0,2}(?: \d{3})+|\d+)(?:[.,](\d+))?$`),
	}
	groupMarksToSpace = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u2009", " ", "'", " ", "’", " ", "_", " ")
	dropGroupMarks    = strings.NewReplacer(",", "", ".", "", " ", "")
)

// parseNumber reads a whole number as people and spreadsheets write it. decimalComma says that the
// file may come from a locale that has one.
func parseNumber(cell string, allowed units, decimalComma bool) (int64, error) {
	if value, err := strconv.ParseUint(cell, 10, 50); err == nil {
		return int64(value), nil
	}
	malformed := errNotNumber
	if allowed == byteUnit {
		malformed = errNotSize
	}
	text := normalize(cell)
	if len(text) > maxNumberBytes {
		return 0, malformed
	}
	if parts := exponentForm.FindStringSubmatch(text); parts != nil {
		return parseExponent(parts[1], parts[2], parts[3])
	}
	parts := unitForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, malformed
	}
	numeral, unit := parts[1], parts[2]
	if allowed == noUnit && unit != "" || allowed == multipleUnit && strings.HasSuffix(unit, "b") {
		return 0, malformed
	}
	scaled := unit != "" && unit != "b"
	if ambiguous(numeral, scaled, decimalComma) {
		return 0, errAmbiguous
	}
	whole, fraction, ok := splitDecimal(numeral)
	if !ok || !scaled && !allZeros(fraction) {
		return 0, malformed
	}
	return parseSize(whole + "." + fraction + unit)
}

func normalize(cell string) string {
	return groupMarksToSpace.Replace(strings.ToLower(strings.TrimPrefix(cell, "+")))
}

func ambiguous(numeral string, scaled, decimalComma bool) bool {
	switch mark := ambiguousMark(numeral); {
	case mark == "":
		return false
	case scaled: // 1.125G and 1,024K
		return decimalComma
	case mark == ",": // 1,024 is whole only as thousands, but 1,000 either way
		return decimalComma && strings.HasSuffix(numeral, "000")
	default:
		return true
	}
}

func splitDecimal(numeral string) (whole, fraction string, ok bool) {
	for _, form := range decimalForms {
		if parts := form.FindStringSubmatch(numeral); parts != nil {
			return dropGroupMarks.Replace(parts[1]), parts[2], true
		}
	}
	return "", "", false
}

func parseExponent(whole, fraction, exponent string) (int64, error) {
	power, _ := strconv.Atoi(exponent) // at most three digits
	digits, unwritten := whole+fraction, power-len(fraction)
	if unwritten <= 0 {
		point := max(len(digits)+unwritten, 0)
		if !allZeros(digits[point:]) {
			return 0, errNotNumber
		}
		return parseSize("0" + digits[:point])
	}
	value, err := parseSize(digits + strings.Repeat("0", unwritten))
	// Digits are missing. They were zeros if a person wrote 1e6, or if the rest is a multiple of 1024,
	// as in 1.048576E+07: rounding gives that once in a thousand times.
	if written, _ := parseSize(digits); err == nil && fraction != "" && written%1024 != 0 {
		return 0, errRounded
	}
	return value, err
}

// parseSize reads a well-formed size, which can only fail by being too large.
func parseSize(size string) (int64, error) {
	value, err := bw.ParseSize(size)
	if err != nil {
		return 0, errTooLarge
	}
	return value, nil
}

func allZeros(digits string) bool { return strings.Trim(digits, "0") == "" }
