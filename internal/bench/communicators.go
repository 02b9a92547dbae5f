package bench

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/results"
	"gocomm/internal/topo/ideal"
)

// communicator is a layout under one tuning, since NCCL fixes the tuning when it makes a communicator.
type communicator struct {
	*Layout
	tuning tuning
	// comm is that of this rank's group. It is nil until a plan needs it.
	comm backend.Comm
	// rejection is why NCCL would not make it.
	rejection string
}

// idleComm is the communicator of the ranks that are in no group. Nothing runs on it.
type idleComm struct{ backend.Comm }

func (idleComm) Fits(backend.Call, int64) error            { return nil }
func (idleComm) Supports(backend.Call) error               { return nil }
func (idleComm) Do(backend.Call) error                     { return nil }
func (idleComm) Time(backend.Batch) (time.Duration, error) { return 0, nil }

// communicators are all that a run has asked for. Every rank opens and closes them in the same order.
type communicators struct {
	job      *job.Job
	world    backend.Comm
	options  Options
	hardware *ideal.Hardware
	layouts  []*Layout
	all      []*communicator
}

// forRoutine returns a communicator for each tuning that can affect a routine.
func (cs *communicators) forRoutine(layout *Layout, r routine.Routine) (found []*communicator) {
	tunings := []tuning{{}}
	if flow := r.Flow(); layout.Size() > 1 && (flow == routine.Ring || flow == routine.Chain) {
		tunings = cs.options.tunings()
	}
	for _, tuning := range tunings {
		found = append(found, cs.under(layout, tuning))
	}
	return found
}

func (cs *communicators) under(layout *Layout, t tuning) *communicator {
	i := slices.IndexFunc(cs.all, func(c *communicator) bool { return c.Layout == layout && c.tuning == t })
	if i < 0 {
		i = len(cs.all)
		cs.all = append(cs.all, &communicator{Layout: layout, tuning: t})
	}
	return cs.all[i]
}

// openFor opens the communicators of a plan, and skips the points of those that NCCL rejects.
func (cs *communicators) openFor(p *Plan) error {
	return p.skipIf(unsupported, func(pt Point) (string, error) {
		if pt.comm == nil && pt.rejection == "" {
			if err := cs.open(pt.communicator); err != nil {
				return "", job.During("making the communicators for "+pt.Routine.String(), err)
			}
		}
		return pt.rejection, nil
	})
}

func (cs *communicators) open(c *communicator) (err error) {
	if c.Size() == cs.job.Size && c.tuning == (tuning{}) && cs.options.GraphLaunches == 0 {
		c.comm = cs.world
		return nil
	}
	cs.job.Watchdog.Expect("start-up, making the groups' communicators", cs.options.StartupTimeout)
	c.rejection, err = cs.try(c.tuning, func() (err error) {
		if !c.idle() {
			c.comm, err = cs.world.Split(c.group, c.rank)
			return err
		}
		comm, err := cs.world.Split(len(c.groups), 0)
		if err == nil {
			c.comm = idleComm{comm}
		}
		return err
	})
	return err
}

// try does something under a tuning. If NCCL rejects that on any rank, every rank gets the reason.
func (cs *communicators) try(t tuning, do func() error) (rejection string, err error) {
	if err := cs.job.Agree(t.apply()); err != nil {
		return "", err
	}
	err = do()
	switch {
	case t == tuning{}:
		return "", cs.job.Agree(err)
	case errors.Is(err, backend.ErrRejected):
		rejection = rejects + t.String() + ": " + err.Error()
	case err != nil:
		return "", err
	}
	return job.Decide(cs.job, rejection, firstReason)
}

func firstReason(all []string) string { return cmp.Or(all...) }

// skipUnsupported skips what the library cannot do. Idle ranks cannot tell, so the others tell them.
func (cs *communicators) skipUnsupported(p *Plan) error {
	return p.skipIf(unsupported, func(pt Point) (reason string, err error) {
		if why := pt.comm.Supports(pt.Call); why != nil {
			reason = why.Error()
		}
		if pt.activeRanks() < cs.job.Size {
			return job.Decide(cs.job, reason, firstReason)
		}
		return reason, nil
	})
}

