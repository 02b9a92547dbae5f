package diagnose

import (
	"slices"

	"gocomm/internal/gate"
)

// strayOneIn is the share of pairs, as 1 in so many, that may be bad in a healthy fabric.
const strayOneIn = 20

// reference is what the sound ones among some peers reach. It is zero if none has a bandwidth.
type reference struct {
	// typical is one of the bandwidths, and least is the lowest that is not slow.
	typical, least float64
	// outlier is a single bandwidth far above the rest, which was left out, or 0.
	outlier float64
}

// referenceOf finds the highest bandwidth that is the median of all those that are not slow beside it.
// So slow peers do not pull it down, however many they are. It sorts the bandwidths.
//
// Breaking a peer must never help the others to pass. A few failed peers therefore count as the fastest
// in finding the least, and a few bad ones as the slowest in finding the typical.
//
// Among many peers, one measurement with no other near it does not condemn the rest. It is passed
// over, and kept as the outlier unless it is within twice the tolerance and nothing has failed.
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
	onTop := min(failed, (n+failed)/strayOneIn)
	sound := 0
	for next := 1; next > sound; {
		sound = next
		r.least = gate.Least(values[min(n-sound+(sound+onTop)/2, n-1)], tolerance)
		slow, _ := slices.BinarySearch(values, r.least)
		next = n - slow
	}
	below := min(n+failed-sound, sound/(strayOneIn-1))
	r.typical = values[n-sound-below+(sound+below)/2]
	if failed > 0 || r.typical < gate.Least(gate.Least(alone, tolerance), tolerance) {
		r.outlier = alone
	}
	return r
}
