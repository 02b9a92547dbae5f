package bench

import (
	"fmt"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Tensor measures operations on a tensor: the calls that package collectives would make.
type Tensor struct {
	Routines []routine.OnAxis
	Types    []dtype.Type
	Ops      []dtype.Op
	// Shape is that of one rank's input. It has at least one axis, and none is empty.
	Shape results.Shape
}

// Measure implements Source.
func (t Tensor) Measure(r *Runner) error {
	layout, err := r.OnlyLayout()
	if err != nil {
		return err
	}
	r.Doc.Method.Routines, r.Doc.Method.DTypes, r.Doc.Method.Shape = words.Names(t.Routines), words.Names(t.Types), t.Shape
	var plans []*Plan
	for _, each := range t.Routines {
		plans = append(plans, t.plan(r, layout, each))
	}
	return r.MeasureAll(plans...)
}

func (t Tensor) plan(r *Runner, layout *Layout, each routine.OnAxis) *Plan {
	axis, blocks := 0, each.Routine.SendBlocks(layout.Size())
	if each.Last {
		axis = len(t.Shape) - 1
	}
	p := &Plan{Name: each.String(), Annotate: func(_ Point, row *results.Row) { row.Shape = t.Shape }}
	for _, call := range Calls(each.Routine, t.Types, t.Ops) {
		call.Count, call.Rows = t.Shape.Elements()/blocks, t.Shape[:axis].Elements()
		if layout.Size() == 1 { // the library only copies, into an output that it is given
			call.Rows = 1
		}
		for _, pt := range r.Points(layout, call, results.OutOfPlace) {
			pt.onLastAxis = each.Last
			if t.Shape[axis]%blocks == 0 {
				p.Points = append(p.Points, pt)
			} else {
				p.addSkip(pt, t.Shape.Elements()*call.Type.Size(), unsupported,
					fmt.Sprintf("%s: an axis of length %d does not divide among %d ranks", each, t.Shape[axis], layout.Size()))
			}
		}
	}
	return p
}
