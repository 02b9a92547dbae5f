package prefetch

import (
	"cmp"
	"slices"

	"gocomm/costmodel"
)

// effort bounds the search's work for each all-gather, which keeps its time linear.
type effort struct {
	detail   int // every group up to this length is tried, and then lengths 1/detail apart
	partials int // kept for each count of all-gathers
}

// effortFor spends more on each all-gather of a small graph.
func effortFor(gathers int) effort {
	share := 1 + 200_000/(gathers+1)
	return effort{detail: max(6, share), partials: min(max(8, share/2), 64)}
}

// starts lists where a group may start. Trying every start is quadratic where tensors are small.
type starts struct {
	*planner
	detail     int
	earliest   int // of the longest group that fits
	cheapSizes []cheapSize
	list       []int
}

// cheapSize is a size with a low time per byte, such as the one just before a step in the curve.
type cheapSize struct {
	costmodel.Point
	first int // of the longest group that is no larger
}

func newStarts(p *planner, e effort) *starts {
	const maxCheapSizes = 8
	s := &starts{planner: p, detail: e.detail}
	rate := func(p costmodel.Point) float64 { return p.Time / float64(p.Bytes) }
	corners := corners(p.model, 1, p.limits.Fused-1)
	for i := 1; i+1 < len(corners); i++ {
		if r := rate(corners[i]); r <= rate(corners[i-1]) && r < rate(corners[i+1]) {
			s.cheapSizes = append(s.cheapSizes, cheapSize{Point: corners[i]})
		}
	}
	slices.SortStableFunc(s.cheapSizes, func(a, b cheapSize) int { return cmp.Compare(rate(a.Point), rate(b.Point)) })
	s.cheapSizes = s.cheapSizes[:min(len(s.cheapSizes), maxCheapSizes)]
	return s
}

// corners returns the points between which the model is linear, from one size to another.
func corners(model *costmodel.Model, from, to int64) []costmodel.Point {
	sizes := []int64{from, to}
	points := model.Points()
	for i, p := range points {
		sizes = append(sizes, p.Bytes)
		if i > 0 && points[i-1].Bytes == p.Bytes {
			sizes = append(sizes, p.Bytes+1) // the far side of a step
		}
	}
	slices.Sort(sizes)
	var corners []costmodel.Point
	for _, size := range slices.Compact(sizes) {
		if size >= from && size <= to {
			corners = append(corners, costmodel.Point{Bytes: size, Time: model.Predict(size)})
		}
	}
	return corners
}

// of returns the starts to try for an end, which must grow from call to call. Among them are those
// of the last end's best schedules, so a long group that is found at one end can grow from there.
func (s *starts) of(end int, last paretoFront) []int {
	for !s.fits(group{s.earliest, end}) {
		s.earliest++
	}
	s.list = append(s.list[:0], s.earliest)
	for _, w := range last {
		if int(w.first) > s.earliest {
			s.list = append(s.list, int(w.first))
		}
	}
	for i := range s.cheapSizes {
		b := &s.cheapSizes[i]
		for s.bytes(group{b.first, end}) > b.Bytes {
			b.first++
		}
		for first := max(b.first-1, s.earliest+1); first <= b.first && first < end-s.detail; first++ {
			s.list = append(s.list, first)
		}
	}
	for length := 1; end-length > s.earliest; length += 1 + length/s.detail {
		const triesPerGap = 4 // a long group changes little from one end to the next
		if end%(1+length/s.detail/triesPerGap) == 0 || end == len(s.gathers) {
			s.list = append(s.list, end-length)
		}
	}
	return s.list
}
