package bench

import (
	"slices"
	"time"

	"gocomm/costmodel"
	"gocomm/internal/backend"
	"gocomm/internal/bench/profile"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/results"
)

const (
	// Of a routine's time, the unseen sizes take what these leave: they cost less than the ladder did.
	ladderShare, bendsShare = 0.45, 0.2
	mostAddedPoints         = 24
)

// Profile is Run for the curves of a cost model. It takes about config.Budget.
func Profile(j *job.Job, config Config, recorder Recorder) error {
	return run(j, config, recorder, func(r *runner) error {
		r.doc.Kind = "profile"
		t, err := r.sweepTeam()
		if err != nil {
			return err
		}
		for _, each := range config.Routines {
			c := &curve{runner: r, routine: each, stage: r.stagesFor(t, each)[0], cost: map[int64]time.Duration{}}
			if err := c.trace(config.Budget / time.Duration(len(config.Routines))); err != nil {
				return err
			}
		}
		return r.conclude()
	})
}

// curve is one routine's profile. Every rank holds the same points and costs.
type curve struct {
	*runner
	routine routine.Routine
	stage   *stage
	points  []costmodel.Point // by size
	// cost is how long each size took to measure, on the slowest rank.
	cost map[int64]time.Duration
}

func (c *curve) trace(budget time.Duration) error {
	share := func(part float64) time.Duration { return time.Duration(part * float64(budget)) }
	if err := c.climb(share(ladderShare)); err != nil || len(c.points) == 0 {
		return err
	}
	ladder := slices.Clone(c.points)
	if err := c.followBends(share(bendsShare)); err != nil {
		return err
	}
	unseen, err := c.measureBetween(ladder)
	if err != nil {
		return err
	}
	model, err := profile.Summarise(c.routine.String(), c.points, unseen)
	c.recorder.Amend(func(doc *results.Document) {
		doc.Models = append(doc.Models, model)
		slices.SortFunc(doc.Results[len(doc.Results)-len(c.points):], func(a, b results.Row) int { return int(a.Bytes - b.Bytes) })
	})
	return err
}

// climb doubles the size. Unless the user set the last one, it stops when the next would take too long.
func (c *curve) climb(allowance time.Duration) error {
	sweep := c.config.Sweep
	for size := sweep.Min; ; size = min(2*size, sweep.Max) {
		pt := c.pointOf(size)
		if _, done := c.cost[pt.bytes()]; !done && (pt.Count > 0 || size == sweep.Max) {
			row, err := c.measureAlone(pt)
			if row == nil {
				return err
			}
			if err := c.keep(*row); err != nil {
				return err
			}
			cost := c.cost[row.Bytes]
			if allowance -= cost; c.config.OpenEnded && 2*cost > allowance && row.Bytes >= profile.AlphaBytes {
				return nil
			}
		}
		if size == sweep.Max {
			return nil
		}
	}
}

func (c *curve) followBends(allowance time.Duration) error {
	for range mostAddedPoints {
		size, err := job.Broadcast(c.job, profile.NextAtBend(c.points, func(size, above int64) bool {
			bytes := c.pointOf(size).bytes()
			_, done := c.cost[bytes]
			return !done && c.cost[above] <= allowance
		}))
		if err != nil || size == 0 {
			return err
		}
		row, err := c.measureAlone(c.pointOf(size))
		if row == nil {
			return err
		}
		row.Notes, allowance = append(row.Notes, results.AtBend), allowance-c.cost[row.Bytes]
		if err := c.keep(*row); err != nil {
			return err
		}
	}
	return nil
}

// measureBetween takes a size between each two of the ladder's, which stays out of the model.
func (c *curve) measureBetween(ladder []costmodel.Point) (unseen []costmodel.Point, err error) {
	for i := 1; i < len(ladder); i++ {
		pt := c.pointOf(profile.Unseen(ladder[i-1].Bytes, ladder[i].Bytes))
		if _, done := c.cost[pt.bytes()]; done {
			continue
		}
		row, err := c.measureAlone(pt)
		if row == nil {
			return unseen, err
		}
		unseen = append(unseen, costmodel.Point{Bytes: row.Bytes, Time: row.Time})
	}
	return unseen, nil
}

// pointOf lets a share be less than 16 bytes, as the sizes that give alpha need.
func (c *curve) pointOf(size int64) point {
	t, ranks := c.config.Types[0], c.stage.size()
	call := backend.Call{Routine: c.routine, Type: t, Op: c.config.Ops[0], Count: c.routine.Count(size, t.Size(), ranks)}
	if call.Count == 0 {
		call.Count = size / t.Size() / c.routine.Blocks(ranks)
	}
	return c.config.variants(call, []*stage{c.stage})[0]
}

// measureAlone runs a point with buffers of its own size. It returns nil if the point cannot be run.
func (c *curve) measureAlone(pt point) (measured *results.Row, err error) {
	start := time.Now()
	p := &plan{name: pt.String(), points: []point{pt}}
	if pt.Count == 0 {
		p.dropIf(fault.Usage, func(point) string { return "the largest size leaves less than one element for each rank" })
	}
	c.plans = append(c.plans, p)
	if err := c.runPlan(p, func(p *plan, buffers *buffers) error {
		row, err := c.runPoint(pt, buffers)
		p.points, measured = nil, &row
		return err
	}); err != nil {
		return nil, err
	}
	took, err := c.job.Max(float64(time.Since(start)))
	if err != nil {
		return nil, err
	}
	c.cost[pt.bytes()] = time.Duration(took[0])
	return measured, nil
}

func (c *curve) keep(row results.Row) error {
	c.points = append(c.points, costmodel.Point{Bytes: row.Bytes, Time: row.Time})
	slices.SortFunc(c.points, func(a, b costmodel.Point) int { return int(a.Bytes - b.Bytes) })
	return c.record(row)
}
