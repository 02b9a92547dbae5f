package bench

import (
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/results"
)

// Tensor asks for operations on a tensor in place of a sweep over sizes.
type Tensor struct {
	Routines []routine.OnAxis
	// Shape is one rank's input. It has at least one axis, and none is empty.
	Shape results.Shape
}

// newTensorPlan lists a tensor routine's points: the calls that package collectives would make.
func newTensorPlan(config Config, r routine.OnAxis, stages []*stage) *plan {
	shape, ranks := config.Tensor.Shape, stages[0].size()
	axis, blocks := 0, r.Routine.SendBlocks(ranks)
	if r.Last {
		axis = len(shape) - 1
	}
	call := backend.Call{Routine: r.Routine, Count: shape.Elements() / blocks, Rows: shape[:axis].Elements()}
	if ranks == 1 { // the library only copies, into an output that it is given
		call.Rows = 1
	}
	p := &plan{name: r.String()}
	for _, call.Type = range config.Types {
		for _, call.Op = range config.ops(r.Routine) {
			for _, s := range stages {
				pt := point{Call: call, stage: s, placement: results.OutOfPlace, onLastAxis: r.Last}
				if shape[axis]%blocks == 0 {
					p.points = append(p.points, pt)
				} else {
					p.omit(pt, shape.Elements()*call.Type.Size(), fault.Usage,
						fmt.Sprintf("%s: an axis of length %d does not divide among %d ranks", r, shape[axis], ranks))
				}
			}
		}
	}
	return p
}

// routineName is what --routine calls a point.
func (p point) routineName() string {
	if p.Rows == 0 {
		return p.Routine.String()
	}
	return routine.OnAxis{Routine: p.Routine, Last: p.onLastAxis}.String()
}
