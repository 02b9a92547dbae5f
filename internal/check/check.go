// Package check runs gocomm check on a job: it measures what package diagnose asks for, round by round.
package check

import (
	"cmp"
	"io"
	"slices"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/backend/gpu"
	"gocomm/internal/backend/open"
	"gocomm/internal/check/diagnose"
	"gocomm/internal/check/preflight"
	"gocomm/internal/check/publish"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/ncclenv"
	"gocomm/internal/measure"
	"gocomm/internal/measure/survey"
	"gocomm/internal/measure/verify"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
	"gocomm/internal/topo"
	"gocomm/internal/topo/discover"
	"gocomm/internal/topo/fabric"
	"gocomm/internal/topo/ideal"
)

// Config is what the user asked for. All ranks have the same, but only rank 0 has read the baseline and the topology.
type Config struct {
	Backend    string
	Thresholds results.Thresholds
	Links      ideal.Overrides
	AllPairs   bool
	Topology   *fabric.Topology `json:"-"`
	// Duration is how long to start new passes for.
	Duration time.Duration
	// Timeout is how long a group has to connect, and then for each measurement. 0 is no limit.
	Timeout time.Duration
	// StartupTimeout is the most that NCCL's first connection may take. 0 is no limit.
	StartupTimeout time.Duration
	// StartupTimeoutGiven means that the user chose it, so that it holds on a lone host too.
	StartupTimeoutGiven bool
}

type runner struct {
	Config
	job      *job.Job
	backend  backend.Backend
	deadline time.Time
	startup  startup
	log      *gpu.TransportLog
	checker  *verify.Checker
	buffers  *measure.Buffers
	counters preflight.CounterLog
	maxBytes int64
	// sizes holds the message size that each step has found to suit the fabric.
	sizes map[string]int64
	// fastest holds the highest bandwidth that each step of transfers has seen.
	fastest map[string]float64

	// The rest is rank 0's.
	publisher *publish.Publisher
	stdout    io.Writer
	hosts     []survey.Host
	nominal   []topo.Node // the hosts' hardware without its faults
	// railsAtOnce means that all local ranks of a host send together, in place of taking turns.
	railsAtOnce bool
	doc         results.Check
	record      results.Measurements
	worst       results.Diagnosed
}

// Run returns the error that the verdict stands for, if any. All ranks call it, and rank 0 has a publisher.
func Run(j *job.Job, config Config, publisher *publish.Publisher, stdout, stderr io.Writer) error {
	return run(j, config, publisher, stdout, stderr, open.Backend)
}

type openBackend func(*job.Job, backend.Options) (backend.Backend, error)

func run(j *job.Job, config Config, publisher *publish.Publisher, stdout, stderr io.Writer, open openBackend) error {
	shared := config
	shared.Thresholds.Baseline, shared.Thresholds.BaselineBackend, shared.Thresholds.BaselineFlaw = nil, "", ""
	r := &runner{Config: config, job: j, publisher: publisher, stdout: stdout, checker: verify.NewChecker(j.Watchdog.Beat), sizes: map[string]int64{}, fastest: map[string]float64{}}
	if err := measure.SameOptions(j, shared); err != nil {
		return err
	}
	if err := r.start(open); err != nil {
		return err
	}
	r.readCounters()
	inspection := r.doc.Inspection
	for pass, more := 0, true; more; pass++ {
		started := time.Now()
		if err := r.pass(pass); err != nil {
			return err
		}
		observed, err := r.observe()
		if err != nil {
			return err
		}
		if j.Rank == 0 {
			more = time.Since(r.doc.Started) < config.Duration
			r.doc.Inspection, r.doc.Complete = slices.Concat(inspection, observed), !more
			if err := r.finishPass(started); err != nil {
				return err
			}
		}
		if more, err = job.Broadcast(j, more); err != nil {
			return err
		}
	}
	var decision gate.Decision
	if j.Rank == 0 {
		decision = gate.Check(diagnose.Diagnose(r.doc).Diagnosed)
		if err := publisher.Close(nil); err != nil {
			return err
		}
		if decision.Outcome == gate.WrongData { // the caller prints every error but this one
			writer.Say(stderr, decision.Reason)
		}
	}
	decision, err := job.Broadcast(j, decision)
	if err != nil {
		return err
	}
	return decision.Err()
}

// expect gives the watchdog a phase in which a driver or a group may take all of limit.
func (r *runner) expect(phase string, limit time.Duration) {
	if limit > 0 && (r.backend == nil || r.onGPUs()) {
		limit += backend.Grace
	}
	r.job.Watchdog.Expect(phase, limit)
}

func (r *runner) onGPUs() bool { return r.backend.Info().Backend == backend.NCCL }

