package bench

import (
	"math"
	"slices"

	"gocomm/costmodel"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
)

const (
	// alphaBytes is the largest of the sizes that give alpha.
	alphaBytes = 64
	// minDeviation is how far, as a fraction of its time, a point must lie from its neighbours' line, beyond its noise.
	minDeviation = 0.03
	// minRatio is the ratio of two sizes that are too close to need a point between them.
	minRatio = 1.06
)

// nextRefinement returns the size at which one more point would help a curve most, or 0 if none would.
// The rows are in order of size. allowed is asked about a size, and the point above it.
//
// The last two points get none between them. Their line predicts every larger size, and the closer
// they are, the more their noise tilts it.
func nextRefinement(rows []results.Row, allowed func(size, above int64) bool) (next int64) {
	var best float64
	for i := 1; i < len(rows)-1; i++ {
		low, high := float64(rows[i-1].Bytes), float64(rows[i].Bytes)
		// A corner at a point is modelled already. One between two points moves both off their lines.
		deviation := min(deviationAt(rows, i-1), deviationAt(rows, i))
		size, worth := int64(math.Sqrt(low*high)), deviation*math.Log(high/low)
		if deviation > minDeviation && high/low > minRatio && worth > best && allowed(size, rows[i].Bytes) {
			next, best = size, worth
		}
	}
	return next
}

// deviationAt is infinite for the first point, of which nothing is known. It looks at the slowest rank's
// times too, which a plan uses. Half of the point's spread is noise, and more points would only chase that.
func deviationAt(rows []results.Row, i int) float64 {
	if i == 0 {
		return math.Inf(1)
	}
	before, p, after := rows[i-1], rows[i], rows[i+1]
	offLine := func(timeBefore, time, timeAfter float64) float64 {
		onLine := timeBefore + (timeAfter-timeBefore)*float64(p.Bytes-before.Bytes)/float64(after.Bytes-before.Bytes)
		return math.Abs(time-onLine) / max(time, onLine, math.SmallestNonzeroFloat64)
	}
	deviation := max(offLine(before.Time, p.Time, after.Time), offLine(before.TimeMax, p.TimeMax, after.TimeMax))
	if p.Spread != nil {
		deviation -= *p.Spread / 100 / 2
	}
	return deviation
}

// pointsOf returns the curve of the rows' mean times.
func pointsOf(rows []results.Row) []costmodel.Point {
	points := make([]costmodel.Point, len(rows))
	for i, row := range rows {
		points[i] = costmodel.Point{Bytes: row.Bytes, Time: row.Time}
	}
	return points
}

// heldOutSize returns a size between two others that refinement does not choose.
func heldOutSize(low, high int64) int64 { return low + (high-low)*3/5 }

// summarise describes the model of points, and its error on others that were held out.
func summarise(routine string, points, heldOut []costmodel.Point) (results.Model, error) {
	model, err := costmodel.New(points)
	if err != nil {
		return results.Model{}, err
	}
	m := results.Model{Routine: routine}
	m.Alpha, m.Beta = model.AlphaBeta()
	m.Peak, m.HalfPeakBytes = halfPeak(points)
	var misses []float64
	for _, p := range heldOut {
		if predicted := model.Predict(p.Bytes); p.Time > 0 {
			miss := 100 * (predicted - p.Time) / p.Time
			m.Unseen = append(m.Unseen, results.HeldOut{Bytes: p.Bytes, Time: p.Time, Predicted: predicted, Error: miss})
			misses = append(misses, math.Abs(miss))
		}
	}
	if len(misses) > 0 {
		m.MedianError, m.MaxError = results.Some(stats.Median(misses)), results.Some(slices.Max(misses))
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
