// Package profile is the arithmetic of measuring a cost model: where to add points, and what they show.
package profile

import (
	"math"
	"slices"

	"gocomm/costmodel"
	"gocomm/internal/results"
)

const (
	// AlphaBytes is the largest of the sizes that give alpha.
	AlphaBytes = 64
	// leastBend is how far, as a fraction of its time, a point must lie from its neighbours' line.
	leastBend = 0.03
	// narrowest is the ratio of two sizes that are not worth a point between them.
	narrowest = 1.06
)

// NextAtBend returns the size at which one more point would help a curve most, or 0 if none would.
// The points are in order of size. allowed is asked about a size, and the point above it.
func NextAtBend(points []costmodel.Point, allowed func(size, above int64) bool) (next int64) {
	var best float64
	for i := 1; i < len(points) && len(points) > 2; i++ {
		low, high := float64(points[i-1].Bytes), float64(points[i].Bytes)
		// A corner at a point is modelled already. One between two points moves both off their lines.
		bend := min(offLine(points, i-1), offLine(points, i))
		size, worth := int64(math.Sqrt(low*high)), bend*math.Log(high/low)
		if bend > leastBend && high/low > narrowest && worth > best && allowed(size, points[i].Bytes) {
			next, best = size, worth
		}
	}
	return next
}

// offLine is infinite for the first and the last point, of which nothing is known.
func offLine(points []costmodel.Point, i int) float64 {
	if i == 0 || i == len(points)-1 {
		return math.Inf(1)
	}
	before, p, after := points[i-1], points[i], points[i+1]
	onLine := before.Time + (after.Time-before.Time)*float64(p.Bytes-before.Bytes)/float64(after.Bytes-before.Bytes)
	return math.Abs(p.Time-onLine) / max(p.Time, onLine, math.SmallestNonzeroFloat64)
}

// Unseen returns a size between two others on which halving their ratio does not land.
func Unseen(low, high int64) int64 { return low + (high-low)*3/5 }

// Summarise describes the model of points, and its error on others that it has not seen.
func Summarise(routine string, points, unseen []costmodel.Point) (results.Model, error) {
	model, err := costmodel.New(points)
	if err != nil {
		return results.Model{}, err
	}
	m := results.Model{Routine: routine}
	m.Alpha, m.Beta = model.AlphaBeta()
	m.Peak, m.HalfPeakBytes = halfPeak(points)
	var sizes []float64
	for _, p := range unseen {
		if predicted := model.Predict(p.Bytes); p.Time > 0 {
			miss := 100 * (predicted - p.Time) / p.Time
			m.Unseen = append(m.Unseen, results.Trial{Bytes: p.Bytes, Time: p.Time, Predicted: predicted, Error: miss})
			sizes = append(sizes, math.Abs(miss))
		}
	}
	if slices.Sort(sizes); len(sizes) > 0 {
		m.MedianError, m.MaxError = results.Some((sizes[len(sizes)/2]+sizes[(len(sizes)-1)/2])/2), &sizes[len(sizes)-1]
	}
	return m, nil
}

// halfPeak returns the highest algorithm bandwidth, and the size at which the curve first has half of
// it. A curve with a time of 0 has neither.
func halfPeak(points []costmodel.Point) (peakGBps *float64, bytes *int64) {
	rate := func(p costmodel.Point) float64 { return float64(p.Bytes) / p.Time }
	var peak float64
	for _, p := range points {
		peak = max(peak, rate(p))
	}
	if math.IsInf(peak, 0) {
		return nil, nil
	}
	// surplus is linear between points, and 0 where the rate is half the peak.
	surplus := func(p costmodel.Point) float64 { return float64(p.Bytes) - peak/2*p.Time }
	i := slices.IndexFunc(points, func(p costmodel.Point) bool { return surplus(p) >= 0 })
	size := points[i].Bytes
	if i > 0 {
		below, above := points[i-1], points[i]
		size = below.Bytes + int64(math.Round(float64(above.Bytes-below.Bytes)*surplus(below)/(surplus(below)-surplus(above))))
	}
	return results.Some(peak / 1e3), &size
}
