package groups

import (
	"fmt"
	"testing"
)

func TestSplitsGroupRanksOfOneColor(t *testing.T) {
	const blocks, strided = "[[0 1 2 3] [4 5 6 7]]", "[[0 4] [1 5] [2 6] [3 7]]"
	for text, want := range map[string]string{
		"AND 0x3": strided, "&3": strided, "mod 4": strided, "% 0b100": strided,
		"OR 0X3": blocks, "|3": blocks, " Div4 ": blocks, "/4": blocks, "AND 0": "[[0 1 2 3 4 5 6 7]]",
	} {
		split, err := ParseSplit(text)
		if layout, _ := (Rule{Split: split}).Apply(make(Hosts, 8)); err != nil || fmt.Sprint(layout) != want {
			t.Errorf("%q: got %v, %v, want %s", text, layout, err, want)
		}
	}
	for _, text := range []string{"", "4", "AND", "AND -1", "MOD 4x", "DIV 0", "XOR 1"} {
		if split, err := ParseSplit(text); err == nil {
			t.Errorf("%q was read as %+v", text, split)
		}
	}
}
