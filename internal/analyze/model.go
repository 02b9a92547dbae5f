package analyze

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/curve"
	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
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
	picked   map[curve.Key]*curve.Curve
	warnings []string
}

// predict sets each row's Model where it can. A model that fits no call is an error.
func (m *Model) predict(rows []*Row) (warnings []string, err error) {
	p := prediction{Model: m, picked: map[curve.Key]*curve.Curve{}}
	for _, warning := range m.Curves.Warnings {
		p.warn(warning)
	}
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
	ranks := orZero(row.GroupSize)
	c, err := p.pick(curve.Key{
		curve.Routine: r.String(), curve.DType: orZero(row.DType), curve.GroupSize: results.Stated(ranks), curve.GroupNodes: results.Stated(row.hosts),
	})
	if err != nil {
		return err
	}
	bytes, measured := *row.Bytes, c.Key.Ranks()
	switch {
	case c.Key[curve.Routine] == "":
		p.warn("the model names no routine, so its one curve stands for all of the job's")
	case measured > 1 && ranks > 1 && measured != ranks && r != routine.SendRecv:
		p.warn(fmt.Sprintf("%s on %d ranks is compared with a curve for %d, at equal bus bandwidth; replay the job on its own number of ranks to be sure", r, ranks, measured))
		bytes = int64(float64(bytes) * r.BusFactor(ranks) / r.BusFactor(measured))
	}
	if nodes := c.Key[curve.GroupNodes]; nodes != "" && row.hosts > 0 && (nodes == "1") != (row.hosts == 1) {
		p.warn(fmt.Sprintf("%s ran on %s, but its curve was measured on %s", r, words.Count(row.hosts, "host"), nodes))
	}
	if c.Extrapolates(bytes) {
		p.warn(fmt.Sprintf("some sizes of %s are outside those that the model measured, so their idle times are extrapolated", r))
	}
	row.Model = results.Some(c.Predict(bytes))
	return nil
}

func (p *prediction) pick(preferred curve.Key) (*curve.Curve, error) {
	if c := p.picked[preferred]; c != nil {
		return c, nil
	}
	required := p.Choice
	required[curve.Routine] = preferred[curve.Routine]
	c, _, err := p.Curves.Pick(required, preferred)
	p.picked[preferred] = c
	return c, err
}

func (p *prediction) warn(warning string) {
	const maxWarnings = 20
	warning = strings.TrimPrefix(warning, "warning: ")
	if len(p.warnings) < maxWarnings && !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}