func (r *runner) start(open openBackend) error {
	j, settings := r.job, ncclenv.Settings()
	log, err := gpu.CaptureLog(settings)
	if err != nil {
		return err
	}
	r.expect("the check, choosing a backend", r.Timeout)
	r.log, r.deadline = log, deadline.After(r.Timeout)
	opened, err := open(j, backend.Options{Name: r.Backend, TuneHost: true, Deadline: &r.deadline, WhileConnecting: r.whileConnecting})
	if err != nil {
		return err
	}
	r.expect("the check, reading the hardware", r.Timeout) // which asks the driver, on either backend
	r.backend, r.buffers = opened, measure.NewBuffers(opened.Alloc, j.Watchdog.Beat)
	r.hosts, err = survey.Within(j, settings, r.onGPUs(), r.Timeout)
	if err != nil {
		return err
	}
	r.nominal, _ = survey.Nominal(r.hosts)
	leaves, err := nameHosts(j, r.hosts)
	if err != nil {
		return err
	}
	r.maxBytes = maxBytes(j, r.onGPUs())
	if j.Rank != 0 {
		return nil
	}
	if err := gate.SameBackend(r.Thresholds, r.backend.Info().Backend); err != nil {
		return err
	}
	r.doc = results.Check{
		Backend: r.backend.Info().Backend, Bootstrap: j.Bootstrap, Ranks: j.Size, Started: time.Now(),
		Thresholds: r.Thresholds, Inspection: preflight.Inspect(r.hosts, r.onGPUs()),
	}
	if err := r.listHosts(leaves); err != nil {
		return err
	}
	r.holdFirstPass()
	r.publisher.PrintTo(r.stdout)
	return nil
}

// holdFirstPass gives the publisher the first pass so far, in case the job ends early.
func (r *runner) holdFirstPass() {
	if len(r.doc.Intervals) == 0 {
		r.doc.Measurements = r.record
		r.publisher.Hold(r.doc)
	}
}

// finishPass adds a pass to the document, which keeps the measurements of the worst.
func (r *runner) finishPass(started time.Time) error {
	diagnosed := diagnose.Pass(r.record, r.Thresholds)
	if len(r.doc.Intervals) == 0 || diagnose.Worse(diagnosed, r.worst) {
		r.worst, r.doc.Measurements, r.doc.WorstInterval = diagnosed, r.record, len(r.doc.Intervals)+1
	}
	r.doc.Intervals = append(r.doc.Intervals,
		results.Interval{Started: started, Verdict: diagnosed.Verdict, Suspects: diagnosed.Suspects, Typical: diagnosed.Typical})
	r.publisher.Hold(r.doc)
	if r.doc.Complete {
		return nil
	}
	return r.publisher.Progress(diagnosed)
}

// readCounters has a host's first rank read all that it sees. The others read their own GPU, which a
// device cgroup may hide from the first.
func (r *runner) readCounters() {
	r.expect("the check, reading the error counters", r.Timeout)
	onGPUs, device := r.onGPUs(), r.backend.Info().Device
	counters, _ := deadline.Get(deadline.After(r.Timeout), func() ([]topo.Counter, error) {
		switch {
		case r.job.LocalRank == 0:
			return discover.ErrorCounters(onGPUs), nil
		case device != nil:
			return discover.GPUCounters(device.PCIBusID), nil
		default:
			return nil, nil
		}
	})
	r.counters.Add(counters, time.Now())
}

// observe returns, on rank 0, what the transports and the error counters have shown so far.
func (r *runner) observe() ([]results.Finding, error) {
	type observation struct {
		Transport gpu.Transport
		Counters  []preflight.CounterChange
	}
	r.readCounters()
	own := observation{r.log.Transport(), r.counters.Changes()}
	all, err := job.Gather(r.job, own)
	if err != nil || r.job.Rank != 0 {
		return nil, err
	}
	var counters []results.Finding
	hosts := slices.Clone(r.record.Hosts)
	for i, h := range hosts {
		var changes []preflight.CounterChange
		for _, rank := range h.Ranks {
			changes = preflight.MergeChanges(changes, all[rank].Counters)
		}
		counters = append(counters, preflight.Counters(h.Name, r.nominal[i], changes)...)
		if t := hostTransport(h, func(rank int) gpu.Transport { return all[rank].Transport }); t.Name != "" {
			hosts[i].Transport, hosts[i].GPUDirect = t.Name, &t.GPUDirect
		}
	}
	r.record.Hosts = hosts
	return slices.Concat(preflight.Transports(r.hosts, hosts), counters), nil
}

// hostTransport returns the worst of a host's ranks. A GPU that has no NIC beside it lacks GPUDirect RDMA
// by design, so it counts only if all are like that.
func hostTransport(h results.CheckHost, transportOf func(rank int) gpu.Transport) gpu.Transport {
	worst := map[string]gpu.Transport{} // by Rail.Via
	for local, rank := range h.Ranks {
		via := h.Rail(local).Via
		if t := transportOf(rank); t.Name != "" && (worst[via].Name == "" || !t.GPUDirect) {
			worst[via] = t
		}
	}
	return cmp.Or(worst[""], worst[fabric.ViaCPU])
}
