package prefetch

import (
	"math"

	"gocomm/costmodel"
)

// LowerBound returns a time that no schedule within the limits beats, even one that reorders calls
// or fuses all-gathers that are not consecutive.
//
// When a node ends, at most its headroom has been issued ahead. The rest of what a later
// all-gather needs must cross the link after that, which takes at least what costBound gives. So
// must the reduce-scatters that are issued before the limits release that all-gather.
func (g *Graph) LowerBound(model *costmodel.Model, limits Limits) float64 {
	t := newCostBound(g, model, limits)
	release, scatters := g.releases(limits), g.newScatterTimes(model)
	var end float64 // of the last call
	// A checkpoint is the moment before a node. Any gives a bound, and three are tried for each
	// all-gather: the start, the last that blocks it, and the one that looks tightest.
	checkpoints := make([]checkpoint, len(g.nodes)+1)
	var tightest, now checkpoint
	for at, node := range g.nodes {
		if node.Kind == AllGather {
			now.passed++
			for _, from := range []checkpoint{checkpoints[g.inputs], checkpoints[release[now.passed]], tightest} {
				queued := max(scatters.before(release[now.passed])-from.scattered, 0)
				now.time = max(now.time, from.time+queued+t.minTime(group{from.passed, now.passed}, from.ahead))
			}
		}
		if node.Kind == ReduceScatter {
			end = max(end, now.time+scatters.before(len(g.nodes))-now.scattered)
			now.scattered = scatters.before(at + 1)
		}
		now.time += node.Time
		if at >= g.inputs {
			now.ahead = g.headroom(at, limits)
		}
		checkpoints[at+1] = now
		if t.backlog(now) >= t.backlog(tightest) {
			tightest = now
		}
	}
	for _, from := range []checkpoint{checkpoints[g.inputs], tightest} {
		end = max(end, from.time+scatters.before(len(g.nodes))-from.scattered+t.minTime(group{from.passed, now.passed}, from.ahead))
	}
	return max(now.time, end)
}

type checkpoint struct {
	time      float64 // no sooner than this
	passed    int     // all-gathers behind it
	ahead     int64   // the most bytes that can have been issued for later ones
	scattered float64 // the time of the reduce-scatters behind it
}

// line is a cost for each call and for each byte that is never above the model.
type line struct{ perCall, perByte float64 }

// costBound bounds the time in which any calls can fetch a set of tensors.
type costBound struct {
	limits       Limits
	largest      int64     // of the calls below the fusion limit
	lines        []line    // for those
	rate         float64   // the lowest time per byte of those
	fusable      []int64   // the bytes of the first k all-gathers that may share a call
	alone        []float64 // the time of the others among them
	maxAloneRate float64   // the highest time per byte of those others
}

func newCostBound(g *Graph, model *costmodel.Model, limits Limits) *costBound {
	t := &costBound{
		limits:  limits,
		fusable: make([]int64, len(g.fetched)), alone: make([]float64, len(g.fetched)),
	}
	smallest := int64(math.MaxInt64)
	for k, at := range g.gathers {
		t.fusable[k+1], t.alone[k+1] = t.fusable[k], t.alone[k]
		switch bytes := g.nodes[at].Bytes; {
		case bytes == 0:
		case bytes < limits.Fused:
			t.fusable[k+1] += bytes
			smallest, t.largest = min(smallest, bytes), max(t.largest, bytes)
		default:
			t.alone[k+1] += model.Predict(bytes)
			t.maxAloneRate = max(t.maxAloneRate, model.Predict(bytes)/float64(bytes))
		}
	}
	var room int64 // all of a call but one tensor is buffered
	for at := g.inputs; at < len(g.nodes); at++ {
		room = max(room, g.headroom(at, limits))
	}
	if total := t.fusable[len(g.gathers)]; total > 0 {
		t.largest = min(t.largest+room, total, limits.Fused-1)
		t.fit(corners(model, smallest, t.largest))
	}
	return t
}

// fit finds lines that touch the curve from below, from the flat one to the one through the origin.
func (t *costBound) fit(corners []costmodel.Point) {
	t.rate = math.Inf(1)
	for _, p := range corners {
		t.rate = min(t.rate, p.Time/float64(p.Bytes))
	}
	first, last := corners[0], corners[len(corners)-1]
	slopes := []float64{0, t.rate / 2, t.rate * 0.9, t.rate}
	if chord := (last.Time - first.Time) / float64(last.Bytes-first.Bytes); chord > 0 && chord < t.rate {
		slopes = append(slopes, chord)
	}
	for _, slope := range slopes {
		l := line{math.Inf(1), slope}
		for _, p := range corners {
			l.perCall = min(l.perCall, p.Time-slope*float64(p.Bytes))
		}
		t.lines = append(t.lines, l)
	}
}

// minTime bounds the time to fetch a group, if any of its tensors up to ahead bytes are already fetched.
func (t *costBound) minTime(of group, ahead int64) float64 {
	alone := t.alone[of.end] - t.alone[of.first]
	if ahead >= t.limits.Fused {
		alone = max(0, alone-t.maxAloneRate*float64(ahead))
	}
	bytes := t.fusable[of.end] - t.fusable[of.first] - ahead
	if bytes <= 0 {
		return alone
	}
	calls := 1 + (bytes-1)/t.largest
	var fused float64
	for _, l := range t.lines {
		fused = max(fused, l.perCall*float64(calls)+l.perByte*float64(bytes))
	}
	return alone + fused
}

// backlog orders checkpoints by how late they leave the link for a distant all-gather.
func (t *costBound) backlog(c checkpoint) float64 {
	return c.time - c.scattered - t.alone[c.passed] - t.rate*float64(t.fusable[c.passed]+c.ahead)
}
