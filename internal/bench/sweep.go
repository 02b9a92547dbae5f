package bench

import (
	"slices"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/results"
)

// MaxPoints keeps a mistyped step from starting a sweep that would take days.
const MaxPoints = 100_000

// Sweep measures every combination of its lists at each of its sizes.
type Sweep struct {
	Routines   []routine.Routine
	Types      []dtype.Type
	Ops        []dtype.Op
	Placements []string
	// Paired gives every size two rows, by measuring twice a routine that has no in-place form.
	Paired bool
	Sizes  bw.Sweep
	// Skew is that of an alltoallv: see matrix.Skewed.
	Skew float64
}

// Validate finds the errors that do not depend on the job.
func (s Sweep) Validate(options Options) error {
	if options.Wait != backend.WaitAtEnd && options.GraphLaunches > 0 {
		return fault.Usage.Errorf("-z/--blocking and -G/--cudagraph exclude each other: a graph cannot wait between its calls")
	}
	_, err := s.ListSizes(options)
	return err
}

// ListSizes returns the sizes, or an error if the sweep has too many points.
func (s Sweep) ListSizes(options Options) ([]int64, error) {
	sizes, err := s.Sizes.Sizes(MaxPoints)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	var points int
	for _, r := range s.Routines {
		points += len(sizes) * len(Calls(r, s.Types, s.Ops)) * len(s.PlacementsOf(r)) * len(options.tunings())
	}
	if points > MaxPoints {
		return nil, fault.Usage.Errorf("the sweep has %d points, counting every routine, type, op, placement and algorithm; the limit is %d", points, MaxPoints)
	}
	return sizes, nil
}

// PlacementsOf returns the placements in which the sweep runs a routine.
func (s Sweep) PlacementsOf(r routine.Routine) []string {
	if s.Paired && !r.HasInPlace() {
		return []string{results.OutOfPlace, results.OutOfPlace}
	}
	return placementsOf(r, s.Placements)
}

// Calls returns a call without a count for each type and, if the routine reduces, for each op.
func Calls(r routine.Routine, types []dtype.Type, ops []dtype.Op) (calls []backend.Call) {
	if !r.Reduces() {
		ops = []dtype.Op{dtype.Sum}
	}
	for _, t := range types {
		for _, op := range ops {
			calls = append(calls, backend.Call{Routine: r, Type: t, Op: op})
		}
	}
	return calls
}

// Measure implements Source.
func (s Sweep) Measure(r *Runner) error {
	plans, err := s.plans(r)
	if err != nil {
		return err
	}
	return r.MeasureAll(plans...)
}

func (s Sweep) plans(r *Runner) (plans []*Plan, err error) {
	sizes, err := s.ListSizes(r.Options)
	if err != nil {
		return nil, err
	}
	layout, err := r.OnlyLayout()
	if err != nil {
		return nil, err
	}
	r.Describe(s.Routines, s.Types)
	if slices.Contains(s.Routines, routine.AllToAllV) {
		r.Doc.Method.Skew = &s.Skew
	}
	for _, each := range s.Routines {
		plans = append(plans, s.plan(r, layout, each, sizes))
	}
	return plans, nil
}

// plan lists a routine's points. Sizes that round to the same count are measured once.
func (s Sweep) plan(r *Runner, layout *Layout, each routine.Routine, sizes []int64) *Plan {
	const tooSmall = "a size below one element, or below 16 bytes per rank in a split collective, leaves nothing to send"
	p := &Plan{Name: each.String()}
	for _, call := range Calls(each, s.Types, s.Ops) {
		var measured int64
		for _, size := range sizes {
			previous := measured
			call.Count, call.Root = each.Count(size, call.Type.Size(), layout.Size()), r.Options.Root
			for _, pt := range r.Points(layout, call, s.PlacementsOf(each)...) {
				if each == routine.AllToAllV {
					pt = pt.WithSkew(s.Skew)
				}
				measured = pt.Bytes()
				if measured == 0 {
					p.addSkip(pt, size, unsupported, tooSmall)
				} else if measured != previous {
					p.Points = append(p.Points, pt)
				}
			}
		}
	}
	return p
}
