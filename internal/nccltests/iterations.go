package nccltests

import (
	"math"
	"slices"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/job"
)

// MaxTimedIterations bounds -n with -I 1, which keeps an event and every rank's time for each.
const MaxTimedIterations = 100_000

// iterations is the report of -I for half a line. Its times are for one call.
type iterations struct {
	Skipped   int64   `json:"skipped_iterations"`
	Min       float64 `json:"min_us"`
	Max       float64 `json:"max_us"`
	Mean      float64 `json:"avg_us"`
	P50       float64 `json:"p50_us"`
	P95       float64 `json:"p95_us"`
	P99       float64 `json:"p99_us"`
	Deviation float64 `json:"stdev_us"`
	CV        float64 `json:"cv_pct"`
	// Times are those of the slowest rank in each iteration.
	Times     []float64   `json:"times_us"`
	ByProcess [][]float64 `json:"per_process_max_times_us,omitempty"`
}

// noteDetail keeps what -C and -I report of the batch that was just timed, for the next row. All ranks call it.
func (t *Table) noteDetail(j *job.Job, detail *backend.Detail) error {
	c := t.Config
	t.cpuTime = microseconds(detail.Enqueue, c.Iters*c.CallsPerGroup)
	if !c.PerIteration {
		return nil
	}
	byRank, err := job.Gather(j, detail.Iterations)
	if err == nil && j.Rank == 0 {
		t.iterations = summarize(byRank, max(t.Threads*t.GPUs, 1), c.CallsPerGroup, c.SkipIterations)
	}
	return err
}

func microseconds(took time.Duration, calls int64) float64 {
	return float64(took) / float64(time.Microsecond) / float64(calls)
}

func summarize(byRank [][]time.Duration, ranksPerProcess int, callsPerIteration, skip int64) *iterations {
	slowest := func(ranks [][]time.Duration) []float64 {
		times := make([]float64, len(ranks[0]))
		for _, own := range ranks {
			for i, took := range own {
				times[i] = max(times[i], microseconds(took, callsPerIteration))
			}
		}
		return times
	}
	s := &iterations{Skipped: skip, Times: slowest(byRank)}
	if len(byRank) > ranksPerProcess {
		for process := range slices.Chunk(byRank, ranksPerProcess) {
			s.ByProcess = append(s.ByProcess, slowest(process))
		}
	}
	sorted := slices.Sorted(slices.Values(s.Times[skip:]))
	n := len(sorted)
	nearestRank := func(percent int) float64 { return sorted[(n*percent+99)/100-1] }
	s.Min, s.Max, s.P50, s.P95, s.P99 = sorted[0], sorted[n-1], sorted[n/2], nearestRank(95), nearestRank(99)
	var sum, squares float64
	for _, took := range sorted {
		sum += took
	}
	s.Mean = sum / float64(n)
	for _, took := range sorted {
		squares += (took - s.Mean) * (took - s.Mean)
	}
	s.Deviation = math.Sqrt(squares / float64(n))
	if s.Mean > 0 {
		s.CV = 100 * s.Deviation / s.Mean
	}
	return s
}

func (s *iterations) String() (columns string) {
	if s == nil {
		return ""
	}
	for _, value := range []float64{s.Min, s.Max, s.P99, s.CV} {
		columns += "  " + fit(value, 7)
	}
	return columns
}
