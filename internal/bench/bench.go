// Package bench runs benchmarks. A Source, such as a Sweep, a Replay or a Profile, chooses the points.
// The Runner owns the protocol: it connects the ranks, has them agree on what to skip, times and
// verifies each point, and adds the rows to the run's one document.
package bench

import (
	"fmt"
	"runtime"

	"gocomm/internal/backend"
	"gocomm/internal/backend/open"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/job/ncclenv"
	"gocomm/internal/measure"
	"gocomm/internal/measure/survey"
	"gocomm/internal/measure/verify"
	"gocomm/internal/results"
)

// Source chooses what to measure. Its exported fields are its options, which must be the same on all ranks.
type Source interface {
	// Measure runs on every rank, and must choose the same points on each. If it knows them in advance,
	// it passes plans to MeasureAll. If a point depends on the last, it calls Measure and Record inside
	// WithBuffers.
	Measure(r *Runner) error
}

// Runner is one rank's part in a run.
type Runner struct {
	Job     *job.Job
	Options Options
	World   backend.Comm
	// Method starts as the options ask. A source may change it between points.
	Method measure.Method
	// Doc is whole only on rank 0. The recorder reads its lists and pointers at any time, so a source
	// may append to a list or replace it, but must not change it in place.
	Doc results.Document

	recorder Recorder
	comms    communicators
	checker  *verify.Checker

	begun bool
	// settingWarnings wait here until something is measured.
	settingWarnings []string
	// skips wait here until something is measured. If nothing is, one of them becomes the error.
	skips []skip
	// outOfMemory means that points which were asked for did not fit.
	outOfMemory bool
	// wrongData describes the first verification that failed.
	wrongData error
	// evaluations has what the thresholds made of each curve. All ranks hold the same.
	evaluations []gate.Evaluation
}

// Run measures a source's points on all ranks. Only rank 0 uses the recorder. The caller passes the
// error, nil too, to the job's Agree.
func Run(j *job.Job, options Options, source Source, recorder Recorder) error {
	return run(j, options, source, recorder, openForTiming)
}

// openForTiming sets GOMAXPROCS to 1 on one host's memory. With more, sysmon keeps polling long after sysmonPause.
func openForTiming(j *job.Job, options backend.Options) (backend.Comm, error) {
	world, err := open.World(j, options)
	if err == nil && onSharedMemory(j, world.Info()) {
		runtime.GOMAXPROCS(1)
	}
	return world, err
}

func onSharedMemory(j *job.Job, info backend.Info) bool {
	return info.Backend == backend.MPI && j.Hosts == 1
}

type openWorld func(*job.Job, backend.Options) (backend.Comm, error)

// run releases nothing after an error, since that could block on ranks that are still in a collective.
func run(j *job.Job, options Options, source Source, recorder Recorder, open openWorld) error {
	if err := measure.SameOptions(j, options, fmt.Sprintf("%T", source), source); err != nil {
		return err
	}
	r := &Runner{Job: j, Options: options, recorder: recorder, checker: verify.NewChecker(j.Watchdog.Beat)}
	if err := r.start(open); err != nil {
		return err
	}
	if err := source.Measure(r); err != nil {
		return err
	}
	if err := r.finishDocument(); err != nil {
		return err
	}
	j.Watchdog.Expect("shut-down", options.Timeout)
	if err := r.comms.close(); err != nil {
		return err
	}
	closeErr := r.World.Close()
	switch {
	case r.wrongData != nil:
		return r.wrongData
	case closeErr != nil:
		return closeErr
	default:
		return gate.Sweep(r.evaluations, options.Thresholds.Set() && r.outOfMemory)
	}
}

func (r *Runner) start(open openWorld) error {
	settings := ncclenv.Settings()
	if err := r.Options.reserveVariables(); err != nil {
		return err
	}
	world, err := open(r.Job, r.Options.Backend)
	if err != nil {
		return err
	}
	info := world.Info()
	if err := r.Options.validateFor(info); err != nil {
		return err
	}
	onHost := info.Backend == backend.MPI
	r.Options.HostClock = onHost || r.Options.Timer == results.HostTimer
	r.World, r.Method = world, r.Options.method(onSharedMemory(r.Job, info))
	r.Doc, err = newDocument(r.Job, r.Options, info, settings)
	if err != nil {
		return err
	}
	r.Doc.Method.WarmupLimit = float64(r.Method.WarmupLimit.Microseconds())
	if !onHost { // MPI reads no NCCL setting, and runs best when each rank is bound to a core
		r.settingWarnings, err = survey.SettingWarnings(r.Job, settings)
		if err != nil {
			return err
		}
	}
	var gpu string
	if info.Device != nil {
		gpu = info.Device.PCIBusID
	}
	hardware, err := survey.Hardware(r.Job, gpu, settings, r.Options.Links)
	r.comms = communicators{job: r.Job, world: world, options: r.Options, hardware: hardware}
	return err
}