// connect makes a tiny first call of each routine on each communicator, under the start-up timeout.
// Both libraries connect on first use, which can take minutes on a large cluster. That is also when
// NCCL says that it cannot run a tuning at any size.
func (cs *communicators) connect(p *Plan) error {
	type firstCall struct {
		*communicator
		routine routine.Routine
		dtype   dtype.Type
		op      dtype.Op
	}
	rejections := map[firstCall]string{}
	return p.skipIf(unsupported, func(pt Point) (rejection string, err error) {
		first := firstCall{communicator: pt.communicator, routine: pt.Routine}
		if pt.tuning != (tuning{}) {
			first.dtype, first.op = pt.Type, pt.Op
		}
		if _, made := rejections[first]; !made {
			rejections[first], err = cs.makeFirstCall(pt)
		}
		return rejections[first], err
	})
}

func (cs *communicators) makeFirstCall(pt Point) (rejection string, err error) {
	cs.job.Watchdog.Expect("start-up, making the first connections for "+pt.Routine.String(), cs.options.StartupTimeout)
	pt.Count, pt.Rows, pt.Splits = 1, min(pt.Rows, 1), nil
	buffers := measure.NewBuffers(cs.world.Alloc, cs.job.Watchdog.Beat)
	if err := buffers.Reserve(pt.ownCall().Extent()); err != nil {
		return "", err
	}
	rejection, err = cs.try(pt.tuning, func() error {
		if err := pt.comm.Do(buffers.Batch(pt.comm, pt.ownCall()).Call); err != nil {
			return job.During("the first "+pt.Routine.String(), err)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return rejection, buffers.Free()
}

// trim releases the scratch memory that earlier calls left behind.
func (cs *communicators) trim() {
	for _, c := range cs.all {
		if c.comm != nil {
			c.comm.Trim()
		}
	}
}

// close leaves the world open. A later plan opens the others again.
func (cs *communicators) close() error {
	if err := cs.job.Agree(nil); err != nil {
		return err
	}
	for _, c := range cs.all {
		if c.comm != nil && c.comm != cs.world {
			if err := c.comm.Close(); err != nil {
				return err
			}
		}
		c.comm = nil
	}
	return nil
}

// Layout is the job divided into groups of one size, which run at the same time.
type Layout struct {
	groups groups.Layout
	// group is this rank's, and rank is its place in it. Both are -1 on a rank that is in no group.
	group, rank int
	// minHosts and maxHosts bound the number of hosts that a group spans.
	minHosts, maxHosts int
	links              []ideal.Links // of each group, on rank 0
}

// Size returns the number of ranks in a group.
func (l *Layout) Size() int { return len(l.groups[0]) }

// idle reports whether this rank is in no group. It still takes part in every vote.
func (l *Layout) idle() bool { return l.group < 0 }

func (l *Layout) activeRanks() int { return len(l.groups) * l.Size() }

// LayoutOf returns the same Layout for the same groups, so that they share communicators.
func (r *Runner) LayoutOf(ranks groups.Layout) *Layout {
	for _, l := range r.comms.layouts {
		if slices.EqualFunc(l.groups, ranks, slices.Equal) {
			return l
		}
	}
	l := &Layout{groups: ranks, links: r.comms.hardware.Links(ranks)}
	l.group, l.rank = ranks.Find(r.Job.Rank)
	l.minHosts, l.maxHosts = r.Job.HostOf.Span(ranks)
	r.comms.layouts = append(r.comms.layouts, l)
	return l
}

// defaultLayout returns the groups that the options ask for.
func (r *Runner) defaultLayout() (*Layout, error) {
	ranks, err := r.Options.Groups.Apply(r.Job.HostOf)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	return r.LayoutOf(ranks), nil
}

// OnlyLayout is for a source whose points all run in the groups that the options ask for. It checks the
// root against them, and describes them in the document.
func (r *Runner) OnlyLayout() (*Layout, error) {
	l, err := r.defaultLayout()
	if err != nil {
		return nil, err
	}
	whole := "this job"
	if l.Size() < r.Job.Size {
		whole = "a group"
		r.Doc.Method.Groups = &results.Grouping{Count: len(l.groups), Size: l.Size(), Nodes: l.maxHosts, Members: r.Options.Groups.Members}
	}
	if r.Options.Root >= l.Size() {
		return nil, fault.Usage.Errorf("--root %d: the last rank of %s is %d", r.Options.Root, whole, l.Size()-1)
	}
	return l, nil
}
