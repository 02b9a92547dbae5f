package nccltests

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/measure"
	"gocomm/internal/results"
)

// source makes nccl-tests' calls for one routine. Like nccl-tests, it measures sizes that round to
// nothing, or to the same count as the last.
type source struct {
	Config
	table *Table
	// file has no rows unless an alltoallv has a matrix file.
	file fileMatrix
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
	s.leaveOutUnsupported(r.World)
	layout, err := r.OnlyLayout()
	if err != nil {
		return err
	}
	if ranks := layout.Size(); s.Sweep.Routines[0] == routine.Hypercube && bits.OnesCount(uint(ranks)) > 1 {
		s.table.skipped = fmt.Sprintf("nRanks %d is not a power of 2, skipping\n", ranks)
		r.MeasureNothing()
		return nil
	}
	if s.AllToAllV.MatrixFile != "" {
		s.file, err = s.shareMatrix(r.Job, layout.Size())
		if err != nil {
			return err
		}
	}
	if err := s.addPoints(r, p, layout); err != nil {
		return err
	}
	switch {
	case s.PerIteration:
		p.Detail = &backend.Detail{Iterations: make([]time.Duration, s.Iters)}
	case s.CPUTime:
		p.Detail = new(backend.Detail)
	}
	return r.WithBuffers(p, func() error {
		for rest := p.Points; len(rest) > 0; {
			series := firstSeries(rest)
			if err := s.measureSeries(r, p, series); err != nil {
				return err
			}
			rest = rest[len(series):]
		}
		if s.table.memory == nil {
			return nil
		}
		return s.table.memory.finish(r.Job)
	})
}

// leaveOutUnsupported shortens -d all and -o all as nccl-tests does: by what the library can reduce,
// whatever the routine.
func (s *source) leaveOutUnsupported(world backend.Comm) {
	unsupported := func(t dtype.Type, op dtype.Op) bool {
		return world.Supports(backend.Call{Routine: routine.AllReduce, Count: 1, Type: t, Op: op}) != nil
	}
	if sweep := &s.Sweep; len(sweep.Types) > 1 {
		sweep.Types = slices.DeleteFunc(slices.Clone(sweep.Types), func(t dtype.Type) bool { return unsupported(t, dtype.Sum) })
	}
	if sweep := &s.Sweep; len(sweep.Ops) > 1 {
		sweep.Ops = slices.DeleteFunc(slices.Clone(sweep.Ops), func(op dtype.Op) bool { return unsupported(dtype.Float32, op) })
	}
}

func (s source) refuseGPUFlags() error {
	var name string
	switch {
	case s.Register != backend.Unregistered:
		name = "-R/--local_register"
	case s.Backend.NCCL.CTAPolicy != nil:
		name = "-x/--cta_policy"
	case s.Backend.DefaultStream:
		name = "-y/--stream_null"
	case s.MemoryReport:
		name = "-M/--memory"
	default:
		return nil
	}
	return fault.Usage.Errorf("%s needs GPUs, and this job runs on host memory", name)
}

// suitRelease does without what this NCCL lacks, as nccl-tests does, and says so in the header.
func (s *source) suitRelease(gpus backend.Registrar) {
	for err := gpus.CanRegister(s.Register); err != nil; err = gpus.CanRegister(s.Register) {
		asked := slices.Index(Registrations, s.Register)
		s.Register = Registrations[asked-1]
		s.table.Ignore("-R %d runs as -R %d: %v", asked, asked-1, err)
	}
	if policy := s.Backend.NCCL.CTAPolicy; policy != nil && !gpus.(backend.Configurable).HasCTAPolicy(*policy) {
		s.table.Ignore("-x %d is ignored: this NCCL lacks that policy", *policy)
	}
}

// suitDevice takes a GPU's buffers from NCCL. It lowers the sizes as nccl-tests does, so that both
// average over the same rows.
func (s *source) suitDevice(r *bench.Runner, p *bench.Plan) error {
	const gib = 1 << 30
	gpus, onGPUs := r.World.(backend.Registrar)
	if !onGPUs {
		return s.refuseGPUFlags()
	}
	s.suitRelease(gpus)
	p.Alloc = func(comm backend.Comm, bytes int64) (backend.Memory, error) {
		return comm.(backend.Registrar).AllocRegistered(bytes, s.Register)
	}
	if s.MemoryReport {
		s.table.memory = &memoryUse{meter: r.World.(backend.MemoryMeter)}
		if err := s.table.memory.watch(p); err != nil {
			return err
		}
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

func (s source) addPoints(r *bench.Runner, p *bench.Plan, layout *bench.Layout) error {
	sizes, err := s.Sweep.ListSizes(s.Options)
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
	for i := range p.Points {
		p.Points[i].Unalign = s.Unalign
		if s.file.Rows != nil { // the matrix, not -e, sizes the buffers
			p.Points[i] = s.withShares(p.Points[i])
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
		if err := r.Warm(p, s.withShares(warm), s.Warmup); err != nil {
			return err
		}
	}
	for cycle := int64(0); cycle < s.Cycles || s.Cycles == 0; cycle++ {
		for _, pt := range series {
			row, err := s.measurePoint(r, p, pt)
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

// measurePoint also gives the table what it prints beside the row.
func (s source) measurePoint(r *bench.Runner, p *bench.Plan, pt bench.Point) (results.Row, error) {
	row, err := r.Measure(p, s.withShares(pt))
	if err != nil {
		return row, err
	}
	row.Count = pt.Count // for an alltoallv, nccl-tests shows the share before the skew, and none with a matrix
	if s.file.Rows != nil {
		row.Count = 0
	}
	if s.AllToAllV.PrintSummary && r.Job.Rank == 0 {
		s.table.summary = s.summary(pt, row.Time)
	}
	if p.Detail != nil {
		err = s.table.noteDetail(r.Job, p.Detail)
	}
	return row, err
}
