package measure

import (
	"math"
	"slices"
	"time"
)

const (
	// sampleBudget is the time for the batches of one call, unless minBatches take longer.
	sampleBudget           = 70 * time.Millisecond
	minBatches, maxBatches = 3, 15
	maxSingleCalls         = 41
	// minSettledBatches is the fewest whose interquartile range says anything about their noise.
	minSettledBatches = 5
	// maxNoisyCalls is how many single calls may be timed past the budget, to outnumber disturbed ones.
	maxNoisyCalls = 9
)

// RunBatch times a batch of so many calls on all ranks.
type RunBatch func(calls int64) (Sample, error)

// Sampler decides how many batches to time, and how many calls each has. It goes by times that all
// ranks hold exactly, so they all decide alike.
type Sampler func(run RunBatch) (samples []Sample, calls int64, err error)

// Fixed times so many batches of so many calls.
func Fixed(batches int, calls int64) Sampler {
	return func(run RunBatch) ([]Sample, int64, error) {
		samples := make([]Sample, batches)
		for i := range samples {
			s, err := run(calls)
			if err != nil {
				return nil, 0, err
			}
			samples[i] = s
		}
		return samples, calls, nil
	}
}

// Adaptive finds how many calls make a batch last about as long as Target, and times an odd number of such batches.
type Adaptive struct {
	Target   time.Duration
	MaxCalls int64
	// Precision, unless it is 0, ends the sampling early once the median's standard error is below that percentage.
	Precision float64
}

// Sample is a Sampler.
func (a Adaptive) Sample(run RunBatch) (samples []Sample, calls int64, err error) {
	for calls = 1; wantsMore(samples, maxBatches) && !a.settled(samples); {
		s, err := run(calls)
		if err != nil {
			return nil, 0, err
		}
		samples = append(samples, s)
		// Any short batch starts the count again, so one that was delayed cannot settle the length.
		if s.Slowest < a.Target/2 && calls < a.MaxCalls {
			growth := min(float64(a.Target)/float64(max(s.Slowest, 1)), 100)
			samples, calls = nil, min(int64(math.Ceil(float64(calls)*growth)), a.MaxCalls)
		}
	}
	return samples, calls, nil
}

// settled takes the standard error to be the interquartile range over √n. For normal noise it is 0.93 of that.
func (a Adaptive) settled(samples []Sample) bool {
	if len(samples) < minSettledBatches || len(samples)%2 == 0 {
		return false
	}
	spread := Result{Samples: samples, Statistic: Typical}.Spread()
	return spread != nil && *spread/math.Sqrt(float64(len(samples))) < a.Precision
}

// SingleCalls times an odd number of calls one by one. It goes past the budget while so many were
// disturbed that the median is not near the best.
func SingleCalls(run RunBatch) (samples []Sample, calls int64, err error) {
	noisy := func() bool {
		median := Result{Samples: samples, Statistic: Typical}.Sample()
		return slices.ContainsFunc(samples, func(s Sample) bool { return s.Mean+s.Mean/10 < median.Mean })
	}
	for wantsMore(samples, maxSingleCalls) || len(samples) < maxNoisyCalls && noisy() {
		s, err := run(1)
		if err != nil {
			return nil, 0, err
		}
		samples = append(samples, s)
	}
	return samples, 1, nil
}

func wantsMore(samples []Sample, limit int) bool {
	var spent time.Duration
	for _, s := range samples {
		spent += s.Slowest
	}
	return len(samples) < minBatches || len(samples)%2 == 0 || spent < sampleBudget && len(samples) < limit
}
