// Package words puts counts, sizes and sets of ranks into messages.
package words

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxListItems keeps a message about thousands of ranks to one line.
const maxListItems = 8

// Count returns "1 rank" or "2 ranks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Bytes returns a size such as "48 B" or "1.5 GiB".
func Bytes(n int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	value := float64(n)
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64) + " " + units[0]
}

// List joins items with commas, cutting a long list short.
func List(items []string) string {
	if len(items) <= maxListItems {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListItems], ", "), len(items)-maxListItems)
}

// Ranks returns "rank 3" or "ranks 0-3, 8" for ascending ranks.
func Ranks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d", ranks[0])
	}
	return "ranks " + List(ranges(ranks))
}

// Runs returns "0-3, 8" for ascending numbers.
func Runs(numbers []int) string { return strings.Join(ranges(numbers), ", ") }

func ranges(numbers []int) (all []string) {
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		text := strconv.Itoa(numbers[first])
		if last > first {
			text += "-" + strconv.Itoa(numbers[last])
		}
		all, first = append(all, text), last+1
	}
	return all
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// Fold reduces a name to what its spellings share: all_reduce and AllReduce both give allreduce.
func Fold(name string) string {
	return withoutSeparators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// Spelling returns a function that gives a name its standard form, or lower case if parse does not
// know it.
func Spelling[T fmt.Stringer](parse func(string) (T, error)) func(string) string {
	return func(name string) string {
		if value, err := parse(name); err == nil {
			return value.String()
		}
		return strings.ToLower(strings.TrimSpace(name))
	}
}

// Printable keeps a user's text from moving a terminal's cursor, and cuts it to maxLength characters.
func Printable(text string, maxLength int) string {
	runes := []rune(strings.Map(graphic, text))
	if len(runes) > maxLength {
		runes = append(runes[:maxLength-1], '…')
	}
	return string(runes)
}

// Join puts commas between the phrases that are not empty.
func Join(phrases []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(phrases), func(p string) bool { return p == "" }), ", ")
}

// PrintableLines is Printable for a text that keeps its lines.
func PrintableLines(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return graphic(r)
	}, text)
}

func graphic(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return ' '
}

// Names returns each value's name.
func Names[T fmt.Stringer](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = value.String()
	}
	return all
}
