package diagnose

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"gocomm/internal/results"
	"gocomm/internal/results/stats"
)

// series is several measurements.
type series []*results.Measurement

func bandwidths(s series) []float64 {
	all := make([]float64, 0, len(s))
	for _, m := range s {
		if m.BusBW != nil {
			all = append(all, *m.BusBW)
		}
	}
	return all
}

// median leaves out the failures, and is 0 if all failed.
func (s series) median() float64 { return stats.MedianHigh(bandwidths(s)) }

// mostlyBroken reports whether any of the data was wrong, or at least half of the measurements failed.
func (s series) mostlyBroken() bool { return count(s, isWrong) > 0 || 2*count(s, isFailed) >= len(s) }

// fastest returns nil if nothing has a bandwidth.
func (s series) fastest() (best *results.Measurement) {
	for _, m := range s {
		if m.BusBW != nil && (best == nil || *m.BusBW > *best.BusBW) {
			best = m
		}
	}
	return best
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, each := range all {
		if is(each) {
			n++
		}
	}
	return n
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// groupBy keeps the order of the items, and of each key's first.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		i, known := index[key(item)]
		if !known {
			i, index[key(item)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// pValue is the binomial chance of k or more successes in n trials, for k above 0.
func pValue(k, n int, p float64) float64 {
	return mathext.RegIncBeta(float64(k), float64(n-k+1), min(p, 1))
}
