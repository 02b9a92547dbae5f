package analyze

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gocomm/internal/workload/c10d"
)

const sharedData = "../../../shared/data"

func sources(t *testing.T) []string {
	text, err := os.ReadFile(filepath.Join(sharedData, "SOURCES.tsv"))
	if err != nil {
		t.Skip("needs the shared folder")
	}
	return strings.Split(string(text), "\n")
}

var (
	listedRank   = regexp.MustCompile(`^(traces/\S+\.gz)\t.*\trank (\d+) of (\d+);`)
	listedSums   = regexp.MustCompile(`nccl kernels=(\d+) sum_us=(\S+) union_us=\S+ exposed_us=([\d.]+)`)
	listedOnHost = regexp.MustCompile(`(gloo:\w+) x(\d+)(?: input_bytes=(\d+))? us=([\d.]+)`)
)

func number(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func TestEveryTraceOnSharedData(t *testing.T) {
	checked := 0
	for _, line := range sources(t) {
		listed := listedRank.FindStringSubmatch(line)
		if listed == nil {
			continue
		}
		doc := analyzed(t, nil, filepath.Join(sharedData, listed[1]))
		r := doc.PerRank[0]
		if r.Rank != int(number(listed[2])) || doc.Ranks != int(number(listed[3])) || len(doc.Stragglers) > 0 || r.Wait != nil {
			t.Errorf("%s: got %+v of %d", listed[1], r, doc.Ranks)
		}
		if sums := listedSums.FindStringSubmatch(line); sums != nil {
			checked++
			if r.Calls != int(number(sums[1])) || r.Comm != number(sums[2]) || r.Exposed != number(sums[3]) {
				t.Errorf("%s: got %+v, want %s", listed[1], r, sums[0])
			}
		}
		for _, want := range listedOnHost.FindAllStringSubmatch(line, -1) {
			checked++
			var calls, bytes, time float64
			for _, row := range doc.Calls {
				if n := float64(row.Calls); row.Routine == c10d.Routine(want[1]) {
					calls, bytes, time = calls+n, bytes+n*float64(orZero(row.InBytes)), time+n*row.Time
				}
			}
			if calls != number(want[2]) || bytes != number(want[3]) || !near(time, number(want[4])) {
				t.Errorf("%s: got %v calls, %v B, %v µs; want %s", listed[1], calls, bytes, time, want[0])
			}
		}
	}
	if checked < 37 {
		t.Errorf("only %d answers were found in the list", checked)
	}
}

func TestWholeJobsOnSharedData(t *testing.T) {
	sources(t)
	for folder, want := range map[string]struct{ stragglers, culprits []int }{
		"traces/v100-dlrm-8ranks":       {stragglers: []int{7}},
		"traces/gloo-4ranks":            {stragglers: []int{2}},
		"traces/gloo-4ranks/fr":         {culprits: []int{2}},
		"traces/gloo-4ranks/fr-json":    {culprits: []int{2}},
		"flight-recorder/gpu_error_1st": {culprits: []int{12, 14}},
		"flight-recorder/lock_gil_1st":  {culprits: []int{9, 14}},
	} {
		doc := analyzed(t, nil, filepath.Join(sharedData, folder))
		if !slices.Equal(named(doc), want.stragglers) || !slices.Equal(orZero(doc.Hang).Culprits, want.culprits) || len(doc.MissingRanks) > 0 {
			t.Errorf("%s: got %q", folder, doc.Answer)
		}
	}
}
