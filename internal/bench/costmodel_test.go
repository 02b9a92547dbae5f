package bench

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gocomm/costmodel"
)

// traced returns the points of a doubling ladder, and those that following the bends adds to it.
func traced(cost func(bytes int64) float64) (points []costmodel.Point, added int) {
	for size := int64(4); size <= 1<<30; size *= 2 {
		points = append(points, costmodel.Point{Bytes: size, Time: cost(size)})
	}
	for ; added < 24; added++ {
		size := nextRefinement(points, func(int64, int64) bool { return true })
		if size == 0 {
			break
		}
		at := slices.IndexFunc(points, func(p costmodel.Point) bool { return p.Bytes > size })
		points = slices.Insert(points, at, costmodel.Point{Bytes: size, Time: cost(size)})
	}
	return points, added
}

func TestAStraightLineNeedsNoMorePointsAndGivesItsConstants(t *testing.T) {
	points, added := traced(func(bytes int64) float64 { return 10 + float64(bytes)/1e4 })
	m, err := summarise("allgather", points, []costmodel.Point{{Bytes: 1e5, Time: 25}, {Bytes: 1e6, Time: 100}, {Bytes: 9e5, Time: 100}})
	near := func(got, want float64) bool { return math.Abs(got/want-1) < 1e-3 }
	if err != nil || added != 0 || !near(m.Alpha, 10) || !near(m.Beta, 1e5) || !near(*m.Peak, 10) || !near(float64(*m.HalfPeakBytes), 1e5) {
		t.Errorf("%d points added: %+v, %v", added, m, err)
	}
	if !near(*m.MedianError, 10) || !near(*m.MaxError, 20) || !near(m.Unseen[0].Error, -20) {
		t.Errorf("%+v", m.Unseen)
	}
}

func TestAStepIsClosedIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		step, factor := rapid.Int64Range(1<<10, 1<<28).Draw(t, "step"), rapid.Float64Range(1.5, 4).Draw(t, "factor")
		points, _ := traced(func(bytes int64) float64 {
			time := 10 + float64(bytes)/1e4
			if bytes > step {
				time *= factor
			}
			return time
		})
		above := slices.IndexFunc(points, func(p costmodel.Point) bool { return p.Bytes > step })
		if low, high := points[above-1].Bytes, points[above].Bytes; float64(high)/float64(low) > 1.1 {
			t.Fatalf("the step lies anywhere from %d to %d", low, high)
		}
	})
}

func TestCallsThatTakeNoTimeGiveNoInfiniteFigure(t *testing.T) {
	points, _ := traced(func(int64) float64 { return 0 })
	if m, err := summarise("allreduce", points, points[:1]); err != nil || m.Peak != nil || m.HalfPeakBytes != nil || m.MedianError != nil {
		t.Errorf("%+v, %v", m, err)
	}
}
