// Package costmodel predicts how long a collective takes, from measurements at other sizes.
// Times are in microseconds.
package costmodel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// maxTime, about 30 years, keeps every prediction and every sum of them finite.
const maxTime = 1e15

// Point is a measurement. Bytes is the larger buffer: for an all-gather, the gathered size.
type Point struct {
	Bytes int64
	Time  float64
}

// Model is a piecewise-linear curve through (0, 0) and measured points. It never changes, so
// goroutines may share it.
type Model struct {
	points []Point // by size, with the origin first
	tail   float64 // time per byte past the last point
}

// New returns the model of points, which may come in any order. A size given twice makes a step:
// the curve arrives at the first of its times and leaves from the last.
func New(points []Point) (*Model, error) {
	for _, p := range points {
		if p.Bytes < 0 {
			return nil, fmt.Errorf("the size %d is negative", p.Bytes)
		}
		if !(p.Time >= 0 && p.Time <= maxTime) {
			return nil, fmt.Errorf("the time for %d bytes, %g µs, is not between 0 and %g", p.Bytes, p.Time, maxTime)
		}
	}
	m := &Model{points: append([]Point{{}}, points...)}
	slices.SortStableFunc(m.points, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	last := m.last()
	if last.Bytes == 0 {
		return nil, errors.New("the model is empty: it has no time for any size above 0")
	}
	end := m.firstAtLeast(last.Bytes)
	from, to := m.points[end-1], m.points[end]
	m.tail = (to.Time - from.Time) / float64(to.Bytes-from.Bytes)
	if m.tail < 0 {
		m.tail = last.Time / float64(last.Bytes)
	}
	return m, nil
}

func (m *Model) last() Point { return m.points[len(m.points)-1] }

// firstAtLeast returns the first point of at least that size. A planner calls it millions of times,
// which is too often for a comparison through a function.
func (m *Model) firstAtLeast(bytes int64) int {
	low, high := 1, len(m.points)-1
	for low < high {
		if middle := (low + high) >> 1; m.points[middle].Bytes < bytes {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// Predict returns the time for a size, which is finite and never negative. Past the last point it
// continues the last segment, or if that falls, keeps the last point's bandwidth.
func (m *Model) Predict(bytes int64) float64 {
	if bytes <= 0 {
		return 0
	}
	if last := m.last(); bytes > last.Bytes {
		return last.Time + m.tail*float64(bytes-last.Bytes)
	}
	end := m.firstAtLeast(bytes)
	from, to := m.points[end-1], m.points[end]
	if bytes == to.Bytes {
		return to.Time
	}
	return max(0, from.Time+(to.Time-from.Time)*float64(bytes-from.Bytes)/float64(to.Bytes-from.Bytes))
}

// Extrapolates reports whether a size lies past the last point.
func (m *Model) Extrapolates(bytes int64) bool { return bytes > m.last().Bytes }

// Points returns a copy of the measured points, by size.
func (m *Model) Points() []Point { return slices.Clone(m.points[1:]) }

// AlphaBeta returns the curve's two constants. Alpha is the least time from 4 to 64 bytes, or with
// no point there, the time of the smallest. Beta is the largest point's time per 10⁹ bytes.
func (m *Model) AlphaBeta() (alpha, beta float64) {
	const smallest, largest = 4, 64
	alpha, found := m.points[m.firstAtLeast(1)].Time, false
	for _, p := range m.points {
		if p.Bytes >= smallest && p.Bytes <= largest && (!found || p.Time < alpha) {
			alpha, found = p.Time, true
		}
	}
	last := m.last()
	return alpha, last.Time / float64(last.Bytes) * 1e9
}
