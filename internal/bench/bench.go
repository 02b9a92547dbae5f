// Package bench runs the benchmark: it plans a sweep, a profile or the replay of a pattern file, and
// times and checks each point of it.
package bench

import (
	"cmp"
	"reflect"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/backend/open"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/job/ncclenv"
	"gocomm/internal/measure/survey"
	"gocomm/internal/measure/verify"
	"gocomm/internal/results"
	"gocomm/internal/topo/ideal"
)

// trimFrom is the size from which the scratch memory left by smaller sizes is worth releasing.
const trimFrom = 8 << 20

// Recorder takes the results. Every rank has one, but only rank 0's document is whole.
type Recorder interface {
	Begin(doc results.Document) error
	Add(row results.Row, left int) error
	Warn(text string)
	// Amend changes the document, if this rank keeps one.
	Amend(change func(doc *results.Document))
}

type runner struct {
	job      *job.Job
	config   Config
	world    backend.Comm
	hardware *ideal.Hardware
	recorder Recorder
	checker  *verify.Checker
	doc      results.Document

	teams  []*team
	stages []*stage
	replay *replay // nil in a sweep

	plans []*plan
	begun bool
	// omissions wait here until something is measured: if nothing is, one becomes the error.
	omissions []omission
	// wrongData describes the first check that failed.
	wrongData error
	// judged is what the thresholds made of the curves. All ranks hold the same.
	judged []gate.Judgement
}

// Run measures a sweep on all ranks. The caller passes its error, nil too, to the job's Agree. After
// an error nothing is released, since that could block on ranks that are still in a collective.
func Run(j *job.Job, config Config, recorder Recorder) error {
	return run(j, config, recorder, func(r *runner) error {
		if err := r.planSweep(); err != nil {
			return err
		}
		return r.runPlans(r.measureAll)
	})
}

// run opens the backend around some work.
func run(j *job.Job, config Config, recorder Recorder, work func(*runner) error) error {
	first, err := job.Broadcast(j, config)
	if err != nil {
		return err
	}
	first.GPU = config.GPU
	if first.Baseline = config.Baseline; !reflect.DeepEqual(first, config) {
		return fault.Usage.Errorf("the options differ from rank 0's; all ranks need the same ones")
	}
	r := &runner{job: j, config: config, recorder: recorder, checker: verify.NewChecker(j.Watchdog.Beat)}
	if err := r.open(); err != nil {
		return err
	}
	if err := work(r); err != nil {
		return err
	}
	j.Watchdog.Expect("shut-down", config.Timeout)
	if err := r.closeStages(); err != nil {
		return err
	}
	return cmp.Or(r.wrongData, r.world.Close(), gate.Sweep(r.judged, r.config.Thresholds.Set() && r.cutShort()))
}

func (r *runner) open() (err error) {
	settings := ncclenv.Settings()
	if err := r.config.reserveVariables(); err != nil {
		return err
	}
	if r.world, err = open.World(r.job, backend.Options{Name: r.config.Backend, TuneHost: r.config.HostTuning, GPU: r.config.GPU}); err != nil {
		return err
	}
	info := r.world.Info()
	if err := r.config.validateFor(info); err != nil {
		return err
	}
	if r.doc, err = describeRun(r.job, r.config, info, settings); err != nil {
		return err
	}
	var gpu string
	if info.Device != nil {
		gpu = info.Device.PCIBusID
	}
	r.hardware, err = survey.Hardware(r.job, gpu, settings, r.config.Links)
	return err
}

// runPlans has measure take the points of each plan that can be run.
func (r *runner) runPlans(measure func(*plan, *buffers) error) error {
	for _, p := range r.plans {
		if err := r.runPlan(p, measure); err != nil {
			return err
		}
	}
	return r.conclude()
}

// conclude records how the run ended. One that measured nothing is an error.
func (r *runner) conclude() error {
	if !r.begun {
		// The reason that stopped the largest size is the one that a user cannot see in the flags.
		cause := slices.MaxFunc(r.omissions, func(a, b omission) int { return cmp.Compare(a.MaxBytes, b.MaxBytes) })
		return cause.code.Errorf("nothing to measure: %s", cause)
	}
	r.recorder.Amend(func(doc *results.Document) { doc.Complete = !r.cutShort() })
	return nil
}

// cutShort reports whether sizes that were asked for did not fit in memory.
func (r *runner) cutShort() bool {
	return !r.config.OpenEnded && slices.ContainsFunc(r.plans, func(p *plan) bool { return p.cutShort })
}

