package sheet_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/input/sheet"
)

func readCurve(text string) (points []string, err error) {
	size := &sheet.Column{Names: []string{"bytes"}, Key: true}
	time := &sheet.Column{Names: []string{"time_us"}, Key: true}
	table, err := sheet.Read(strings.NewReader(text), size, time)
	if err != nil {
		return nil, err
	}
	if err := table.Require(size, time); err != nil {
		return nil, err
	}
	err = table.Each(func(row sheet.Row) {
		bytes, _ := row.Bytes(size)
		microseconds, known := row.Decimal(time)
		if !known {
			row.Refuse(time, "is not a time")
		}
		points = append(points, fmt.Sprint(bytes, microseconds))
	})
	return points, err
}

func Example() {
	fmt.Println(readCurve("Cluster A\nTime (us);Bytes\n12,5;1K\n1.234;32M\n"))
	// Output: [1024 12.5 33554432 1234] <nil>
}

func TestDecimals(t *testing.T) {
	for text, want := range map[string]string{
		"bytes,time_us\n8,1.234":                          "8 1.234",
		"bytes,time_us\n8,.5\n8,0\n8,+7":                  "8 0.5|8 0|8 7",
		"bytes,time_us\n8,1.5E-03\n8,2e3":                 "8 0.0015|8 2000",
		"bytes,time_us\n8,\"1,234\"\n8,\"1,234.5\"":       "8 1234|8 1234.5",
		"bytes,time_us\n8,\"1,234\"\n8,\"0,125\"":         "8 1.234|8 0.125",
		"bytes;time_us\n8;1,234\n8;1.234,5\n8;1,5e2":      "8 1.234|8 1234.5|8 150",
		"bytes;time_us\n8;1.234\n8;1234.567":              "8 1.234|8 1234.567",
		"bytes\ttime_us\n8\t1.234\n8\t1\u202f234,5":       "8 1234|8 1234.5",
		"bytes,time_us\n8,\"1,234,567\"\n8,\"1 234.125\"": "8 1.234567e+06|8 1234.125",
	} {
		if got, err := readCurve(text); err != nil || strings.Join(got, "|") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestRefusedCurves(t *testing.T) {
	for text, want := range map[string]string{
		"8,1.5":                                "one of the columns bytes, time_us",
		"title\nbytes,time\n8,1":               "line 2: the header has no time_us column",
		"bytes,time_us\n8,?":                   `line 2, column "time_us": "?" is not a time`,
		"bytes,time_us\n8,-1":                  `"-1" is not a number`,
		"bytes,time_us\n8,NaN":                 `"NaN" is not a number`,
		"bytes,time_us\n8,0x1p2":               `"0x1p2" is not a number`,
		"bytes,time_us\n8,1e999":               "above the largest",
		"bytes,time_us\n8,\"1,234\"":           `"1,234" could have`,
		"bytes;time_us\n8;1.234":               `"1.234" could have`,
		"bytes;time_us\n8;1.5\n8;2,5\n8;1,234": `line 4, column "time_us": "1,234" could have`,
	} {
		if _, err := readCurve(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want one with %q", text, err, want)
		}
	}
}

func TestDecimalsReadTheSameInEitherLocale(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, want := "bytes,time_us\n0,0.5\n", []string{"0 0.5"}
		for _, thousandths := range rapid.SliceOf(rapid.Int64Range(0, 1e12)).Draw(t, "times") {
			time := float64(thousandths) / 1000
			text += "8," + strconv.FormatFloat(time, rapid.SampledFrom([]byte("feE")).Draw(t, "form"), -1, 64) + "\n"
			want = append(want, fmt.Sprint(8, time))
		}
		for _, text := range []string{text, strings.NewReplacer(",", ";", ".", ",").Replace(text)} {
			if got, err := readCurve(text); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q: got %v, %v; want %v", text, got, err, want)
			}
		}
	})
}

func FuzzDecimals(f *testing.F) {
	f.Add("bytes;time_us\n1K;1.234,5\n8;1,234\n8;2e-3")
	f.Fuzz(func(t *testing.T, text string) {
		points, err := readCurve(text)
		if err != nil {
			return
		}
		for _, point := range points {
			var bytes, time float64
			if _, err := fmt.Sscan(point, &bytes, &time); err != nil || !(min(bytes, time) >= 0 && max(bytes, time) <= sheet.MaxNumber) {
				t.Fatalf("out of range: %s", point)
			}
		}
	})
}
