package bench

import (
	"cmp"
	"slices"
	"time"

	"gocomm/costmodel"
	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/results"
)

const (
	// A routine's budget: 45% for the base sizes, 20% for refinement, and the rest for held-out sizes.
	baseShare, refinementShare = 0.45, 0.2
	maxRefinements             = 24
)

// Profile measures the curves of a cost model, one call at a time.
type Profile struct {
	Routines           []routine.Routine
	Type               dtype.Type
	Op                 dtype.Op
	Placement          string
	MinBytes, MaxBytes int64
	// Budget is about how long the profile takes, or each curve if BudgetPerCurve. An OpenEnded one stops
	// below MaxBytes to keep to it.
	Budget                    time.Duration
	BudgetPerCurve, OpenEnded bool
	// Shapes are measured one after another, in place of the options' groups. AllShapes asks for all
	// that divide the job.
	Shapes    []groups.Shape
	AllShapes bool
}

// Measure implements Source.
func (s Profile) Measure(r *Runner) error {
	layouts, err := s.layouts(r)
	if err != nil {
		return err
	}
	r.Describe(s.Routines, []dtype.Type{s.Type})
	r.Doc.Kind, r.Doc.Method.OneByOne = "profile", true
	r.Method.Sampler, r.Method.Pause = measure.SingleCalls, 0
	budget := s.Budget
	if !s.BudgetPerCurve {
		budget /= time.Duration(len(s.Routines) * len(layouts))
	}
	for _, layout := range layouts {
		for _, each := range s.Routines {
			c := &curve{Profile: s, runner: r, layout: layout, routine: each, cost: map[int64]time.Duration{}}
			if err := c.measure(budget); err != nil {
				return err
			}
		}
		r.Job.Watchdog.Expect("closing the groups' communicators", r.Options.Timeout)
		if err := r.comms.close(); err != nil { // each holds GPU memory
			return err
		}
	}
	return nil
}

// layouts returns the groups to measure, and describes them in the document.
func (s Profile) layouts(r *Runner) (layouts []*Layout, err error) {
	shapes, hosts := s.Shapes, r.Job.HostOf
	if s.AllShapes {
		shapes, err = hosts.Shapes()
	}
	switch {
	case err != nil:
		return nil, fault.Usage.Errorf("--group-shapes all: %w; list the shapes instead", err)
	case s.AllShapes && len(shapes) == 0:
		return nil, fault.Usage.Errorf("--group-shapes all needs at least 2 ranks; start it with mpirun or srun")
	case len(shapes) == 0:
		only, err := r.OnlyLayout()
		return []*Layout{only}, err
	}
	for _, shape := range shapes {
		ranks := hosts.Fill(shape)
		switch {
		case len(ranks) == 0:
			return nil, fault.Usage.Errorf("--group-shapes: a group of %s does not fit in this job, which has %s", shape, groups.Shape{Ranks: r.Job.Size, Nodes: r.Job.Hosts})
		case r.Options.Root >= shape.Ranks:
			return nil, fault.Usage.Errorf("--root %d: the last rank of a group of %s is %d", r.Options.Root, shape, shape.Ranks-1)
		}
		layouts = append(layouts, r.LayoutOf(ranks))
	}
	r.Doc.Method.GroupShapes = shapes
	return layouts, nil
}

// curve is one routine's profile. Every rank holds the same sizes and costs.
type curve struct {
	Profile
	runner  *Runner
	layout  *Layout
	routine routine.Routine
	rows    []results.Row // by size
	// cost is how long each size took to measure, on the slowest rank.
	cost map[int64]time.Duration
}

