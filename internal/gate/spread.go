package gate

import (
	"math"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
	"gocomm/internal/results/stats"
)

// All batches of a launch run on the same cores and memory, so their range says nothing about the next
// launch. The spread between launches is estimated until each side has enoughLaunches to measure it.
const (
	enoughLaunches = 5

	scatterGain, maxSpread = 4, 1.3
	// In one host's memory all sizes of a launch are fast or slow together, most of all those that fit in the caches.
	sharedMemoryGain, maxCachedSpread = 40, 6
	cachedBelow                       = 32 << 20
)

// noise is what two sides show of the difference between launches. Its values are logarithms of ratios.
type noise struct {
	hostMemory bool
	// scatter is how much the change differs from one size to the next, at the median. It is small on a quiet machine.
	scatter    float64
	hasScatter bool
	// speedUp is the most that a row got faster. Unlike the scatter, no slow row can raise it.
	speedUp float64
}

func noiseOf(curves []curve, docs []results.Document) noise {
	n := noise{hostMemory: slices.ContainsFunc(docs, func(doc results.Document) bool { return doc.Backend == "mpi" })}
	var steps []float64
	for _, c := range curves {
		for i, p := range c.pairs {
			if !p.timed() {
				continue
			}
			n.speedUp = max(n.speedUp, -math.Log(p.ratio()))
			if i > 0 && c.pairs[i-1].timed() {
				steps = append(steps, math.Abs(math.Log(p.ratio()/c.pairs[i-1].ratio())))
			}
		}
	}
	if len(steps) > 0 {
		n.scatter, n.hasScatter = stats.MedianLow(steps), true
	}
	return n
}

func (n noise) sharedMemory(p pair) bool { return n.hostMemory && p.new.GroupNodes == 1 }

func (p pair) launchesShowSpread() bool { return min(p.old.Launches, p.new.Launches) >= enoughLaunches }

// hasSamples is false for logs, which print one time for each row.
func (p pair) hasSamples() bool {
	return len(p.old.Samples)+len(p.new.Samples) > 0 || p.old.Spread != nil || p.new.Spread != nil
}

// maxRatio returns the largest factor by which two sound launches are taken to differ.
func (n noise) maxRatio(p pair) float64 {
	if n.sharedMemory(p) && p.new.Bytes < cachedBelow {
		return maxCachedSpread
	}
	return maxSpread
}

// spread returns two factors between the sides' times. Noise explains a change up to the first, and
// may explain one up to the second. No slow row widens the first, or it could excuse another.
func (n noise) spread(p pair) (likely, possible float64) {
	slow, fast := p.new, p.old
	if slow.Time < fast.Time {
		slow, fast = fast, slow
	}
	measured := fast.Slowest / fast.Time * slow.Time / slow.Fastest
	estimate := func(logarithm float64) float64 { return measured * min(math.Exp(logarithm), n.maxRatio(p)) }
	switch {
	case p.launchesShowSpread():
		return measured, measured
	case !p.hasSamples():
		return 1, 1
	case !n.sharedMemory(p):
		return measured, estimate(scatterGain * n.scatter)
	case !n.hasScatter:
		return measured, measured * n.maxRatio(p)
	default:
		return estimate(sharedMemoryGain * n.speedUp), estimate(sharedMemoryGain * max(n.speedUp, n.scatter))
	}
}

// shift is the ratio of the times, less the variation between launches, if there are enough to measure that.
func (n noise) shift(p pair) float64 {
	old, fresh := p.old.Measurements, p.new.Measurements
	switch {
	case !p.launchesShowSpread():
		return p.ratio()
	case !n.sharedMemory(p):
		return min(p.ratio(), fresh[0].Time/old[0].Time)
	default: // a launch is either fast or slow, by its cores, so one side may have no fast one
		const margin = 1.05
		return max(leastRatioByRank(old, fresh)/margin, leastRatioByRank(old[1:], fresh[:len(fresh)-1]))
	}
}

// leastRatioByRank holds the fastest new measurement to the fastest old one, the second to the second, and so on.
func leastRatioByRank(old, fresh []series.Measurement) float64 {
	least := math.Inf(1)
	for i, m := range fresh {
		least = min(least, m.Time/old[i*len(old)/len(fresh)].Time)
	}
	return least
}
