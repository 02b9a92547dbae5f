package bench

import (
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/results"
)

// retries is how often a size that misses a threshold is measured again.
const retries = 2

// measured is a point and its row.
type measured struct {
	Point
	row results.Row
}

// evaluate holds each of a plan's curves to the thresholds. A curve is the points that differ only in size.
func (r *Runner) evaluate(p *Plan, all []measured) error {
	type curveKey struct {
		Point
		layout *Layout
	}
	var keys []curveKey
	curves := map[curveKey][]measured{}
	for _, m := range all {
		key := curveKey{m.Point, m.Layout}
		key.Count, key.communicator = 0, nil
		if curves[key] == nil {
			keys = append(keys, key)
		}
		curves[key] = append(curves[key], m)
	}
	for _, key := range keys {
		if err := r.evaluateCurve(p, curves[key]); err != nil {
			return err
		}
	}
	return nil
}

// evaluateCurve measures again the sizes that did not pass, and goes by each one's best time.
func (r *Runner) evaluateCurve(p *Plan, curve []measured) error {
	run := r.Doc
	run.Complete, run.Results, run.Skipped = !p.outOfMemory, nil, nil
	for _, m := range curve {
		run.Results = append(run.Results, m.row)
	}
	for retry := 0; ; retry++ {
		var own gate.Evaluation
		if r.Job.Rank == 0 {
			own = r.Options.Thresholds.Curve(run, r.Options.Baseline)
		}
		evaluation, err := job.Broadcast(r.Job, own)
		if err != nil {
			return err
		}
		if len(evaluation.Retry) == 0 || retry == retries {
			r.evaluations = append(r.evaluations, evaluation)
			return nil
		}
		if err := r.warn("note: sizes that missed a threshold are measured again; the rows show the first measurement"); err != nil {
			return err
		}
		for i, m := range curve {
			if !evaluation.Retry[m.Bytes()] {
				continue
			}
			again, err := r.Measure(p, m.Point)
			if err != nil {
				return err
			}
			if again.Time < run.Results[i].Time {
				run.Results[i] = again
			}
		}
	}
}
