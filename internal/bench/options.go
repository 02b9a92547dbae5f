package bench

import (
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/groups"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/measure"
	"gocomm/internal/results"
	"gocomm/internal/topo/ideal"
)

const (
	// batchTarget is long enough to hide the barrier before a batch, and the clock's resolution.
	batchTarget = 8 * time.Millisecond
	// sharedMemoryBatchTarget does that on one host's memory, where a barrier takes microseconds.
	sharedMemoryBatchTarget = time.Millisecond
	// sharedMemoryPrecision is a percentage. Launches on one host's memory differ by more than this,
	// however many batches each has.
	sharedMemoryPrecision = 3
	// sharedMemoryWarmup is enough to fill the caches. One call faults in MPI's scratch memory, and none connects.
	sharedMemoryWarmup = 10 * time.Millisecond
	// sysmonPause lets Go's sysmon thread fall asleep. With GOMAXPROCS at 1, it polls three times after a cgo
	// call begins, 70 µs apart. Where it shares a rank's core, that would add about 3% to a batch of a millisecond.
	sysmonPause = 200 * time.Microsecond
	// maxCalls limits a batch whose calls take no time, as on one rank.
	maxCalls = 1 << 20
	// maxGraphCalls is lower because a CUDA graph takes time and memory for each call in it.
	maxGraphCalls = 1 << 10
)

// Options say how to measure the points of any source. They must be the same on all ranks.
type Options struct {
	measure.Options
	Root   int
	Groups groups.Rule
	// Algos and Protos are measured in every combination.
	Algos, Protos []string
	Links         ideal.Overrides
	Thresholds    gate.Thresholds
	// Baseline is read by rank 0 alone.
	Baseline gate.Baseline `json:"-"`

	Warmup int64
	// WarmupIsDefault lets long calls be warmed up fewer times, where the ranks also choose the batches.
	WarmupIsDefault bool
	// Iters is the number of calls in the one batch that is timed. With 0, the ranks choose the batches.
	Iters int64
	// Average is whose time a row reports.
	Average measure.OverRanks
	// Timer is results.HostTimer or results.EventTimer. Anything else picks the backend's own. It sets HostClock.
	Timer string
	backend.Style
	// Checks is how often a point is verified, unless it is found to be wrong sooner.
	Checks int64
	// NoHints leaves out the notes about the launch and NCCL's settings.
	NoHints bool
	// Tune is set by RunTune, which also works with an NCCL that rejects no tuning.
	Tune bool
}

// validateFor finds the errors that show only once the backend is known.
func (o Options) validateFor(info backend.Info) error {
	onHost, tuned := info.Backend == backend.MPI, o.Algos != nil || o.Protos != nil
	switch {
	case o.Tune && onHost:
		return fault.Usage.Errorf("tune chooses NCCL's settings, and this job runs MPI on host memory; run it on GPUs")
	case tuned && onHost:
		return fault.Usage.Errorf("--algo and --proto choose NCCL's algorithm and protocol, and this job runs MPI on host memory")
	case tuned && !info.RejectsTunings && !o.Tune:
		return fault.Usage.Errorf("--algo and --proto need NCCL 2.24, found %s: that version may silently run another algorithm, "+
			"and the rows would be mislabelled", info.NCCLVersion)
	case onHost && o.GraphLaunches > 0:
		return fault.Usage.Errorf("--cudagraph needs GPUs, and this job runs on host memory")
	case onHost && o.Timer == results.EventTimer:
		return fault.Usage.Errorf("--timer event needs GPUs, and this job runs on host memory")
	}
	return nil
}

func (o Options) method(sharedMemory bool) measure.Method {
	m := measure.Method{Warmup: o.Warmup, Statistic: measure.Statistic{Batches: measure.Median, Ranks: o.Average}}
	switch {
	case o.Iters > 0:
		m.Sampler, m.Statistic.Batches = measure.Fixed(1, o.Iters), measure.Mean
	case o.GraphLaunches > 0:
		m.Sampler = measure.Adaptive{Target: batchTarget, MaxCalls: maxGraphCalls}.Sample
	case sharedMemory:
		m.Sampler = measure.Adaptive{Target: sharedMemoryBatchTarget, MaxCalls: maxCalls, Precision: sharedMemoryPrecision}.Sample
		m.Pause = sysmonPause
		if o.WarmupIsDefault {
			m.WarmupLimit = sharedMemoryWarmup
		}
	default:
		m.Sampler = measure.Adaptive{Target: batchTarget, MaxCalls: maxCalls}.Sample
	}
	return m
}
