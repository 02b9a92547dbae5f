package prefetch

import (
	"math"
	"slices"
)

// partial is a schedule for the first k all-gathers. Its last group starts at first, and previous is
// the index of the partial schedule that it extends.
type partial struct {
	progress
	first, previous int32
}

// paretoFront holds partial schedules of which none dominates another: linkFree rises along it, and stall falls.
type paretoFront []partial

// ideal is at least as good as every partial schedule in f.
func (f paretoFront) ideal() progress { return progress{f[0].linkFree, f[len(f)-1].stall} }

// dominates reports whether a schedule in f is as good as p in both linkFree and stall.
func (f paretoFront) dominates(p progress) bool {
	for i := range f {
		if f[i].stall <= p.stall {
			return f[i].linkFree <= p.linkFree
		}
	}
	return false
}

// add takes a schedule that none dominates, and drops those that it dominates.
func (f *paretoFront) add(w partial) {
	partials, from := *f, 0
	for from < len(partials) && partials[from].linkFree < w.linkFree {
		from++
	}
	to := from
	for to < len(partials) && partials[to].stall >= w.stall {
		to++
	}
	if to == from+1 {
		partials[from] = w
		return
	}
	*f = slices.Replace(partials, from, to, w)
}

// thin cuts f down to limit schedules. It drops those closest to a neighbour, and keeps both ends.
func (f *paretoFront) thin(limit int) {
	for partials := *f; len(partials) > limit; partials = *f {
		drop, minLoss := 0, math.Inf(1)
		for i := 1; i < len(partials)-1; i++ {
			if loss := min(partials[i-1].stall-partials[i].stall, partials[i+1].linkFree-partials[i].linkFree); loss < minLoss {
				drop, minLoss = i, loss
			}
		}
		*f = slices.Delete(partials, drop, drop+1)
	}
}
