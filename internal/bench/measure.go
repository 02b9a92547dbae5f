package bench

import (
	"fmt"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/measure/verify"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// trimFrom is the size from which the scratch memory left by smaller sizes is worth releasing.
const trimFrom = 8 << 20

// MeasureAll measures and records the points of each plan in order, and holds them to the thresholds.
func (r *Runner) MeasureAll(plans ...*Plan) error {
	for i, p := range plans {
		var later int
		for _, next := range plans[i+1:] {
			later += len(next.Points)
		}
		if err := r.WithBuffers(p, func() error { return r.measurePlan(p, later) }); err != nil {
			return err
		}
	}
	return nil
}

// MeasureNothing lets a run that has no points end without an error.
func (r *Runner) MeasureNothing() { r.begun = true }

// measurePlan records the variants of a point together, so that the fastest can be marked.
func (r *Runner) measurePlan(p *Plan, laterPoints int) error {
	var toEvaluate []measured
	for rest := p.Points; len(rest) > 0; {
		var rows []results.Row
		variants := rest
		for ; len(rest) > 0 && rest[0].isVariantOf(variants[0]); rest = rest[1:] {
			row, err := r.Measure(p, rest[0])
			if err != nil {
				return err
			}
			rows = append(rows, row)
		}
		best := fastest(rows)
		if len(r.Options.tunings()) > 1 && variants[0].tuning != (tuning{}) && !rows[best].IsWrong() {
			rows[best].Notes = append(rows[best].Notes, results.Fastest)
		}
		if r.Options.Thresholds.Set() {
			toEvaluate = append(toEvaluate, measured{variants[best], rows[best]})
		}
		if err := r.Record(len(rest)+laterPoints, rows...); err != nil {
			return err
		}
	}
	return r.evaluate(p, toEvaluate)
}

// WithBuffers removes from a plan the points that cannot run. If any are left, it calls work while
// their communicators and buffers are ready.
func (r *Runner) WithBuffers(p *Plan, work func() error) error {
	if err := r.prepare(p); err != nil {
		return err
	}
	r.outOfMemory = r.outOfMemory || p.outOfMemory
	if err := r.announce(p); err != nil || len(p.Points) == 0 {
		return err
	}
	r.Job.Watchdog.Expect("allocating the buffers for "+p.Name, r.Options.Timeout)
	alloc := r.World.Alloc
	if p.Alloc != nil {
		alloc = func(bytes int64) (backend.Memory, error) { return p.Alloc(p.Points[0].comm, bytes) }
	}
	p.buffers = measure.NewBuffers(alloc, r.Job.Watchdog.Beat)
	if err := p.buffers.Reserve(extent(p.Points)); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	// NCCL registers the buffers of a captured call, by address, for as long as it likes. Only closing
	// the communicator makes it safe to free them and to get the same addresses again.
	if r.Options.GraphLaunches > 0 {
		if err := r.comms.close(); err != nil {
			return err
		}
	}
	return p.buffers.Free()
}

func (r *Runner) prepare(p *Plan) error {
	if err := r.comms.openFor(p); err != nil {
		return err
	}
	r.Job.Watchdog.Expect("checking the memory for "+p.Name, r.Options.Timeout)
	r.comms.trim()
	if err := r.Job.Agree(nil); err != nil { // the last plan's memory is now free on every rank
		return err
	}
	if err := p.skipTooLarge(r.Job); err != nil {
		return err
	}
	if err := r.comms.skipUnsupported(p); err != nil {
		return err
	}
	if err := r.comms.connect(p); err != nil || len(r.comms.all) == 1 {
		return err
	}
	return p.skipTooLarge(r.Job) // connecting several communicators can take more memory than was kept for it
}

// Measure times and verifies a point of a plan, inside WithBuffers. Only rank 0's row is whole.
func (r *Runner) Measure(p *Plan, pt Point) (results.Row, error) {
	row, err := r.measure(p, pt)
	if err != nil {
		return row, job.During(pt.String(), err)
	}
	r.Job.Watchdog.Expect("writing the results of "+pt.String(), r.Options.Timeout)
	if p.Annotate != nil && r.Job.Rank == 0 {
		p.Annotate(pt, &row)
	}
	return row, nil
}

func (r *Runner) measure(p *Plan, pt Point) (results.Row, error) {
	timer := r.timer(pt, pt.String())
	if pt.Bytes() >= trimFrom && r.Method.Warmup > 0 { // the warm-up then faults the scratch memory in again
		r.comms.trim()
	}
	if err := pt.tuning.apply(); err != nil {
		return results.Row{}, err
	}
	result, err := timer.Measure(r.batch(p, pt), r.Method)
	if err != nil {
		return results.Row{}, err
	}
	row, err := r.row(pt, result)
	for i := int64(0); i < r.Options.Checks && err == nil && !row.IsWrong(); i++ {
		err = r.verify(timer, p, pt, &row)
	}
	return row, err
}

// Warm makes a point's call so many times, untimed, inside WithBuffers.
func (r *Runner) Warm(p *Plan, pt Point, calls int64) error {
	if err := r.Job.Agree(nil); err != nil {
		return err
	}
	phase := "the warm-up of " + pt.String()
	if _, err := r.timer(pt, phase).Warm(r.batch(p, pt), calls); err != nil {
		return job.During(phase, err)
	}
	return nil
}

func (r *Runner) batch(p *Plan, pt Point) backend.Batch {
	batch := p.buffers.Batch(pt.comm, pt.ownCall())
	batch.Style, batch.Detail = r.Options.Style, p.Detail
	return batch
}

// timer also tells the watchdog of the phase that it is for.
func (r *Runner) timer(pt Point, phase string) measure.Timer {
	timeout := r.Options.Timeout
	r.Job.Watchdog.Expect(phase, timeout)
	timer := measure.Timer{Comm: pt.comm, Ranks: r.Job, Active: pt.activeRanks(), Idle: pt.idle(), Timeout: timeout}
	if timeout > 0 && len(pt.groups) > 1 {
		timer.Ranks = groupedRanks{r.Job, phase, timeout}
	}
	return timer
}

// groupedRanks wait longer for each other after a batch, since a rank cannot see the other groups' progress.
type groupedRanks struct {
	*job.Job
	phase   string
	timeout time.Duration
}

func (g groupedRanks) MinMaxSum(batchTime float64, counts bool) (lowest, highest, sum float64, err error) {
	const maxSlowdown = 20 // of another group, compared with this one
	g.Watchdog.Expect(g.phase, g.timeout+(maxSlowdown*time.Duration(batchTime)).Round(time.Second))
	defer g.Watchdog.Expect(g.phase, g.timeout)
	return g.Job.MinMaxSum(batchTime, counts)
}

// verify gives the row the number of wrong elements over all ranks.
func (r *Runner) verify(timer measure.Timer, p *Plan, pt Point, row *results.Row) error {
	mismatch, err := timer.Verify(r.checker, p.buffers, pt.ownCall(), r.Options.GraphLaunches > 0)
	if err != nil {
		return err
	}
	total, err := r.Job.Sum(float64(mismatch.Elements), float64(min(mismatch.Elements, 1)))
	if err != nil {
		return err
	}
	row.Wrong, row.WrongRanks = results.Some(int64(total[0])), int(total[1])
	if isFirst := row.IsWrong() && r.wrongData == nil; !isFirst {
		return nil
	}
	evidence, err := job.Decide(r.Job, mismatch, r.describeMismatches)
	if err != nil {
		return err
	}
	r.wrongData = gate.WrongData.Because("%s in %s: %s", results.WrongDataError, pt, evidence).Err()
	return r.warn(r.wrongData.Error()) // at once, in case the run never reaches its end
}

func (r *Runner) describeMismatches(byRank []verify.Mismatch) string {
	var ranks []int
	var elements int64
	for rank, m := range byRank {
		if m.Elements > 0 {
			ranks = append(ranks, rank)
			elements += m.Elements
		}
	}
	first := byRank[ranks[0]]
	return fmt.Sprintf("%s on %s; the first on rank %d is at index %d: got %s, want %s",
		words.Count(int(elements), "element"), job.Name(ranks, r.hostname), ranks[0], first.Index, first.Got, first.Want)
}

// hostname works only on rank 0.
func (r *Runner) hostname(rank int) string { return r.Doc.Hosts[r.Job.HostOf[rank]].Name }
