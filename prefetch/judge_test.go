package prefetch

import (
	"math"
	"slices"

	"gocomm/costmodel"
)

type problem struct {
	nodes               []Node
	model, scatterModel *costmodel.Model
	limits              Limits
}

// judge plays a schedule by the rules alone, and shares no code with the planner. It is a value,
// so that a search can branch from it.
type judge struct {
	*problem
	next                 int
	now, linkFree        float64
	buffered, peak       int64
	arrivals, gradients  []arrival
	invalid              bool
	overMemory, overSize bool
}

type arrival struct {
	node int
	time float64
}

func (j judge) arrivalOf(node int) (time float64, issued bool) {
	for _, a := range slices.Backward(j.arrivals) {
		if a.node == node {
			return a.time, true
		}
	}
	return 0, false
}

func (j judge) fetch(nodes ...int) judge {
	var bytes int64
	for _, node := range nodes {
		bytes += j.nodes[node].Bytes
	}
	j.linkFree, j.buffered = max(j.now, j.linkFree)+j.model.Predict(bytes), j.buffered+bytes
	j.overSize = j.overSize || len(nodes) > 1 && bytes >= j.limits.Fused
	j.arrivals = slices.Clip(j.arrivals)
	for _, node := range nodes {
		_, again := j.arrivalOf(node)
		j.invalid = j.invalid || again || node < j.next || j.nodes[node].Kind != AllGather || j.nodes[j.next].Kind == Input
		j.arrivals = append(j.arrivals, arrival{node, j.linkFree})
	}
	return j
}

func (j judge) unsent() (bytes int64) {
	for _, g := range j.gradients {
		if g.time > j.now {
			bytes += j.nodes[g.node].Bytes
		}
	}
	return bytes
}

func (j judge) run() judge {
	node := j.nodes[j.next]
	if node.Kind == AllGather {
		if _, issued := j.arrivalOf(j.next); !issued {
			j = j.fetch(j.next)
		}
		arrived, _ := j.arrivalOf(j.next)
		j.now, j.buffered = max(j.now, arrived), j.buffered-node.Bytes
	}
	for j.unsent() > max(j.limits.Memory-node.Peak-j.buffered, 0) {
		j.now, j.gradients = max(j.now, j.gradients[0].time), j.gradients[1:]
	}
	j.peak = max(j.peak, node.Peak+j.buffered+j.unsent())
	if node.Kind == ReduceScatter {
		j.linkFree = max(j.now, j.linkFree) + j.scatterModel.Predict(node.Bytes)
		j.gradients = append(slices.Clip(j.gradients), arrival{j.next, j.linkFree})
	}
	j.next, j.now = j.next+1, j.now+node.Time
	if j.next == len(j.nodes) {
		j.now = max(j.now, j.linkFree)
	}
	j.overMemory = j.overMemory || node.Peak+j.buffered > max(node.Peak, j.limits.Memory)
	j.overSize = j.overSize || j.buffered > j.limits.Buffered
	return j
}

func (p *problem) play(s *Schedule) judge {
	j := judge{problem: p}
	for _, step := range s.Steps {
		if len(step.Fetch) > 0 {
			j = j.fetch(step.Fetch...)
		}
		if !step.IsPrefetch() {
			_, issued := j.arrivalOf(step.Node)
			j.invalid = j.invalid || step.Node != j.next || issued != (j.nodes[step.Node].Kind == AllGather)
			j = j.run()
		}
	}
	j.invalid = j.invalid || j.next != len(p.nodes)
	return j
}

// fastest tries every schedule from here on, or only those whose calls take the all-gathers in order.
func (j judge) fastest(inOrder bool) float64 {
	switch {
	case j.invalid || j.overMemory || j.overSize:
		return math.Inf(1)
	case j.next == len(j.nodes):
		return j.now
	}
	var waiting []int
	for node := j.next; node < len(j.nodes); node++ {
		if _, issued := j.arrivalOf(node); !issued && j.nodes[node].Kind == AllGather {
			waiting = append(waiting, node)
		}
	}
	best := j.run().fastest(inOrder)
	for set := 1; set < 1<<len(waiting); set++ {
		if inOrder && set&(set+1) != 0 {
			continue
		}
		var call []int
		for i, node := range waiting {
			if set>>i&1 == 1 {
				call = append(call, node)
			}
		}
		best = min(best, j.fetch(call...).fastest(inOrder))
	}
	return best
}
