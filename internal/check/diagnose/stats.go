package diagnose

import (
	"math"
	"slices"

	"gocomm/internal/results"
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

// fastest returns nil if nothing has a bandwidth.
func (s series) fastest() (best *results.Measurement) {
	for _, m := range s {
		if m.BusBW != nil && (best == nil || *m.BusBW > *best.BusBW) {
			best = m
		}
	}
	return best
}

// median sorts the values and returns one of them, or 0 if there are none.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func count[T any](all []T, is func(T) bool) (n int) {
	for _, each := range all {
		if is(each) {
			n++
		}
	}
	return n
}

func share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// pValue is the chance of k or more successes in n trials, for k above 0.
func pValue(k, n int, p float64) (chance float64) {
	if p == 0 || p == 1 {
		return p
	}
	logFactorial := func(x int) float64 {
		value, _ := math.Lgamma(float64(x + 1))
		return value
	}
	for i := k; i <= n; i++ {
		chance += math.Exp(logFactorial(n) - logFactorial(i) - logFactorial(n-i) + float64(i)*math.Log(p) + float64(n-i)*math.Log1p(-p))
	}
	return chance
}
