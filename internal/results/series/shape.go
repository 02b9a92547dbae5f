package series

import (
	"fmt"
	"math"
	"slices"

	"gocomm/internal/words"
)

const (
	// dipShare is the part of its surroundings' bandwidth below which a size stands out.
	dipShare = 0.8
	// plateauGain is the most that doubling the size adds to the bandwidth on the plateau.
	plateauGain = 1.1
)

// Feature is something about a curve's shape that a reader should notice.
type Feature struct {
	Kind string
	// At is the index of the point to mark.
	At   int
	Text string
}

// The kinds of Feature.
const (
	Dip       = "dip"
	Fall      = "fall"
	NoPlateau = "still rising"
)

// rate is bytes over time, and not busbw, which nccl-tests rounds to 0 for small sizes.
func (p Point) rate(time float64) float64 {
	if time <= 0 {
		return 0
	}
	return float64(p.Bytes) / time
}

// Features returns the dips, and how the curve ends if that is not on a plateau. Only what the spread
// cannot explain counts.
func (s Series) Features() []Feature {
	if len(s.Points) < 2 || s.GroupSize == 1 || s.Points[0].Pattern != nil { // a replay's sizes are no sweep
		return nil
	}
	// before and after hold the best that a smaller, or a larger, size surely reached.
	n := len(s.Points)
	before, after := make([]float64, n), make([]float64, n)
	for i := 1; i < n; i++ {
		left, right := s.Points[i-1], s.Points[n-i]
		before[i], after[n-1-i] = max(before[i-1], left.rate(left.Slowest)), max(after[n-i], right.rate(right.Slowest))
	}
	share := func(i int, of float64) float64 { return s.Points[i].rate(s.Points[i].Time) / of }
	below := func(i int, level float64) bool {
		p := s.Points[i]
		return p.Time > 0 && p.rate(p.Fastest) < dipShare*level
	}
	var found []Feature
	for i := 0; i < n; i++ {
		first, deepest := i, i
		for ; i < n && below(i, min(before[i], after[i])); i++ {
			if share(i, min(before[i], after[i])) < share(deepest, min(before[deepest], after[deepest])) {
				deepest = i
			}
		}
		if i > first {
			found = append(found, Feature{Dip, deepest, fmt.Sprintf("dips %s, to %.0f%% below both smaller and larger sizes",
				s.span(first, i-1), 100*(1-share(deepest, min(before[deepest], after[deepest]))))})
		}
	}
	if last := n - 1; below(last, before[last]) {
		peak := slices.Index(before, before[last]) - 1
		return append(found, Feature{Fall, last, fmt.Sprintf("falls by %.0f%% from its peak at %s to the last size, %s",
			100*(1-share(last, s.Points[peak].rate(s.Points[peak].Time))), words.Bytes(s.Points[peak].Bytes), words.Bytes(s.Points[last].Bytes))})
	}
	return append(found, s.stillRising(before)...)
}

func (s Series) span(first, last int) string {
	if first == last {
		return "at " + words.Bytes(s.Points[first].Bytes)
	}
	return fmt.Sprintf("from %s to %s", words.Bytes(s.Points[first].Bytes), words.Bytes(s.Points[last].Bytes))
}

// stillRising compares the last size with the nearest that is about half of it, or less, and with those
// between them. A size in a dip counts with the best rate before it.
func (s Series) stillRising(before []float64) []Feature {
	const tooFar, aboutHalf, tooClose = 0.1, 0.55, 0.8
	n := len(s.Points)
	last := s.Points[n-1]
	if last.rate(last.Time) < before[n-1] {
		return nil
	}
	for i, p := range slices.Backward(s.Points) {
		share := float64(p.Bytes) / float64(last.Bytes)
		if share > tooClose || p.rate(p.Time) == 0 {
			continue
		}
		perDoubling := func(from, to float64) float64 {
			return math.Pow(last.rate(to)/max(p.rate(from), before[i]), -1/math.Log2(share))
		}
		if share < tooFar || !(perDoubling(p.Fastest, last.Slowest) > plateauGain) {
			break
		}
		if share <= aboutHalf {
			return []Feature{{NoPlateau, n - 1, fmt.Sprintf("stopped before its plateau: at %s, doubling the size still adds %.0f%%; raise -e",
				words.Bytes(last.Bytes), 100*(perDoubling(p.Time, last.Time)-1))}}
		}
	}
	return nil
}
