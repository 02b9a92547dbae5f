package prefetch

import (
	"slices"

	"gocomm/costmodel"
)

// Schedule is a graph's nodes with prefetch calls among them, and what the model predicts of it.
type Schedule struct {
	Steps []Step

	Time     float64 // until the last node and the last call end
	Exposed  float64 // the part of Time spent waiting for calls
	Peak     int64   // the most memory at any node
	Buffered int64   // the most bytes fetched ahead at any node
	Calls    int     // on the communication stream, prefetched or not
}

// Step is a prefetch call or a node. To execute one, wait for the first Reduced reduce-scatters, and
// issue Fetch as one call unless it is empty. Then, unless the step is a prefetch, wait for the node's
// data if it is an all-gather, issue its call if it is a reduce-scatter, and run it.
type Step struct {
	Node  int   // an index into the graph's nodes, or -1 for a prefetch
	Fetch []int // all-gather nodes, last first. One that was not prefetched fetches itself
	Bytes int64 // of Fetch, or of the node's reduce-scatter
	// Reduced is how many of the graph's reduce-scatters must have ended, for the step to fit in memory.
	Reduced int

	Reached       float64 // when the compute stream gets here
	Sent, Arrived float64 // when its call starts and ends
	Started       float64 // when the node starts, after any wait
	Memory        int64   // the node's peak, with what is buffered and the gradients that are still being sent
}

// IsPrefetch reports whether s is an inserted call and not a node.
func (s Step) IsPrefetch() bool { return s.Node < 0 }

// call is a group that is issued just ahead of a node.
type call struct {
	group
	before int
}

// OnDemand returns the schedule with no prefetch, in which every call is waited for in full.
func (g *Graph) OnDemand(model *costmodel.Model) *Schedule { return g.replay(model, 0, nil) }

// replay inserts calls, which are in the order of issue, and times the result. memory is the limit
// under which gradients may wait for the link.
func (g *Graph) replay(model *costmodel.Model, memory int64, calls []call) *Schedule {
	s := &Schedule{Steps: make([]Step, 0, len(g.nodes)+len(calls))}
	arrival := make([]float64, len(g.gathers))
	gradients := gradientQueue{scattered: g.scattered}
	var linkFree float64
	var issued, passed int
	issue := func(step *Step, fetch group) {
		step.Fetch, step.Bytes = slices.Clone(g.gathers[fetch.first:fetch.end]), g.bytes(fetch)
		slices.Reverse(step.Fetch)
		step.Sent = max(s.Time, linkFree)
		linkFree = step.Sent + model.Predict(step.Bytes)
		step.Arrived = linkFree
		for issued = fetch.first; issued < fetch.end; issued++ {
			arrival[issued] = linkFree
		}
		s.Calls++
	}
	for at, node := range g.nodes {
		for ; len(calls) > 0 && calls[0].before == at; calls = calls[1:] {
			step := Step{Node: -1, Reached: s.Time}
			issue(&step, calls[0].group)
			s.Steps = append(s.Steps, step)
		}
		step := Step{Node: at, Reached: s.Time, Started: s.Time}
		if node.Kind == AllGather {
			if passed == issued {
				issue(&step, group{passed, passed + 1})
			}
			step.Started = max(s.Time, arrival[passed])
			passed++
		}
		buffered := g.bytes(group{passed, issued})
		step.Started = max(step.Started, gradients.makeRoom(max(memory-node.Peak-buffered, 0)))
		step.Reduced, step.Memory = gradients.awaited, node.Peak+buffered+gradients.heldAt(step.Started)
		// Waiting before a prefetch delays nothing, since its call would queue behind the same ones.
		for i := len(s.Steps) - 1; i >= 0 && s.Steps[i].IsPrefetch(); i-- {
			s.Steps[i].Reduced = step.Reduced
		}
		if node.Kind == ReduceScatter {
			step.Bytes, step.Sent = node.Bytes, max(step.Started, linkFree)
			linkFree = step.Sent + g.scatterTime(model, at)
			step.Arrived, gradients.ends = linkFree, append(gradients.ends, linkFree)
			s.Calls++
		}
		s.Time, s.Exposed = step.Started+node.Time, s.Exposed+(step.Started-step.Reached)
		s.Peak, s.Buffered = max(s.Peak, step.Memory), max(s.Buffered, buffered)
		s.Steps = append(s.Steps, step)
	}
	if linkFree > s.Time {
		s.Time, s.Exposed = linkFree, s.Exposed+(linkFree-s.Time)
	}
	return s
}
