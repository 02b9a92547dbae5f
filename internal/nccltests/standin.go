package nccltests

import (
	"slices"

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
}

// StandIn is a run under one of nccl-tests' names. Its table is the format of the recorder's stdout.
type StandIn struct {
	Table
	// firstGPU is NCCL_TESTS_DEVICE, or nil.
	firstGPU *int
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
	options.NoHints = true // scripts merge stderr into the table
	if s.firstGPU != nil {
		options.Backend.GPU = &backend.ChosenGPU{Ordinal: *s.firstGPU + index, Setting: "NCCL_TESTS_DEVICE"}
	}
	if err := bench.Run(j, options, source{s.Config, &s.Table}, recorder); err != nil {
		return err
	}
	decision, err := job.Broadcast(j, s.Speed()) // all ranks return it, so that the message blames none
	if err != nil {
		return err
	}
	return decision.Err()
}

// source makes nccl-tests' calls for one routine. Like nccl-tests, it measures sizes that round to
// nothing, or to the same count as the last.
type source struct {
	Config
	table *Table
}

func (s source) Measure(r *bench.Runner) error {
	if err := s.table.gatherProcesses(r.Job); err != nil {
		return err
	}
	// A script that reads only the footer would miss a warning about memory.
	p := &bench.Plan{Name: s.Sweep.Routines[0].String(), OnOutOfMemory: bench.FailRun}
	if err := s.suitDevice(r, p); err != nil {
		return err
	}
	if err := s.addPoints(r, p); err != nil {
		return err
	}
	return r.WithBuffers(p, func() error {
		for rest := p.Points; len(rest) > 0; {
			series := firstSeries(rest)
			if err := s.measureSeries(r, p, series); err != nil {
				return err
			}
			rest = rest[len(series):]
		}
		return nil
	})
}

// suitDevice takes a GPU's buffers from NCCL. It lowers the sizes as nccl-tests does, so that both
// average over the same rows.
func (s *source) suitDevice(r *bench.Runner, p *bench.Plan) error {
	const gib = 1 << 30
	gpus, onGPUs := r.World.(backend.Registrar)
	if !onGPUs {
		if s.Register != backend.Unregistered {
			return fault.Usage.Errorf("-R/--local_register needs GPUs, and this job runs on host memory")
		}
		return nil
	}
	if err := gpus.CanRegister(s.Register); err != nil {
		return fault.Usage.Errorf("-R/--local_register %d: %w", slices.Index(Registrations, s.Register), err)
	}
	p.Alloc = func(comm backend.Comm, bytes int64) (backend.Memory, error) {
		return comm.(backend.Registrar).AllocRegistered(bytes, s.Register)
	}
	total, err := measure.MinCapacity(r.Job, r.World)
	if err != nil {
		return err
	}
	reserved, buffers := (1+min((total+16*gib-1)/(16*gib), 4))*gib, 2+min(s.Checks, 1)
	if sizes, limit := &s.Sweep.Sizes, (total-reserved)/buffers; limit > 0 && limit < sizes.Max {
		sizes.Min, sizes.Max, s.table.reducedMaxBytes = min(sizes.Min, limit), limit, limit
	}
	return nil
}

func (s source) addPoints(r *bench.Runner, p *bench.Plan) error {
	sizes, err := s.Sweep.ListSizes(s.Options)
	if err != nil {
		return err
	}
	layout, err := r.OnlyLayout()
	if err != nil {
		return err
	}
	each, lastRoot := s.Sweep.Routines[0], s.Root
	if s.AllRoots {
		lastRoot = layout.Size() - 1
	}
	for _, call := range bench.Calls(each, s.Sweep.Types, s.Sweep.Ops) {
		for root := s.Root; root <= lastRoot; root++ {
			for _, size := range sizes {
				call.Root, call.Count = root, each.Count(size, call.Type.Size(), layout.Size())
				p.Points = append(p.Points, r.Points(layout, call, s.Sweep.PlacementsOf(each)...)...)
			}
			if len(p.Points) > bench.MaxPoints {
				return fault.Usage.Errorf("the sweep has over %d points, counting every root", bench.MaxPoints)
			}
		}
	}
	return nil
}

// firstSeries returns the leading points that have one type, op and root.
func firstSeries(points []bench.Point) []bench.Point {
	for i, pt := range points {
		if first := points[0]; pt.Type != first.Type || pt.Op != first.Op || pt.Root != first.Root {
			return points[:i]
		}
	}
	return points
}

// measureSeries first warms up out of place, at every doubling of the first size.
func (s source) measureSeries(r *bench.Runner, p *bench.Plan, series []bench.Point) error {
	warm, maxCount := series[0], series[len(series)-1].Count
	for size := max(s.Sweep.Sizes.Min, 1); size <= s.Sweep.Sizes.Max && s.Warmup > 0; size *= 2 {
		warm.Count = min(warm.Routine.Count(size, warm.Type.Size(), warm.Size()), maxCount)
		if err := r.Warm(p, warm, s.Warmup); err != nil {
			return err
		}
	}
	for cycle := int64(0); cycle < s.Cycles || s.Cycles == 0; cycle++ {
		for _, pt := range series {
			row, err := r.Measure(p, pt)
			if err != nil {
				return err
			}
			r.Doc.Results = nil // the table keeps what it needs, so an endless run stays in bounded memory
			if err := r.Record(0, row); err != nil {
				return err
			}
		}
	}
	return nil
}
