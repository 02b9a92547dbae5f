package plan

import (
	"math"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
	"gocomm/prefetch"
)

// maxHeldOutError is how far off, in percent, a curve may be near a schedule's calls without a warning.
const maxHeldOutError = 15

// checkCurves warns where a curve cannot be trusted for the calls that it predicts.
func (r *Report) checkCurves() {
	gathers, scatters := r.problem.Curve, r.problem.scatterCurve
	r.checkCurve("the model", gathers, func(step prefetch.Step) bool { return len(step.Fetch) > 0 || scatters == gathers })
	if scatters != nil && scatters != gathers {
		r.checkCurve("the reducescatter curve", scatters, func(step prefetch.Step) bool { return len(step.Fetch) == 0 })
	}
}

// checkCurve looks at every strategy's calls, since the report compares them all.
func (r *Report) checkCurve(name string, c *curve.Curve, predicts func(prefetch.Step) bool) {
	model := c.Summary()
	var largest int64
	var extrapolated []string
	var worstError float64
	for _, o := range r.Outcomes {
		var sizes []int64
		for _, step := range o.Steps {
			if step.Bytes > 0 && predicts(step) {
				sizes = append(sizes, step.Bytes)
			}
		}
		if len(sizes) == 0 {
			continue
		}
		if tooSmall := model.BelowSmallest(slices.Min(sizes)); tooSmall != "" && !slices.Contains(r.Warnings, tooSmall) {
			r.Warnings = append(r.Warnings, tooSmall)
		}
		if size := slices.Max(sizes); size > model.MaxBytes {
			largest, extrapolated = max(largest, size), append(extrapolated, o.Strategy)
		}
		worstError = max(worstError, heldOutError(c, sizes))
	}
	if len(extrapolated) > 0 {
		r.warn("%s ends at %s, and does not cover calls of up to %s bytes, so the step time is extrapolated for --strategy %s; measure it with profile -e %s",
			name, words.Bytes(model.MaxBytes), words.Thousands(largest), strings.Join(extrapolated, " and "), sizeToCover(largest))
	}
	if worstError > maxHeldOutError {
		r.warn("%s was %.0f%% off on the held-out sizes nearest to these calls, so the step times may be off by as much; "+
			"profile again while the hosts and the network are idle", name, worstError)
	}
}

// sizeToCover rounds a size up to a power of two, as a profile's sizes are, and spells it for a flag.
func sizeToCover(bytes int64) string {
	return strings.ReplaceAll(words.Bytes(1<<min(bits.Len64(uint64(bytes-1)), 62)), " ", "")
}

// heldOutError gives each call the curve's error, in percent, on the nearest held-out size, and weights those
// by the calls' times. It is 0 for a curve that was not tested.
func heldOutError(c *curve.Curve, sizes []int64) float64 {
	if len(c.HeldOut) == 0 {
		return 0
	}
	var weighted, total float64
	for _, size := range sizes {
		weighted += math.Abs(nearest(c.HeldOut, size).Error) * c.Predict(size)
		total += c.Predict(size)
	}
	if total == 0 {
		return 0
	}
	return weighted / total
}

// nearest goes by the ratio of sizes.
func nearest(bySize []results.HeldOut, size int64) results.HeldOut {
	above := sort.Search(len(bySize)-1, func(i int) bool { return bySize[i].Bytes >= size })
	if above > 0 && float64(size) < math.Sqrt(float64(bySize[above-1].Bytes)*float64(bySize[above].Bytes)) {
		return bySize[above-1]
	}
	return bySize[above]
}
