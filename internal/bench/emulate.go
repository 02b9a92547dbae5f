package bench

import (
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/results"
)

// OverRanks says whose time a row reports. The values are those of nccl-tests' -a.
type OverRanks int

// The choices.
const (
	FirstRank OverRanks = iota
	MeanOfRanks
	FastestRank
	SlowestRank
)

// pick is right only on rank 0, whose rows are the ones reported.
func (o OverRanks) pick(s sample) time.Duration {
	return [...]time.Duration{FirstRank: s.own, MeanOfRanks: s.mean, FastestRank: s.fastest, SlowestRank: s.slowest}[o]
}

// Emulation is what nccl-tests has beyond the rest of a Config, whose Iters then count rounds, and
// whose Warmup is for each doubling of the size.
type Emulation struct {
	Pace      backend.Pace
	Register  backend.Registration
	OverRanks OverRanks
	// Cycles is how often each series of sizes runs. 0 is for ever.
	Cycles int64
	// Checks is how often each point is verified.
	Checks   int64
	AllRoots bool
}

// Emulate is Run for one routine, in the manner of nccl-tests. Like it, it measures sizes that round
// to nothing, or to the same count as the last.
func Emulate(j *job.Job, config Config, recorder Recorder) error {
	return run(j, config, recorder, func(r *runner) error {
		if err := r.limitToDevice(); err != nil {
			return err
		}
		p, err := r.planEmulation()
		if err != nil {
			return err
		}
		if err := r.requireRoom(p); err != nil {
			return err
		}
		r.plans = []*plan{p}
		return r.runPlans(r.emulateAll)
	})
}

// limitToDevice lowers the sizes as nccl-tests does, so that both average over the same rows.
func (r *runner) limitToDevice() error {
	const gib = 1 << 30
	how := r.config.Emulation.Register
	gpus, onGPUs := r.world.(backend.Registrar)
	if !onGPUs {
		if how != backend.Unregistered {
			return fault.Usage.Errorf("-R/--local_register needs GPUs, and this job runs on host memory")
		}
		return nil
	}
	if err := gpus.CanRegister(how); err != nil {
		return fault.Usage.Errorf("-R/--local_register %d: %w", how, err)
	}
	own, err := r.world.Capacity()
	if err != nil {
		return err
	}
	least, err := r.job.Max(-float64(own))
	if err != nil {
		return err
	}
	total, buffers := int64(-least[0]), int64(2)
	if r.config.Check {
		buffers++
	}
	reserved := (1 + min((total+16*gib-1)/(16*gib), 4)) * gib
	if sweep, limit := &r.config.Sweep, (total-reserved)/buffers; limit > 0 && limit < sweep.Max {
		sweep.Min, sweep.Max, r.doc.ReducedMaxBytes = min(sweep.Min, limit), limit, limit
	}
	return nil
}

func (r *runner) planEmulation() (*plan, error) {
	sizes, err := r.config.sizes()
	if err != nil {
		return nil, err
	}
	t, err := r.sweepTeam()
	if err != nil {
		return nil, err
	}
	config, each := r.config, r.config.Routines[0]
	firstRoot, lastRoot := config.Root, config.Root
	if config.Emulation.AllRoots {
		lastRoot = t.size() - 1
	}
	p := &plan{name: each.String()}
	for _, dtype := range config.Types {
		for _, op := range config.ops(each) {
			for config.Root = firstRoot; config.Root <= lastRoot; config.Root++ {
				for _, size := range sizes {
					call := backend.Call{Routine: each, Count: each.Count(size, dtype.Size(), t.size()), Type: dtype, Op: op}
					p.points = append(p.points, config.variants(call, r.stagesFor(t, each))...)
				}
				if len(p.points) > mostPoints {
					return nil, fault.Usage.Errorf("the sweep has over %d points, counting every root", mostPoints)
				}
			}
		}
	}
	return p, nil
}

// requireRoom makes a lack of memory an error, which a script that reads only the footer cannot miss.
func (r *runner) requireRoom(p *plan) error {
	if err := r.openStages(p); err != nil {
		return err
	}
	if err := p.dropTooLarge(r.job); err != nil || !p.cutShort {
		return err
	}
	return errors.New(p.omissions[0].String())
}

