// Package stats has the median that every command uses.
package stats

import (
	"slices"

	"github.com/aclements/go-moremath/stats"
)

// Median sorts the values, and returns their median: for an even number, halfway between the middle two.
// It returns NaN if there are none.
func Median(values []float64) float64 {
	slices.Sort(values)
	return stats.Sample{Xs: values, Sorted: true}.Quantile(0.5)
}

// MedianLow sorts the values, and returns the lower of the middle two, or 0 if there are none. A gate
// uses it for times, so that a half which is slow does not lower the standard.
func MedianLow(values []float64) float64 { return sortedAt(values, (len(values)-1)/2) }

// MedianHigh is MedianLow for bandwidths: it returns the higher of the middle two.
func MedianHigh(values []float64) float64 { return sortedAt(values, len(values)/2) }

func sortedAt(values []float64, i int) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[i]
}
