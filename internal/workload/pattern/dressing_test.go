package pattern

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"pgregory.net/rapid"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

func TestAnyDressingReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := drawTable(t)
		var clean string
		for _, cells := range table {
			clean += strings.Join(cells, ",") + "\n"
		}
		want, err := Read(strings.NewReader(clean), testDefaults)
		if err != nil {
			t.Fatal(err)
		}
		dressed := dress(t, table)
		got, err := Read(iotest.OneByteReader(strings.NewReader(dressed)), testDefaults)
		if err != nil {
			t.Fatalf("%q: %v", dressed, err)
		}
		if summary(got) != summary(want) {
			t.Fatalf("%q: got %s, want %s", dressed, summary(got), summary(want))
		}
	})
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func drawTable(t *rapid.T) [][]string {
	table := [][]string{{"routine", "num_samples", "datatype", "nranks", "ALGO", "TOTALBYTES", "calls"}}
	for range rapid.IntRange(1, 4).Draw(t, "rows") {
		count := rapid.Int64Range(0, 1<<32).Draw(t, "count")
		table = append(table, []string{
			pick(t, "routine", pick(t, "routine", routine.All()...).String(), "?"),
			pick(t, "count", fmt.Sprint(count), "?"),
			pick(t, "type", pick(t, "type", dtype.Types()...).String(), "?"),
			pick(t, "ranks", "2", "1024", "?"),
			pick(t, "algo", "Ring", ""),
			fmt.Sprint(pick(t, "bytes", count*8, count<<10)),
			pick(t, "calls", "1", "20001", "?"),
		})
	}
	return table
}

func dress(t *rapid.T, table [][]string) string {
	separator := pick(t, "separator", ",", ";", "\t")
	order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6}).Draw(t, "order")
	lines := pick(t, "above", nil, []string{"sep=" + separator}, []string{`"Job 7, calls; µs`, "", "Warning: no times"})
	for _, cells := range table {
		var dressed []string
		for _, column := range order {
			cell := cells[column]
			if n, err := strconv.ParseInt(cell, 10, 64); err == nil {
				cell = dressNumber(t, n, table[0][column] == "TOTALBYTES")
			}
			cell = pick(t, "case", cell, strings.ToUpper(cell), strings.ToLower(cell))
			if strings.Contains(cell, separator) || rapid.Bool().Draw(t, "quoted") {
				cell = `"` + cell + `"`
			}
			dressed = append(dressed, pick(t, "before", "", " ")+cell+pick(t, "after", "", " ", "\u00a0"))
		}
		lines = append(lines, strings.Join(dressed, separator)+pick(t, "spare", "", separator))
		lines = append(lines, pick(t, "between", nil, []string{""}, []string{separator + " " + separator})...)
	}
	end := pick(t, "line end", "\n", "\r\n", "\r")
	text := pick(t, "mark", "", "\ufeff") + strings.Join(lines, end) + pick(t, "last", "", end)
	return pick(t, "encoding", text, inUTF16("\ufeff"+text, true), inUTF16("\ufeff"+text, false))
}

func dressNumber(t *rapid.T, n int64, isSize bool) string {
	digits := fmt.Sprint(n)
	forms := []string{digits, digits + ".0", fmt.Sprintf("%.*E", len(digits)-1, float64(n)), grouped(digits, " ")}
	if n >= 1e6 {
		forms = append(forms, grouped(digits, "."))
	}
	if n%1000 != 0 {
		forms = append(forms, grouped(digits, ","))
	}
	if isSize && n%1024 == 0 {
		forms = append(forms, fmt.Sprintf("%dK", n/1024), fmt.Sprintf("%d KiB", n/1024))
	}
	return pick(t, "number", forms...)
}

func grouped(digits, mark string) string {
	if len(digits) <= 3 {
		return digits
	}
	return grouped(digits[:len(digits)-3], mark) + mark + digits[len(digits)-3:]
}

func inUTF16(text string, littleEndian bool) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if littleEndian {
			unit = unit<<8 | unit>>8
		}
		encoded = append(encoded, byte(unit>>8), byte(unit))
	}
	return string(encoded)
}
