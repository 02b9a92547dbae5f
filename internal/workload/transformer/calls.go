package transformer

import (
	"math"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// Call is a collective that one rank makes, some number of times.
type Call struct {
	Axis    Axis // that it serves. The all-reduce of gradients between copies counts as DP
	Routine routine.Routine
	Type    dtype.Type
	Bytes   int64 // the whole buffer
	Group
	// Times is for each microbatch, or for the whole step if PerStep.
	Times   int64
	PerStep bool
	Overlap Overlap
}

// Overlap is the compute that can run while a call does.
type Overlap int

// The overlaps.
const (
	Blocking Overlap = iota
	WithForward
	WithBackward
	// Overlaps is their number.
	Overlaps
)

// InStep returns how often a rank makes the call in a step.
func (c Call) InStep(b Batch) int64 {
	if c.PerStep {
		return c.Times
	}
	return c.Times * int64(b.Microbatches)
}

// callList gathers a stage's calls.
type callList struct {
	*Stage
	calls []Call
}

// add leaves out a call that moves nothing, and rounds a buffer that is split up to equal shares.
func (l *callList) add(c Call, elements float64) {
	if c.Ranks == 1 || c.Times == 0 || elements == 0 {
		return
	}
	shares := float64(c.Routine.Blocks(c.Ranks))
	c.Bytes = int64(min(math.Ceil(elements/shares)*shares*float64(c.Type.Size()), 1<<62))
	l.calls = append(l.calls, c)
}

func (l *callList) call(axis Axis, r routine.Routine, times int64, overlap Overlap) Call {
	return Call{Axis: axis, Routine: r, Type: dtype.Bfloat16, Group: l.groups[axis], Times: times, Overlap: overlap}
}

// Calls returns one rank's calls in a step. Equal ones are not all merged.
func (s *Stage) Calls(b Batch) []Call {
	l := &callList{Stage: s, calls: make([]Call, 0, 32)}
	tokens := s.tokens(b)
	forwards := int64(1)
	if b.Checkpointing {
		forwards++
	}
	var allReduces int64
	for _, layer := range s.layers {
		passes := layer.count * (forwards + 1)
		allReduces += passes * layer.splitBlocks
		l.add(l.call(EP, routine.AllToAll, 2*passes, Blocking), tokens*layer.dispatched) // to the experts, and back
		keys := float64(b.Tokens) * layer.keys / float64(s.layout.TP)
		l.add(l.call(CP, routine.AllGather, passes, Blocking), keys)
		l.add(l.call(CP, routine.ReduceScatter, layer.count, Blocking), keys)
		for _, width := range layer.scanned { // from a share of the tokens to a share of the heads, and back
			l.add(l.call(CP, routine.AllToAll, passes, Blocking), tokens*width/float64(s.layout.TP))
		}
		l.weights(layer.shard, layer.count, WithForward, WithBackward)
	}
	// No compute comes before the embedding's gather, or after its gradient.
	l.weights(s.outer, 1, Blocking, Blocking)
	if s.first {
		allReduces++ // of the embedding's output
	}
	if s.last {
		allReduces++ // of the gradient of the head's input
		loss := l.call(TP, routine.AllReduce, 3, Blocking)
		loss.Type = dtype.Float32
		l.add(loss, tokens) // the largest logit, the sum of the exponentials, and the label's logit
	}
	l.add(l.call(TP, routine.AllReduce, allReduces, Blocking), tokens*s.model.Hidden)
	l.add(l.call(PP, routine.SendRecv, 2, Blocking), tokens*s.model.Hidden)
	l.gradients(PP, s.tiedCopies, s.outer.tied, 1, Blocking)
	return l.calls
}

// weights adds the calls for the parameters and gradients of so many equal layers.
func (l *callList) weights(of shard, count int64, forward, backward Overlap) {
	l.add(l.call(FSDP, routine.AllGather, count, forward), of.parameters())
	l.add(l.call(FSDP, routine.AllGather, count, backward), of.parameters())
	l.add(l.call(FSDP, routine.ReduceScatter, count, backward), of.parameters())
	if l.layout.EP == 1 {
		l.gradients(DP, l.denseCopies, of.parameters(), count, backward)
		return
	}
	l.gradients(DP, l.denseCopies, of.dense, count, backward)
	l.gradients(DP, l.expertCopies, of.routed, count, backward)
}

// gradients sums an FSDP shard over the ranks that have a copy of it, once in a step.
func (l *callList) gradients(axis Axis, copies Group, parameters float64, count int64, overlap Overlap) {
	c := l.call(axis, routine.AllReduce, count, overlap)
	c.Group, c.PerStep = copies, true
	l.add(c, parameters/float64(l.layout.FSDP))
}