func (r *runner) runPlan(p *plan, measure func(*plan, *buffers) error) error {
	if err := r.openStages(p); err != nil {
		return err
	}
	r.job.Watchdog.Expect("checking the memory for "+p.name, r.config.Timeout)
	r.trim()
	if err := r.job.Agree(nil); err != nil { // the last routine's memory is now free on every rank
		return err
	}
	if err := p.dropTooLarge(r.job); err != nil {
		return err
	}
	if err := p.dropUnsupported(r.job); err != nil {
		return err
	}
	if err := r.connect(p); err != nil {
		return err
	}
	if len(r.stages) > 1 { // connecting so many communicators can take more than the memory kept back for it
		if err := p.dropTooLarge(r.job); err != nil {
			return err
		}
	}
	if err := r.announce(p); err != nil || len(p.points) == 0 {
		return err
	}
	r.job.Watchdog.Expect("allocating the buffers for "+p.name, r.config.Timeout)
	buffers, err := newBuffers(r.allocator(p), p.points, r.job.Watchdog.Beat)
	if err != nil {
		return err
	}
	if err := measure(p, buffers); err != nil {
		return err
	}
	// NCCL registers the buffers of a captured call, by address, for as long as it likes. Only closing
	// the communicator makes it safe to free them and to get the same addresses again.
	if r.config.GraphLaunches > 0 {
		if err := r.closeStages(); err != nil {
			return err
		}
	}
	return buffers.free()
}

// announce starts the output once there is something to measure, and reports what is left out.
func (r *runner) announce(p *plan) error {
	r.omissions = append(r.omissions, p.omissions...)
	if !r.begun {
		if len(p.points) == 0 {
			return nil
		}
		r.begun = true
		if err := r.recorder.Begin(r.doc); err != nil {
			return err
		}
		for _, note := range r.openingNotes() {
			r.recorder.Warn(note)
		}
	}
	level := map[fault.Code]string{fault.Usage: "note: some points are skipped", fault.Failure: "warning: the sweep ends early"}
	if r.replay != nil {
		level[fault.Failure] = "warning: some rows are skipped"
	} else if r.config.OpenEnded {
		level[fault.Failure] = "note: a curve ends where memory does"
	}
	for _, o := range r.omissions {
		r.recorder.Amend(func(doc *results.Document) { doc.Skipped = append(doc.Skipped, o.Skipped) })
		r.recorder.Warn(level[o.code] + ": " + o.String())
	}
	r.omissions = nil
	return nil
}

// measureAll takes a plan's points in order. Those that differ only in their tuning are recorded
// together, so that the fastest can be marked.
func (r *runner) measureAll(p *plan, buffers *buffers) error {
	var toJudge []measured
	for len(p.points) > 0 {
		var rows []results.Row
		rivals := p.points
		for ; len(p.points) > 0 && p.points[0].rivals(rivals[0]); p.points = p.points[1:] {
			row, err := r.runPoint(p.points[0], buffers)
			if err != nil {
				return err
			}
			rows = append(rows, row)
		}
		best := fastest(rows)
		if row := &rows[best]; len(r.config.tunings()) > 1 && rivals[0].tuning != (tuning{}) && !row.IsWrong() {
			row.Notes = append(row.Notes, results.Fastest)
		}
		if r.config.Thresholds.Set() {
			toJudge = append(toJudge, measured{rivals[best], rows[best]})
		}
		if err := r.record(rows...); err != nil {
			return err
		}
	}
	return r.judge(toJudge, p.cutShort, buffers)
}

func (r *runner) runPoint(pt point, buffers *buffers) (results.Row, error) {
	r.job.Watchdog.Expect(pt.String(), r.config.Timeout)
	if pt.bytes() >= trimFrom && r.config.Warmup > 0 { // the warm-up then faults the scratch memory in again
		r.trim()
	}
	row, err := r.measure(pt, buffers)
	if err == nil && r.config.Check {
		err = r.check(pt, buffers, &row)
	}
	if err != nil {
		return row, job.During(pt.String(), err)
	}
	r.job.Watchdog.Expect("writing the results of "+pt.String(), r.config.Timeout)
	return row, nil
}

func (r *runner) record(rows ...results.Row) error {
	left := len(rows)
	for _, p := range r.plans {
		left += len(p.points)
	}
	if r.cutShort() {
		r.recorder.Amend(func(doc *results.Document) { doc.CutShort = true })
	}
	for _, row := range rows {
		left--
		if err := r.recorder.Add(row, left); err != nil {
			return err
		}
	}
	return nil
}
