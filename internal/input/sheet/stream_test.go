package sheet

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

var (
	hostColumn      = &Column{Names: []string{"host_a"}, Key: true}
	bandwidthColumn = &Column{Names: []string{"busbw_gb_s"}}
)

// readPairs returns the sum of the bandwidths.
func readPairs(r io.Reader, maxRows int) (sum float64, err error) {
	table, err := Read(r, hostColumn, bandwidthColumn)
	if err != nil {
		return 0, err
	}
	table.MaxRows = maxRows
	err = table.Each(func(row Row) {
		row.Text(hostColumn)
		value, _ := row.Decimal(bandwidthColumn)
		sum += value
	})
	return sum, err
}

func TestAReaderMayRaiseTheRowLimit(t *testing.T) {
	text := "host_a,busbw_gb_s\n" + strings.Repeat("a,1\n", MaxRows+2)
	if sum, err := readPairs(strings.NewReader(text), MaxRows+2); sum != MaxRows+2 || err != nil {
		t.Errorf("got %v, %v", sum, err)
	}
	_, err := readPairs(strings.NewReader(text), MaxRows+1)
	if !errors.Is(err, ErrTooManyRows) || !strings.Contains(err.Error(), "1000001 rows") {
		t.Errorf("got %v", err)
	}
}

func TestRowsArriveBeforeTheFileEnds(t *testing.T) {
	failure := errors.New("disk failed")
	text := strings.NewReader("host_a,busbw_gb_s\n" + strings.Repeat("a,1\n", 2*lookAheadRows))
	if sum, err := readPairs(io.MultiReader(text, iotest.ErrReader(failure)), MaxRows); sum != 2*lookAheadRows || !errors.Is(err, failure) {
		t.Errorf("got %v, %v", sum, err)
	}
}

func TestALateDecimalMarkCannotChangeEarlierRows(t *testing.T) {
	start := "host_a\tbusbw_gb_s\n" + strings.Repeat("a\t1.250\n", lookAheadRows)
	if sum, err := readPairs(strings.NewReader(start+"a\t0.5"), MaxRows); sum != 1.25*lookAheadRows+0.5 || err != nil {
		t.Errorf("got %v, %v", sum, err)
	}
	if _, err := readPairs(strings.NewReader(start+"a\t0,5"), MaxRows); err == nil || !strings.Contains(err.Error(), "another decimal mark") {
		t.Errorf("got %v", err)
	}
}

func cellsOf(text string) (rows [][]string, err error) {
	table, err := Read(strings.NewReader(text), hostColumn)
	if err != nil {
		return nil, err
	}
	err = table.Each(func(row Row) { rows = append(rows, slices.Clone(row.Cells)) })
	return rows, err
}

func TestCellsAsPeopleTypeThem(t *testing.T) {
	for line, want := range map[string]string{
		`a,19" rack,b`:             `a|19" rack|b`,
		`a, "b, ""c"" ,d" , "e" `:  `a|b, "c" ,d|e`,
		`"a," ,19" rack,`:          `a,|19" rack|`,
		"a, \"b\n# c\n\n\" ,d":     "a|b\n# c|d",
		"n\xe9,n\xe8,1\xa0024\xa0": "n%E9|n%E8|1\u00a0024",
	} {
		rows, err := cellsOf("host_a,b,c\n" + line + "\nlast")
		if err != nil || len(rows) != 2 || strings.Join(rows[0], "|") != want {
			t.Errorf("%q: got %q, %v; want %q", line, rows, err, want)
		}
	}
}

func TestReadsWhatACSVWriterWrites(t *testing.T) {
	cell := rapid.StringMatching(`x([a,;\t"\n #]{0,6}[x"])?`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(cell, 3, 3), 1, 4).Draw(t, "rows")
		var text strings.Builder
		out := csv.NewWriter(&text)
		out.Comma, out.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator"), rapid.Bool().Draw(t, "CRLF")
		if err := out.WriteAll(append([][]string{{"host_a", "b", "c"}}, want...)); err != nil {
			t.Fatal(err)
		}
		if got, err := cellsOf(text.String()); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q: got %q, %v", text.String(), got, err)
		}
	})
}

func BenchmarkAMillionPairs(b *testing.B) {
	for name, row := range map[string]string{
		"plain":  "gpu-0001,gpu-4095,48.123,17,0,0,\n",
		"quoted": `"worker0001";"worker4095";48,12;17;0;0;""` + "\n",
		"padded": `"gpu-0001", "gpu-4095", 48.12, 17, 0, 0, ""` + "\n",
	} {
		header := "host_a,host_b,busbw_gb_s,round,local_rank,wrong,error\n"
		if strings.Contains(row, ";") {
			header = strings.ReplaceAll(header, ",", ";")
		}
		text := header + strings.Repeat(row, MaxRows)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := readPairs(strings.NewReader(text), MaxRows); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
