package nccltests

import (
	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/results"
)

// The values of -z, -R and -a are indexes into these.
var (
	Waits         = []backend.Wait{backend.WaitAtEnd, backend.BarrierEachCall, backend.WaitEachCall, backend.BarrierEachGroup}
	Registrations = []backend.Registration{backend.Unregistered, backend.LocalBuffer, backend.SymmetricWindow}
	Averages      = []measure.OverRanks{measure.ThisRank, measure.MeanOfRanks, measure.FastestRank, measure.SlowestRank}
)

// Config is a run in nccl-tests' terms. Iters counts iterations of CallsPerGroup calls, and Warmup is for
// each doubling of the size. It must be the same on all ranks.
type Config struct {
	bench.Options
	Sweep    bench.Sweep
	AllRoots bool
	Register backend.Registration
	// Cycles is how often each series of sizes runs. 0 is for ever.
	Cycles int64
	// Unalign is how many elements into their allocations the buffers start.
	Unalign   int64
	AllToAllV AllToAllV

	// These add to the report: -C, -S, -M and -I.
	CPUTime, Timestamps, MemoryReport, PerIteration bool
	// SkipIterations are left out of PerIteration's statistics.
	SkipIterations int64
}

// StandIn is a run under one of nccl-tests' names. Its table is the format of the recorder's stdout.
type StandIn struct {
	Table
	// firstGPU is NCCL_TESTS_DEVICE, or nil.
	firstGPU *int
}

// Reconcile turns off what nccl-tests turns off when flags conflict, and refuses what cannot run.
func (s *StandIn) Reconcile() error {
	c := &s.Config
	if c.GraphLaunches > 0 && c.PerIteration {
		c.PerIteration = false
		s.Ignore("-I is ignored: the calls in a graph (-G) cannot be timed apart")
	}
	if c.GraphLaunches > 0 && c.Wait == backend.BarrierEachGroup {
		c.Wait = backend.WaitAtEnd
		s.Ignore("-z 3 is ignored: a graph (-G) cannot wait between its calls")
	}
	if c.SkipIterations > 0 && (!c.PerIteration || c.SkipIterations >= c.Iters) {
		c.SkipIterations = 0
		s.Ignore("-K is ignored: it needs -I 1, and must be below -n")
	}
	switch {
	case c.GraphLaunches > 0 && c.Backend.DefaultStream:
		return fault.Usage.Errorf("-y/--stream_null and -G/--cudagraph exclude each other: CUDA cannot capture its default stream")
	case c.PerIteration && c.Iters > MaxTimedIterations:
		return fault.Usage.Errorf("-I/--per_iter_timing times at most %d iterations; lower -n, and raise -m for as many calls", MaxTimedIterations)
	}
	return c.Sweep.Validate(c.Options)
}

// Run is bench.Run, followed by holding the mean bandwidth to NCCL_TESTS_MIN_BW.
func (s *StandIn) Run(j *job.Job, recorder bench.Recorder) error {
	index, count, sameCount := j.Siblings() // the ranks of one -g stand for the GPUs of one process
	s.GPUs = count / max(s.Threads, 1)
	if split := &s.Config.Groups.Split; split.Symbol != "" {
		if !sameCount {
			return fault.Usage.Errorf("NCCL_TESTS_SPLIT needs as many GPUs for each process, and -g all found different numbers")
		}
		split.PerProcess = count
	}
	options := s.Config.Options
	options.Timer, options.SkipGraphWarmup = results.HostTimer, true
	options.Warmup, options.Iters = 1, options.Iters*options.CallsPerGroup
	options.Backend.NCCL.NVLinkCentricSched = true
	options.NoHints = true // scripts merge stderr into the table
	if s.firstGPU != nil {
		options.Backend.GPU = &backend.ChosenGPU{Ordinal: *s.firstGPU + index, Setting: "NCCL_TESTS_DEVICE"}
	}
	if err := bench.Run(j, options, source{Config: s.Config, table: &s.Table}, recorder); err != nil {
		return err
	}
	decision, err := job.Broadcast(j, s.Speed()) // all ranks return it, so that the message blames none
	if err != nil {
		return err
	}
	return decision.Err()
}
