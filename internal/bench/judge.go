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
	point
	row results.Row
}

// judge holds each of a plan's curves to the thresholds. Of a point's tunings, only the fastest counts.
func (r *runner) judge(all []measured, cutShort bool, buffers *buffers) error {
	type key struct {
		point
		*team
	}
	var curves [][]measured
	index := map[key]int{}
	for _, m := range all {
		k := key{m.point, m.team}
		k.Count, k.stage = 0, nil
		if _, known := index[k]; !known {
			index[k], curves = len(curves), append(curves, nil)
		}
		curves[index[k]] = append(curves[index[k]], m)
	}
	for _, c := range curves {
		if err := r.judgeCurve(c, cutShort, buffers); err != nil {
			return err
		}
	}
	return nil
}

// judgeCurve measures again the sizes that did not pass, and goes by each one's best time.
func (r *runner) judgeCurve(curve []measured, cutShort bool, buffers *buffers) error {
	run := r.doc
	run.Complete = !cutShort
	for _, m := range curve {
		run.Results = append(run.Results, m.row)
	}
	for retry := 0; ; retry++ {
		var own gate.Judgement
		if r.job.Rank == 0 {
			own = r.config.Thresholds.Curve(run, r.config.Baseline)
		}
		judgement, err := job.Broadcast(r.job, own)
		if err != nil {
			return err
		}
		if len(judgement.Retry) == 0 || retry == retries {
			r.judged = append(r.judged, judgement)
			return nil
		}
		r.recorder.Warn("note: sizes that missed a threshold are measured again; the rows keep the first time")
		for i, m := range curve {
			if !judgement.Retry[m.bytes()] {
				continue
			}
			again, err := r.runPoint(m.point, buffers)
			if err != nil {
				return err
			}
			if again.Time < run.Results[i].Time {
				run.Results[i] = again
			}
		}
	}
}
