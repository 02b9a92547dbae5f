package diagnose

import (
	"slices"

	"gocomm/internal/gate"
)

// A healthy fabric has at most 1 bad pair in badPairsOneIn.
const badPairsOneIn = 20

// reference is the bandwidth that the sound peers reach. It is zero if all failed.
type reference struct {
	// typical is one of the bandwidths. Any that is below the threshold is slow.
	typical, threshold float64
	// outlier is a single bandwidth far above the rest, which was left out, or 0.
	outlier float64
}

// referenceOf sorts the bandwidths, and finds the highest one that is the median of all those within the
// tolerance of it. Slow peers do not lower it, however many they are.
//
// A peer's failure must never help the others to pass. A few failed peers therefore count as the fastest
// for the threshold, and a few bad ones as the slowest for the typical bandwidth.
//
// With many peers, a single bandwidth far above the rest is ignored. It is returned as the outlier,
// unless it is within twice the tolerance and nothing failed.
func referenceOf(values []float64, failed int, many bool, tolerance float64) (r reference) {
	if len(values) == 0 {
		return r
	}
	slices.Sort(values)
	var alone float64
	if last := len(values) - 1; many && last > 0 && values[last-1] < gate.Least(values[last], tolerance) {
		alone, values = values[last], values[:last]
	}
	n := len(values)
	onTop := min(failed, (n+failed)/badPairsOneIn)
	sound := 0
	for next := 1; next > sound; {
		sound = next
		r.threshold = gate.Least(values[min(n-sound+(sound+onTop)/2, n-1)], tolerance)
		slow, _ := slices.BinarySearch(values, r.threshold)
		next = n - slow
	}
	below := min(n+failed-sound, sound/(badPairsOneIn-1))
	r.typical = values[n-sound-below+(sound+below)/2]
	if failed > 0 || r.typical < gate.Least(gate.Least(alone, tolerance), tolerance) {
		r.outlier = alone
	}
	return r
}
