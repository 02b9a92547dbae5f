package analyze

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/predict"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/pattern"
)

// Model gives the times of calls on the idle cluster.
type Model struct {
	Curves *curve.Set
	// Choice is what the flags ask of every curve.
	Choice curve.Key
}

// A prediction is one use of a model.
type prediction struct {
	*Model
	predictor *predict.Predictor
	warnings  []string
}

// predict sets each row's Model where it can. A model that fits no call is an error.
func (m *Model) predict(rows []*Row) (warnings []string, err error) {
	p := prediction{Model: m, predictor: &predict.Predictor{Curves: m.Curves, Choice: m.Choice, Method: predict.Piecewise}}
	var unmodelled []string
	var firstErr error
	for _, row := range rows {
		r, known := c10d.Benchmarked(row.Routine)
		if !known || orZero(row.Bytes) == 0 || orZero(row.GroupSize) == 1 {
			continue
		}
		if row.Uneven && p.predictRow(row, routine.AllToAllV) == nil { // as a replay of the job measures it
			continue
		}
		if err := p.predictRow(row, r); err != nil && !slices.Contains(unmodelled, r.String()) {
			unmodelled = append(unmodelled, r.String())
			p.warn(fmt.Sprintf("%s has no idle time: %v", r, err))
			if firstErr == nil {
				firstErr = err
			}
		}
	}
	for _, warning := range p.predictor.Warnings() {
		if !strings.HasPrefix(warning, "note: ") { // those name flags that only gocomm predict has
			p.warn(warning)
		}
	}
	switch {
	case slices.ContainsFunc(rows, func(row *Row) bool { return row.Model != nil }):
	case firstErr != nil:
		return nil, fault.Usage.Errorf("--model fits none of the job's calls (%s): %w", strings.Join(unmodelled, ", "), firstErr)
	default:
		p.warn("--model was not used, since the traces give no sizes; profile with record_shapes=True")
	}
	return p.warnings, nil
}

func (p *prediction) predictRow(row *Row, r routine.Routine) error {
	call := pattern.Row{Routine: r, Op: dtype.Sum, Bytes: *row.Bytes, Ranks: orZero(row.GroupSize), Nodes: row.hosts, Calls: results.Some[int64](1)}
	if known, err := dtype.Parse(orZero(row.DType)); err == nil {
		call.Type = known
	}
	idle, err := p.predictor.Row(call)
	if err != nil {
		return err
	}
	if idle.Estimated {
		p.warn(fmt.Sprintf("the idle time of %s on %s is estimated from %s; replay the job on its own hosts to be sure",
			r, groups.Shape{Ranks: call.Ranks, Nodes: call.Nodes}, idle.EstimatedFrom))
	}
	if idle.Extrapolated {
		p.warn(fmt.Sprintf("some sizes of %s are outside those that the model measured, so their idle times are extrapolated", r))
	}
	if row.hosts == 0 && p.Curves.RanksPerNode > 0 && p.Choice[curve.GroupNodes] == "" {
		p.warn("the traces do not show how many hosts some groups span, so their idle times may be those of another kind of link")
	}
	row.Model = &idle.Time
	return nil
}

func (p *prediction) warn(warning string) {
	const maxWarnings = 20
	warning = strings.TrimPrefix(warning, "warning: ")
	if len(p.warnings) < maxWarnings && !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}
