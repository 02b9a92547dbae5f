package measure

import (
	"math"
	"math/rand/v2"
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
		precision := rapid.SampledFrom([]float64{0, 3}).Draw(t, "precision")
		var spent time.Duration
		samples, calls, err := Adaptive{Target: target, MaxCalls: maxCalls, Precision: precision}.Sample(func(calls int64) (Sample, error) {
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

func TestSamplingStopsOnceTheMedianHasSettled(t *testing.T) {
	steady, twoSpeeds := []time.Duration{1000, 1010, 990}, []time.Duration{1000, 1500}
	for name, c := range map[string]struct {
		precision    float64
		microseconds []time.Duration // over and over
		want         int
	}{
		"steady":            {3, steady, 5},
		"no precision":      {0, []time.Duration{1000}, 15},
		"one delayed batch": {3, []time.Duration{1000, 9000, 1000, 1000, 1000}, 5},
		"a slow start":      {3, []time.Duration{2000, 1500, 1000, 1000, 1000, 1000, 1000, 1000, 1000}, 9},
		"two speeds":        {3, twoSpeeds, 15},
	} {
		var batch int
		samples, _, _ := Adaptive{Target: time.Millisecond, MaxCalls: 1, Precision: c.precision}.Sample(func(int64) (Sample, error) {
			d := c.microseconds[batch%len(c.microseconds)] * time.Microsecond
			batch++
			return Sample{d, d, d, d}, nil
		})
		if len(samples) != c.want {
			t.Errorf("%s: %d batches, want %d", name, len(samples), c.want)
		}
	}
}

func TestStoppingEarlyNeitherShiftsTheMedianNorPassesThePrecision(t *testing.T) {
	const launches, precision = 2000, 3
	// medianError returns the mean and the root mean square of the error, in percent.
	medianError := func(a Adaptive, noise float64) (mean, rms float64) {
		random := rand.New(rand.NewPCG(1, 2))
		for range launches {
			samples, calls, _ := a.Sample(func(calls int64) (Sample, error) {
				d := time.Duration(float64(calls) * 1000 * math.Exp(noise*random.NormFloat64()))
				return Sample{d, d, d, d}, nil
			})
			off := 100 * math.Log(Result{Samples: samples, Calls: calls, Statistic: Typical}.Microseconds())
			mean, rms = mean+off/launches, rms+off*off/launches
		}
		return mean, math.Sqrt(rms)
	}
	for _, noise := range []float64{0.01, 0.05, 0.1, 0.2} {
		sampler := Adaptive{Target: time.Millisecond, MaxCalls: 1 << 20}
		_, full := medianError(sampler, noise)
		sampler.Precision = precision
		if shift, early := medianError(sampler, noise); math.Abs(shift) > 0.5 || early > math.Hypot(full, precision) {
			t.Errorf("noise of %v: a shift of %.2f%%, and an error of %.2f%% where all batches give %.2f%%", noise, shift, early, full)
		}
	}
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
