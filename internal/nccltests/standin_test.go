package nccltests

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/bench"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

func TestAValueFillsItsColumnAndReadsBack(t *testing.T) {
	for value, want := range map[float64]string{0: "   0.00", 9999.994: "9999.99", 9999.996: "10000.0", 123456.7: " 123457", 12345678: "1.2e+07"} {
		if got := fit(value, 7); got != want {
			t.Errorf("%v: got %q, want %q", value, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		value, width := math.Pow(10, rapid.Float64Range(-4, 12).Draw(t, "exponent")), rapid.IntRange(6, 7).Draw(t, "width")
		text, tolerance := fit(value, width), 0.005+value*1e-4
		if strings.Contains(text, "e") {
			tolerance = value / 2
		}
		if read, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || len(text) != width || math.Abs(read-value) > tolerance {
			t.Fatalf("%v gives %q", value, text)
		}
	})
}

func TestTheFooterAveragesBothHalvesAndPassesFromNineTenths(t *testing.T) {
	for least, verdict := range map[float64]string{2.22: "OK", 2.23: "FAILED"} {
		table := &Table{Config: Config{Sweep: bench.Sweep{Routines: []routine.Routine{routine.Broadcast}, Paired: true}}, MinBusBW: &least}
		row := results.Row{Routine: "broadcast", DType: "float16", Root: new(int), GroupSize: 4, Bytes: 3000, Count: 1500}
		out, in := row, row
		out.Placement, out.Time, out.Wrong, out.WrongRanks = results.OutOfPlace, 1, results.Some[int64](1234567), 3
		in.Placement, in.Time = results.InPlace, 3
		text, err := results.Render(table, &results.Document{Complete: true, Results: []results.Row{out, in}})
		want := "        3000          1500      half    none       0     1.00    3.00    3.00  1.23457e+06     3.00    1.00    1.00    N/A\n" +
			"# Out of bounds values : 3 FAILED\n# Avg bus bandwidth    : 2 " + verdict + "\n"
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%v\n%s", err, text)
		}
	}
}

func TestIterationsAreThoseOfTheSlowestRank(t *testing.T) {
	const us = time.Microsecond
	byRank := [][]time.Duration{{90 * us, 2 * us, 8 * us, 2 * us, 2 * us}, {0, 4 * us, 0, 0, 0}, {0, 0, 0, 12 * us, 0}, {0, 0, 0, 0, 16 * us}}
	s := summarize(byRank, 2, 2, 1)
	got := fmt.Sprint(s.Times, s.ByProcess, s.Mean, s.P50, s.P95) + s.String()
	if want := "[45 2 4 6 8] [[45 2 4 1 1] [0 0 0 6 8]] 5 6 8     2.00     8.00     8.00    44.72"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestMemoryHasNCCLTestsUnits(t *testing.T) {
	got := (&memoryUse{initialization: 600 << 20, buffers: 3 << 29, collective: -10240}).String()
	if want := "# GPU memory usage     : Initialization 600 MB | User-Allocated 1.50 GB | Collective -10.0 KB | Total  2.09 GB\n"; got != want {
		t.Errorf("\n got %swant %s", got, want)
	}
}
