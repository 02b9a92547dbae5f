package prefetch

import (
	"slices"

	"gocomm/costmodel"
)

// DeepCompile returns the schedule of DeepSpeed DeepCompile's prefetch pass. That pass tests the
// buffered bytes against the peak of the node before, so its schedule can exceed limits.Memory.
func (g *Graph) DeepCompile(model *costmodel.Model, limits Limits) *Schedule {
	return g.replay(model, limits.Memory, g.deepCompileCalls(model, limits))
}

// deepCompileCalls walks from the last node to the first, collecting groups. Whenever they exceed a
// limit, it issues the latest group there.
func (g *Graph) deepCompileCalls(model *costmodel.Model, limits Limits) []call {
	var calls []call
	var held []group // the last is still open
	var pending int64
	drop := func(before int) {
		calls, pending, held = append(calls, call{held[0], before}), pending-g.bytes(held[0]), held[1:]
	}
	k := len(g.gathers)
	for at := len(g.nodes) - 1; at >= g.inputs; at-- {
		var peak int64
		if at > 0 {
			peak = g.nodes[at-1].Peak
		}
		for len(held) > 0 && (peak+pending > limits.Memory || pending > limits.Buffered) {
			drop(at + 1)
		}
		node := g.nodes[at]
		if node.Kind != AllGather {
			continue
		}
		k--
		if open := len(held) - 1; open >= 0 && deepCompileFuses(model, g.bytes(held[open]), node.Bytes, limits) {
			held[open].first = k
		} else {
			held = append(held, group{k, k + 1})
		}
		pending += node.Bytes
	}
	for len(held) > 0 {
		drop(g.inputs)
	}
	slices.Reverse(calls)
	return calls
}

func deepCompileFuses(model *costmodel.Model, a, b int64, limits Limits) bool {
	const maxSlowdown = 1.2
	return a+b < limits.Fused && model.Predict(a+b) < maxSlowdown*max(model.Predict(a), model.Predict(b))
}
