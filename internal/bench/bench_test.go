package bench

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
)

func TestSamplingIsLongEnoughAndBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		perCall := time.Duration(rapid.Int64Range(0, 1e10).Draw(t, "nanoseconds"))
		delayed := rapid.IntRange(0, 5).Draw(t, "the batch that is delayed")
		target := rapid.SampledFrom([]time.Duration{batchTarget, sharedMemoryBatchTarget}).Draw(t, "target")
		var spent time.Duration
		samples, calls, err := sampleWithinBudget(target, mostCalls, func(calls int64) (sample, error) {
			d := perCall * time.Duration(calls)
			if spent, delayed = spent+d, delayed-1; delayed == -1 {
				d += 20 * time.Millisecond
			}
			return sample{d, d, d, d}, nil
		})
		if err != nil || len(samples) < fewestBatches || len(samples)%2 == 0 {
			t.Fatalf("%d samples, %v", len(samples), err)
		}
		if median, _ := summarise(samples); median.mean != perCall*time.Duration(calls) || median.mean < target/2 && calls < mostCalls {
			t.Fatalf("the median of %d calls took %v", calls, median.mean)
		}
		if spent > max(min(2*sizeBudget, 2*(mostBatches+1)*max(target, perCall)), 5*perCall) {
			t.Fatalf("spent %v", spent)
		}
	})
}

func TestSingleCallsGoOnWhileTheMedianIsDisturbed(t *testing.T) {
	for want, seconds := range map[int][]time.Duration{3: {1, 2, 1}, 5: {2, 1, 2, 1, 1}, 9: {1, 2, 2, 2, 2, 2, 2, 2, 2}} {
		samples, _ := sampleOneByOne(func(int64) (s sample, _ error) {
			s.mean, s.slowest, seconds = seconds[0]*time.Second, time.Second, seconds[1:]
			return s, nil
		})
		if len(samples) != want {
			t.Errorf("%d samples, want %d", len(samples), want)
		}
	}
}

func TestSpreadIsTheInterquartileRange(t *testing.T) {
	for want, means := range map[float64][]time.Duration{15: {120, 90, 100}, 20: {100, 5000, 110, 1, 90}} {
		var samples []sample
		for _, mean := range means {
			samples = append(samples, sample{mean: mean, slowest: 2 * mean})
		}
		if median, spread := summarise(samples); median != (sample{mean: 100, slowest: 200}) || *spread != want {
			t.Errorf("%v: %+v, %v", means, median, *spread)
		}
	}
}

func TestPlannedPointsAreDistinctAndWithinTheirSizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, ranks := rapid.SampledFrom(routine.All()).Draw(t, "routine"), rapid.IntRange(1, 40).Draw(t, "ranks")
		config := Config{Types: dtype.Types(), Ops: dtype.Ops()[:2], Placement: BothPlacements}
		sizes := []int64{rapid.Int64Range(0, 3000).Draw(t, "size")}
		for range 5 {
			sizes = append(sizes, sizes[len(sizes)-1]+rapid.Int64Range(1, 300).Draw(t, "step"))
		}
		p := newSweepPlan(config, r, sizes, []*stage{{team: &team{groups: groups.Strided(ranks, ranks, 1)}}})
		send, recv := extents(p.points)
		seen := map[point]bool{}
		for _, pt := range p.points {
			split := r.Blocks(ranks) > 1
			if seen[pt] || pt.Count == 0 || pt.bytes() > sizes[5] || split && pt.BlockBytes()%16 != 0 {
				t.Fatalf("%v", pt)
			}
			seen[pt] = true
			bytes, capacity := pt.bytes(), recv
			if pt.placement == results.OutOfPlace {
				bytes, capacity = pt.sendBytes(), send
			}
			if stride, count := slots(bytes, capacity); count < 1 || stride < bytes || (count-1)*stride+bytes > capacity {
				t.Fatalf("%v: %d slots of %d in %d", pt, count, stride, capacity)
			}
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
