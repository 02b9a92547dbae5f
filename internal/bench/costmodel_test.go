package bench

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gocomm/costmodel"
	"gocomm/internal/results"
)

// tracedRows returns the rows of the base sizes, and those that refinement adds to them.
func tracedRows(measure func(bytes int64) results.Row) (rows []results.Row, added int) {
	for size := int64(4); size <= 1<<30; size *= 2 {
		rows = append(rows, measure(size))
	}
	for ; added < maxRefinements; added++ {
		size := nextRefinement(rows, func(int64, int64) bool { return true })
		if size == 0 {
			break
		}
		at := slices.IndexFunc(rows, func(row results.Row) bool { return row.Bytes > size })
		rows = slices.Insert(rows, at, measure(size))
	}
	return rows, added
}

func traced(cost func(bytes int64) float64) (points []costmodel.Point, added int) {
	rows, added := tracedRows(func(bytes int64) results.Row { return results.Row{Bytes: bytes, Time: cost(bytes)} })
	return pointsOf(rows), added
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

func TestAStepOnTheSlowestRankIsFoundAmongNoisySmallSizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		step := rapid.Int64Range(1<<20, 1<<27).Draw(t, "step")
		rows, added := tracedRows(func(bytes int64) results.Row {
			row := results.Row{Bytes: bytes, Time: 10 + float64(bytes)/1e4}
			if bytes < 1<<14 {
				row.Time *= rapid.Float64Range(0.95, 1.05).Draw(t, "noise")
				row.Spread = results.Some(25.0)
			}
			row.TimeMax = row.Time
			if bytes > step {
				row.TimeMax *= 1.6
			}
			return row
		})
		above := slices.IndexFunc(rows, func(row results.Row) bool { return row.Bytes > step })
		if low, high := rows[above-1].Bytes, rows[above].Bytes; float64(high)/float64(low) > 1.1 || added > 8 {
			t.Fatalf("after %d more points, the step lies anywhere from %d to %d", added, low, high)
		}
	})
}

func TestNoiseCannotShortenTheLineThatPredictsLargerSizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		points, _ := traced(func(bytes int64) float64 {
			if bytes < 1<<28 {
				return float64(bytes)
			}
			return float64(bytes) * rapid.Float64Range(0.9, 1.1).Draw(t, "noise")
		})
		model, err := costmodel.New(points)
		if err != nil {
			t.Fatal(err)
		}
		if ratio := model.Predict(16<<30) / (16 << 30); math.Abs(ratio-1) > 0.3 {
			t.Fatalf("10%% of noise gives %.2f times the true time at 16 times the last size", ratio)
		}
	})
}

func TestCallsThatTakeNoTimeGiveNoInfiniteFigure(t *testing.T) {
	points, _ := traced(func(int64) float64 { return 0 })
	if m, err := summarise("allreduce", points, points[:1]); err != nil || m.Peak != nil || m.HalfPeakBytes != nil || m.MedianError != nil {
		t.Errorf("%+v, %v", m, err)
	}
}