func (c *curve) measure(budget time.Duration) error {
	doc, earlierRows := &c.runner.Doc, len(c.runner.Doc.Results)
	if err := c.measureBase(time.Duration(baseShare * float64(budget))); err != nil || len(c.rows) == 0 {
		return err
	}
	base := pointsOf(c.rows)
	if err := c.refine(time.Duration(refinementShare * float64(budget))); err != nil {
		return err
	}
	heldOut, err := c.measureHeldOut(base)
	if err != nil {
		return err
	}
	model, err := summarise(c.routine.String(), pointsOf(c.rows), heldOut)
	if err != nil {
		return err
	}
	model.GroupSize, model.GroupNodes = c.layout.Size(), c.layout.maxHosts
	doc.Models, doc.Results = append(doc.Models, model), slices.Clone(doc.Results)
	slices.SortFunc(doc.Results[earlierRows:], func(a, b results.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return c.runner.Record(0)
}

// measureBase doubles the size. An open-ended profile stops when the next size would take too long.
func (c *curve) measureBase(budget time.Duration) error {
	for size := c.MinBytes; ; size = min(2*size, c.MaxBytes) {
		if pt := c.pointOf(size); !c.measured(pt) && (pt.Count > 0 || size == c.MaxBytes) {
			row, err := c.measureAlone(pt)
			if row == nil {
				return err
			}
			if err := c.keep(*row); err != nil {
				return err
			}
			cost := c.cost[row.Bytes]
			budget -= cost
			if c.OpenEnded && 2*cost > budget && row.Bytes >= alphaBytes {
				return nil
			}
		}
		if size == c.MaxBytes {
			return nil
		}
	}
}

// refine adds sizes where the curve is far from straight.
func (c *curve) refine(budget time.Duration) error {
	affordable := func(size, above int64) bool { return !c.measured(c.pointOf(size)) && c.cost[above] <= budget }
	for range maxRefinements {
		size, err := job.Broadcast(c.runner.Job, nextRefinement(c.rows, affordable))
		if err != nil || size == 0 {
			return err
		}
		row, err := c.measureAlone(c.pointOf(size))
		if row == nil {
			return err
		}
		budget -= c.cost[row.Bytes]
		row.Notes = append(row.Notes, results.Refinement)
		if err := c.keep(*row); err != nil {
			return err
		}
	}
	return nil
}

// measureHeldOut takes a size between each two base sizes. These stay out of the model, and test it.
func (c *curve) measureHeldOut(base []costmodel.Point) (heldOut []costmodel.Point, err error) {
	for i := 1; i < len(base); i++ {
		pt := c.pointOf(heldOutSize(base[i-1].Bytes, base[i].Bytes))
		if c.measured(pt) {
			continue
		}
		row, err := c.measureAlone(pt)
		if row == nil {
			return heldOut, err
		}
		heldOut = append(heldOut, costmodel.Point{Bytes: row.Bytes, Time: row.Time})
	}
	return heldOut, nil
}

// pointOf lets a rank's share be less than 16 bytes, as the sizes that give alpha need.
func (c *curve) pointOf(size int64) Point {
	ranks := c.layout.Size()
	call := backend.Call{Routine: c.routine, Type: c.Type, Op: c.Op, Root: c.runner.Options.Root}
	call.Count = cmp.Or(c.routine.Count(size, c.Type.Size(), ranks), size/c.Type.Size()/c.routine.Blocks(ranks))
	return c.runner.Points(c.layout, call, placementsOf(c.routine, []string{c.Placement})...)[0]
}

func (c *curve) measured(pt Point) bool {
	_, found := c.cost[pt.Bytes()]
	return found
}

// measureAlone runs a point with buffers of its own size. It returns nil if the point cannot be run.
func (c *curve) measureAlone(pt Point) (*results.Row, error) {
	start, p := time.Now(), &Plan{Name: pt.String()}
	if c.OpenEnded {
		p.OnOutOfMemory = EndAsPlanned
	}
	if pt.Count == 0 {
		p.addSkip(pt, 0, unsupported, "the largest size leaves less than one element for each rank")
	} else {
		p.Points = []Point{pt}
	}
	var measured *results.Row
	err := c.runner.WithBuffers(p, func() error {
		row, err := c.runner.Measure(p, pt)
		measured = &row
		return err
	})
	if err != nil {
		return nil, err
	}
	took, err := c.runner.Job.Max(float64(time.Since(start)))
	if err != nil {
		return nil, err
	}
	c.cost[pt.Bytes()] = time.Duration(took[0])
	return measured, nil
}

func (c *curve) keep(row results.Row) error {
	c.rows = append(c.rows, row)
	slices.SortFunc(c.rows, func(a, b results.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return c.runner.Record(0, row)
}
