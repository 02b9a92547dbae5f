package measure

import (
	"cmp"
	"slices"
	"time"

	"gocomm/internal/results"
)

// Sample is how long one batch took: averaged over the ranks, on the fastest, on the slowest, and on this one.
type Sample struct{ Mean, Fastest, Slowest, Own time.Duration }

// OverRanks says whose time stands for a batch.
type OverRanks int

// The choices of OverRanks.
const (
	MeanOfRanks OverRanks = iota
	FastestRank
	SlowestRank
	ThisRank
)

// Of returns the chosen time.
func (o OverRanks) Of(s Sample) time.Duration {
	return [...]time.Duration{MeanOfRanks: s.Mean, FastestRank: s.Fastest, SlowestRank: s.Slowest, ThisRank: s.Own}[o]
}

// OverBatches says which batch stands for a measurement. Its values are those of a row's statistic.
type OverBatches string

// The choices of OverBatches.
const (
	// Mean is for a single batch, whose time is divided by its calls.
	Mean OverBatches = results.Mean
	// Median is for an odd number of batches.
	Median OverBatches = results.Median
	Best   OverBatches = "best"
)

// Statistic turns samples into one time. Two times can be compared only if they have the same one.
type Statistic struct {
	Batches OverBatches
	Ranks   OverRanks
}

// Typical is the statistic of every time that may be compared with a benchmark's.
var Typical = Statistic{Median, MeanOfRanks}

// BestOnSlowestRank is for work that ends only when every rank has finished, and that noise can only slow.
var BestOnSlowestRank = Statistic{Best, SlowestRank}

// Result is the timed batches of one call.
type Result struct {
	Samples []Sample
	// Calls is the number in each batch.
	Calls     int64
	Statistic Statistic
}

// Sample returns the batch that the statistic picks.
func (r Result) Sample() Sample {
	sorted := r.sorted()
	if r.Statistic.Batches == Best {
		return sorted[0]
	}
	return sorted[(len(sorted)-1)/2]
}

// Microseconds returns the time of one call.
func (r Result) Microseconds() float64 { return r.PerCall(r.Statistic.Ranks.Of(r.Sample())) }

// PerCall turns the time of a batch into microseconds for one call.
func (r Result) PerCall(batch time.Duration) float64 {
	return float64(batch) / (float64(r.Calls) * float64(time.Microsecond))
}

// Spread returns the interquartile range of an odd number of batches, as a percentage of their median.
// A single batch has none.
func (r Result) Spread() *float64 {
	sorted, timeOf := r.sorted(), r.Statistic.Ranks.Of
	last := len(sorted) - 1
	median := timeOf(sorted[last/2])
	if last == 0 || median == 0 {
		return nil
	}
	quartile := func(q int) float64 { // exact, as last is even
		return float64(timeOf(sorted[last*q/4])+timeOf(sorted[(last*q+3)/4])) / 2
	}
	return results.Some(100 * (quartile(3) - quartile(1)) / float64(median))
}

func (r Result) sorted() []Sample {
	timeOf := r.Statistic.Ranks.Of
	return slices.SortedFunc(slices.Values(r.Samples), func(a, b Sample) int { return cmp.Compare(timeOf(a), timeOf(b)) })
}