// registering takes its memory from NCCL.
type registering struct {
	backend.Comm
	gpus backend.Registrar
	how  backend.Registration
}

func (c registering) Alloc(bytes int64) (backend.Memory, error) {
	return c.gpus.AllocRegistered(bytes, c.how)
}

// allocator returns where a plan's buffers come from.
func (r *runner) allocator(p *plan) backend.Comm {
	if gpus, onGPUs := p.points[0].comm.(backend.Registrar); onGPUs && r.config.Emulation != nil {
		return registering{r.world, gpus, r.config.Emulation.Register}
	}
	return r.world
}

// emulateAll takes each series of sizes in turn: one type, op and root.
func (r *runner) emulateAll(p *plan, buffers *buffers) error {
	for rest := p.points; len(rest) > 0; {
		first := rest[0]
		end := slices.IndexFunc(rest, func(pt point) bool { return pt.Type != first.Type || pt.Op != first.Op || pt.Root != first.Root })
		if end < 0 {
			end = len(rest)
		}
		if err := r.emulateSeries(rest[:end], buffers); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

func (r *runner) emulateSeries(points []point, buffers *buffers) error {
	if err := r.warmUp(points[0], points[len(points)-1].Count, buffers); err != nil {
		return err
	}
	for cycle, cycles := int64(0), r.config.Emulation.Cycles; cycle < cycles || cycles == 0; cycle++ {
		for _, pt := range points {
			row, err := r.emulatePoint(pt, buffers)
			if err != nil {
				return job.During(pt.String(), err)
			}
			r.job.Watchdog.Expect("writing the results of "+pt.String(), r.config.Timeout)
			if err := r.recorder.Add(row, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// warmUp calls an out-of-place point at every doubling of the first size.
func (r *runner) warmUp(pt point, lastCount int64, buffers *buffers) error {
	if err := r.job.Agree(nil); err != nil {
		return err
	}
	for size := max(r.config.Sweep.Min, 1); size <= r.config.Sweep.Max && r.config.Warmup > 0; size *= 2 {
		pt.Count = min(pt.Routine.Count(size, pt.Type.Size(), pt.size()), lastCount)
		r.job.Watchdog.Expect("the warm-up of "+pt.String(), r.config.Timeout)
		if _, err := r.time(pt, r.hostTimed(pt, buffers, r.config.Warmup)); err != nil {
			return job.During("the warm-up of "+pt.String(), err)
		}
	}
	return nil
}

func (r *runner) hostTimed(pt point, buffers *buffers, calls int64) backend.Batch {
	batch := buffers.batch(pt)
	batch.Calls, batch.HostClock, batch.CallsPerBeat = calls, true, callsPerBeat(r.config.Timeout, pt.guessedTime())
	return batch
}

func (r *runner) emulatePoint(pt point, buffers *buffers) (results.Row, error) {
	r.job.Watchdog.Expect(pt.String(), r.config.Timeout)
	e := r.config.Emulation
	calls := r.config.Iters * e.Pace.Aggregate
	s, err := r.timeAfterOneCall(pt, buffers, calls)
	if err != nil {
		return results.Row{}, err
	}
	s.mean = e.OverRanks.pick(s)
	row, err := r.row(pt, results.Mean, []sample{s}, calls)
	for i := int64(0); i < e.Checks && err == nil && row.WrongRanks == 0; i++ {
		err = r.check(pt, buffers, &row)
	}
	return row, err
}

func (r *runner) timeAfterOneCall(pt point, buffers *buffers, calls int64) (sample, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	if err := r.job.Agree(nil); err != nil {
		return sample{}, err
	}
	if _, err := r.time(pt, r.hostTimed(pt, buffers, 1)); err != nil {
		return sample{}, err
	}
	batch := r.hostTimed(pt, buffers, calls)
	batch.GraphLaunches, batch.Once = r.config.GraphLaunches, true
	if pace := r.config.Emulation.Pace; pace != (backend.Pace{Aggregate: 1}) {
		batch.Pace = pace
	}
	return r.time(pt, batch)
}
