package bench

import (
	"time"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/topo/ideal"
)

// mostPoints keeps a mistyped step from starting a run that would take days.
const mostPoints = 100_000

// BothPlacements measures each size out of place and in place.
const BothPlacements = "both"

// Config says what to measure, and how. It must be the same on all ranks.
type Config struct {
	Routines  []routine.Routine
	Types     []dtype.Type
	Ops       []dtype.Op
	Root      int
	Placement string
	// Paired measures a routine that has no in-place form twice, to fill both halves of nccl-tests' table.
	Paired bool
	Sweep  bw.Sweep
	// Replays means that a pattern file takes the place of the sweep, which the ranks must agree on too.
	Replays bool
	Tensor  Tensor
	Groups  groups.Rule
	// Algos and Protos are measured in every combination.
	Algos, Protos []string
	Links         ideal.Overrides
	Thresholds    gate.Thresholds
	// Baseline is for rank 0 alone.
	Baseline gate.Baseline `json:"-"`

	Warmup int64
	// Iters is the calls in the one batch that is timed. With 0, the ranks choose the batches.
	Iters int64
	// Timer is results.HostTimer or results.EventTimer. Anything else is the backend's own.
	Timer         string
	Blocking      bool
	GraphLaunches int64
	Check         bool
	// OneByOne times single calls in place of batches.
	OneByOne bool
	// Budget is about how long a profile takes. An OpenEnded one stops short of Sweep.Max to keep it.
	Budget    time.Duration
	OpenEnded bool
	// Emulation is for Emulate alone.
	Emulation *Emulation

	Backend    string
	HostTuning bool
	// GPU is backend.Options', and may differ between ranks.
	GPU *backend.ChosenGPU `json:"-"`
	// A timeout of 0 is none.
	Timeout, StartupTimeout time.Duration
}

// Validate finds the faults that do not depend on the job.
func (c Config) Validate() error {
	if c.Blocking && c.GraphLaunches > 0 {
		return fault.Usage.Errorf("--blocking 1 and --cudagraph exclude each other: a graph cannot wait between its calls")
	}
	_, err := c.sizes()
	return err
}

// validateFor finds the faults that show only once the job is known.
func (c Config) validateFor(info backend.Info) error {
	onHost, tuned := info.Backend == backend.MPI, c.Algos != nil || c.Protos != nil
	switch {
	case tuned && onHost:
		return fault.Usage.Errorf("--algo and --proto choose among NCCL's, and this job runs on host memory")
	case tuned && !info.RejectsTunings:
		return fault.Usage.Errorf("--algo and --proto need NCCL 2.24, found %s: it would silently run another, and the rows would be mislabelled", info.NCCLVersion)
	case onHost && c.GraphLaunches > 0:
		return fault.Usage.Errorf("--cudagraph needs GPUs, and this job runs on host memory")
	case onHost && c.Timer == results.EventTimer:
		return fault.Usage.Errorf("--timer event needs GPUs, and this job runs on host memory")
	}
	return nil
}

func (c Config) sizes() ([]int64, error) {
	sizes, err := c.Sweep.Sizes(mostPoints)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	var points int
	for _, r := range c.Routines {
		points += len(sizes) * len(c.Types) * len(c.ops(r)) * len(c.placements(r)) * len(c.tunings())
	}
	if points > mostPoints {
		return nil, fault.Usage.Errorf("the sweep has %d points, counting every routine, type, op, placement and algorithm; the limit is %d", points, mostPoints)
	}
	return sizes, nil
}

func (c Config) ops(r routine.Routine) []dtype.Op {
	if r.Reduces() {
		return c.Ops
	}
	return []dtype.Op{dtype.Sum} // unused, but it gives the routine one series
}

func (c Config) placements(r routine.Routine) []string {
	switch {
	case !r.HasInPlace() && c.Paired:
		return []string{results.OutOfPlace, results.OutOfPlace}
	case !r.HasInPlace():
		return []string{results.OutOfPlace}
	case c.Placement == BothPlacements:
		return []string{results.OutOfPlace, results.InPlace}
	default:
		return []string{c.Placement}
	}
}
