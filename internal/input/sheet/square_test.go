package sheet

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMatrixReadsTheSameHoweverItIsSaved(t *testing.T) {
	for _, text := range []string{
		"0,2048\n16,0", "\ufeff0;2K\r\n16;0\r\n;\r\n", "  0   2048\n 16 0\n", "0\t2,048\n16\t0\t\n", "0,\"2,048\",\n\n16.0,0,\n",
		"Traffic in step 12\n# bytes\nto 0,to 1\n0,2048\n16,0", ",0,1\n0,0,2048\n1,16,0", "0,1\n0,2048\n16,0", "1,0,2048\n2,16,0",
		"from,a,b\na,0,2048\nb,16,0", "sep=|\n0|2048\n16|0", "0.000000000000000000e+00 2.048000000000000000e+03\n1.600000000000000000e+01 0",
	} {
		if got, err := ReadByteMatrix(strings.NewReader(text), 2); fmt.Sprint(got) != "[[0 2048] [16 0]]" {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	if got, err := ReadDecimalMatrix(strings.NewReader("0 1.024\t2\n1 1e3 0\n2\t\t0 .5"), 3); fmt.Sprint(got) != "[[0 1.024 2] [1 1000 0] [2 0 0.5]]" {
		t.Errorf("%v, %v", got, err)
	}
}

func TestABadMatrixNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"": "no line", "a,b": "no line", "8,8\n8": "line 2 has 1 number", "8,8,8\n8,8,8": "line 1 has 3 numbers", ",8\n8,8": "line 1, cell 1: \"\" is empty",
		"8,-8\n8,8": "line 1, cell 2", "a,8,8\nb,8,x": "line 2, cell 3", "8,1.024\n8,8": "decimal mark", "8,8,8,8,8": "at most 3",
		strings.Repeat("8,8,8,8\n", 4): "at most 3", "8,8\n8,8\nTotal": "line 3",
	} {
		if got, err := ReadByteMatrix(strings.NewReader(text), 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, %v; want %q", text, got, err, want)
		}
	}
}
