package prefetch

import (
	"slices"

	"gocomm/costmodel"
)

func (g *Graph) scatterTime(gatherModel *costmodel.Model, node int) float64 {
	if g.scatterModel != nil {
		return g.scatterModel.Predict(g.nodes[node].Bytes)
	}
	return gatherModel.Predict(g.nodes[node].Bytes)
}

// gradientQueue follows the reduce-scatters that a schedule has issued.
type gradientQueue struct {
	scattered []int64
	ends      []float64
	awaited   int // the first so many have been waited for
	ended     int
}

// makeRoom waits for the oldest until the others fit in room, and returns when that is. Which it waits for
// does not depend on the times, so the limit holds however long the calls really take.
func (q *gradientQueue) makeRoom(room int64) (at float64) {
	for q.scattered[len(q.ends)]-q.scattered[q.awaited] > room {
		at = q.ends[q.awaited]
		q.awaited++
	}
	return at
}

// heldAt returns the bytes of those that have not ended by a time, which must not fall from call to call.
func (q *gradientQueue) heldAt(time float64) int64 {
	for q.ended < len(q.ends) && q.ends[q.ended] <= time {
		q.ended++
	}
	return q.scattered[len(q.ends)] - q.scattered[q.ended]
}

// reserves returns amounts of memory to try keeping for gradients: from the mean reduce-scatter up to
// twice the largest, and then half of what may be buffered.
func (g *Graph) reserves(limits Limits) []int64 {
	var largest int64
	for _, node := range g.scatters {
		largest = max(largest, g.nodes[node].Bytes)
	}
	mean := g.scattered[len(g.scatters)] / int64(len(g.scatters))
	all := []int64{mean / 2, mean, 2 * mean, largest, 2 * largest, limits.Buffered / 2}
	slices.Sort(all)
	return slices.Compact(all)
}

// scatterTimes says how long the reduce-scatters among any run of nodes keep the link.
type scatterTimes struct {
	count []int     // the reduce-scatters before each node
	total []float64 // the time of the first k
	// latest is a segment tree of maxima. Leaf k is the compute before the k-th, less total[k].
	latest []float64
}

func (g *Graph) newScatterTimes(model *costmodel.Model) *scatterTimes {
	n := len(g.scatters)
	t := &scatterTimes{count: make([]int, len(g.nodes)+1), total: make([]float64, n+1), latest: make([]float64, 2*n)}
	for at, node := range g.nodes {
		k := t.count[at]
		t.count[at+1] = k
		if node.Kind == ReduceScatter {
			t.count[at+1]++
			t.total[k+1], t.latest[n+k] = t.total[k]+g.scatterTime(model, at), g.elapsed[at]-t.total[k]
		}
	}
	for i := n - 1; i > 0; i-- {
		t.latest[i] = max(t.latest[2*i], t.latest[2*i+1])
	}
	return t
}

func (t *scatterTimes) before(node int) float64 { return t.total[t.count[node]] }

// between returns the time of those from one node up to another, and when the last would end if the link
// were idle and compute never waited.
func (t *scatterTimes) between(from, to int) (queued, drained float64) {
	n := len(t.latest) / 2
	if n == 0 || t.count[from] == t.count[to] {
		return 0, 0
	}
	first, end := t.count[from], t.count[to]
	latest := t.latest[n+first]
	for low, high := n+first, n+end; low < high; low, high = (low+1)/2, high/2 {
		latest = later(latest, later(t.latest[low], t.latest[high-1]))
	}
	return t.total[end] - t.total[first], latest + t.total[end]
}
