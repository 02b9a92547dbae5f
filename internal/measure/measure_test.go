package measure

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAdaptiveBatchesAreLongEnoughAndBounded(t *testing.T) {
	const maxCalls = 1 << 20
	rapid.Check(t, func(t *rapid.T) {
		perCall := time.Duration(rapid.Int64Range(0, 1e10).Draw(t, "nanoseconds"))
		delayed := rapid.IntRange(0, 5).Draw(t, "the batch that is delayed")
		target := rapid.SampledFrom([]time.Duration{time.Millisecond, 8 * time.Millisecond}).Draw(t, "target")
		var spent time.Duration
		samples, calls, err := Adaptive(target, maxCalls)(func(calls int64) (Sample, error) {
			d := perCall * time.Duration(calls)
			spent, delayed = spent+d, delayed-1
			if delayed == -1 {
				d += 20 * time.Millisecond
			}
			return Sample{d, d, d, d}, nil
		})
		if err != nil || len(samples) < minBatches || len(samples)%2 == 0 {
			t.Fatalf("%d samples, %v", len(samples), err)
		}
		median := Result{Samples: samples, Statistic: Typical}.Sample().Mean
		if median != perCall*time.Duration(calls) || median < target/2 && calls < maxCalls {
			t.Fatalf("the median of %d calls took %v", calls, median)
		}
		if spent > max(min(2*sampleBudget, 2*(maxBatches+1)*max(target, perCall)), 5*perCall) {
			t.Fatalf("spent %v", spent)
		}
	})
}

func TestSingleCallsGoOnWhileTheMedianIsDisturbed(t *testing.T) {
	for want, seconds := range map[int][]time.Duration{3: {1, 2, 1}, 5: {2, 1, 2, 1, 1}, 9: {1, 2, 2, 2, 2, 2, 2, 2, 2}} {
		samples, _, _ := SingleCalls(func(int64) (s Sample, _ error) {
			s.Mean, s.Slowest, seconds = seconds[0]*time.Second, time.Second, seconds[1:]
			return s, nil
		})
		if len(samples) != want {
			t.Errorf("%d samples, want %d", len(samples), want)
		}
	}
}

func TestSpreadIsTheInterquartileRange(t *testing.T) {
	for want, means := range map[float64][]time.Duration{15: {120, 90, 100}, 20: {100, 5000, 110, 1, 90}} {
		r := Result{Statistic: Typical}
		for _, mean := range means {
			r.Samples = append(r.Samples, Sample{Mean: mean, Slowest: 2 * mean})
		}
		if r.Sample() != (Sample{Mean: 100, Slowest: 200}) || *r.Spread() != want {
			t.Errorf("%v: %+v, %v", means, r.Sample(), *r.Spread())
		}
	}
}

func TestTheStatisticPicksTheBatchAndTheRank(t *testing.T) {
	samples := []Sample{{Mean: 4000, Fastest: 1000, Slowest: 9000, Own: 3000}, {6000, 5000, 7000, 7000}, {8000, 2000, 12000, 2000}}
	for statistic, want := range map[Statistic]float64{
		Typical: 3, BestOnSlowestRank: 3.5, {Best, MeanOfRanks}: 2, {Median, FastestRank}: 1, {Median, ThisRank}: 1.5,
	} {
		if got := (Result{Samples: samples, Calls: 2, Statistic: statistic}).Microseconds(); got != want {
			t.Errorf("%v: got %v, want %v", statistic, got, want)
		}
	}
}

func TestSlotsLieInsideTheBuffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.Int64Range(0, 5000).Draw(t, "capacity")
		bytes := rapid.Int64Range(0, capacity).Draw(t, "bytes")
		if stride, count := slots(bytes, capacity); count < 1 || stride < bytes || stride%16 != 0 || (count-1)*stride+bytes > capacity {
			t.Fatalf("%d slots of %d", count, stride)
		}
	})
}

func TestAnOrdinaryBatchReportsNoProgress(t *testing.T) {
	// The estimate is a warm-up's, which may include seconds of connecting.
	if got := callsPerBeat(120*time.Second, 300*time.Millisecond); got != 25 {
		t.Errorf("a beat every %d calls", got)
	}
	if never, always := callsPerBeat(0, time.Second), callsPerBeat(time.Second, time.Hour); never != 0 || always != 1 {
		t.Errorf("%d with no timeout, and %d for slow calls", never, always)
	}
}
