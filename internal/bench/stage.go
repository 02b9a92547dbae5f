package bench

import (
	"cmp"
	"errors"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/topo/ideal"
)

// team is the job divided into groups that run side by side.
type team struct {
	groups groups.Layout
	// group is this rank's, and rank its place in it. Both are -1 on a rank that is in none.
	group, rank            int
	fewestHosts, mostHosts int
	links                  []ideal.Links // of each group, on rank 0
}

func (t *team) size() int { return len(t.groups[0]) }

// stage is a team with one tuning: what needs a communicator of its own.
type stage struct {
	*team
	tuning tuning
	// comm is this rank's group's. It is nil while the stage is closed.
	comm backend.Comm
	// rejection is why NCCL would not make the communicators.
	rejection string
}

// teamOf returns the one team that has a layout.
func (r *runner) teamOf(layout groups.Layout) (*team, error) {
	for _, t := range r.teams {
		if slices.EqualFunc(t.groups, layout, slices.Equal) {
			return t, nil
		}
	}
	t := &team{groups: layout}
	t.group, t.rank = layout.Find(r.job.Rank)
	t.fewestHosts, t.mostHosts = r.job.HostOf.Span(layout)
	t.links = r.hardware.Links(layout)
	r.teams = append(r.teams, t)
	return t, nil
}

// chosenTeam returns the groups that the flags ask for.
func (r *runner) chosenTeam() (*team, error) {
	layout, err := r.config.Groups.Apply(r.job.HostOf)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	return r.teamOf(layout)
}

// stagesFor returns the stages on which a team runs a routine: one for each tuning that can affect it.
func (r *runner) stagesFor(t *team, each routine.Routine) (stages []*stage) {
	tunings := []tuning{{}}
	if flow := each.Flow(); t.size() > 1 && (flow == routine.Ring || flow == routine.Chain) {
		tunings = r.config.tunings()
	}
	for _, tuning := range tunings {
		i := slices.IndexFunc(r.stages, func(s *stage) bool { return s.team == t && s.tuning == tuning })
		if i < 0 {
			i, r.stages = len(r.stages), append(r.stages, &stage{team: t, tuning: tuning})
		}
		stages = append(stages, r.stages[i])
	}
	return stages
}

func (r *runner) openStages(p *plan) error {
	for _, pt := range p.points {
		if pt.comm == nil && pt.rejection == "" {
			if err := r.openStage(pt.stage); err != nil {
				return job.During("making the communicators for "+pt.Routine.String(), err)
			}
		}
	}
	p.dropIf(fault.Usage, func(pt point) string { return pt.rejection })
	return nil
}

func (r *runner) openStage(s *stage) (err error) {
	if s.size() == r.job.Size && s.tuning == (tuning{}) && r.config.GraphLaunches == 0 {
		s.comm = r.world
		return nil
	}
	r.job.Watchdog.Expect("start-up, making the groups' communicators", r.config.StartupTimeout)
	s.rejection, err = r.try(s, func() (err error) {
		s.comm, err = s.split(r.world)
		return err
	})
	return err
}

// try does something under a stage's tuning, and returns on every rank why NCCL rejected it on any.
func (r *runner) try(s *stage, do func() error) (rejection string, err error) {
	if err := r.job.Agree(s.tuning.apply()); err != nil {
		return "", err
	}
	err = do()
	if s.tuning == (tuning{}) {
		return "", r.job.Agree(err)
	}
	if errors.Is(err, backend.ErrRejected) {
		rejection, err = "NCCL rejects "+s.tuning.String()+": "+err.Error(), nil
	}
	if err != nil {
		return "", err
	}
	return job.Decide(r.job, rejection, firstReason)
}

func firstReason(all []string) string { return cmp.Or(all...) }

func (r *runner) closeStages() error {
	if err := r.job.Agree(nil); err != nil {
		return err
	}
	for _, s := range r.stages {
		if s.comm != nil && s.comm != r.world {
			if err := s.comm.Close(); err != nil {
				return err
			}
		}
		s.comm = nil
	}
	return nil
}

func (r *runner) trim() {
	for _, s := range r.stages {
		if s.comm != nil {
			s.comm.Trim()
		}
	}
}

// connect makes each routine's first call on each stage, a tiny one, under the start-up deadline: both
// libraries set up their connections on first use, which can take minutes on a large cluster. That is
// also when NCCL says that it has no way to run a tuning, whatever the size.
func (r *runner) connect(p *plan) (err error) {
	type firstCall struct {
		*stage
		routine routine.Routine
		dtype   dtype.Type
		op      dtype.Op
	}
	rejections := map[firstCall]string{}
	p.dropIf(fault.Usage, func(pt point) string {
		first := firstCall{stage: pt.stage, routine: pt.Routine}
		if pt.tuning != (tuning{}) {
			first.dtype, first.op = pt.Type, pt.Op
		}
		if _, made := rejections[first]; !made && err == nil {
			r.job.Watchdog.Expect("start-up, making the first connections for "+pt.Routine.String(), r.config.StartupTimeout)
			rejections[first], err = r.makeFirstCall(pt)
		}
		return rejections[first]
	})
	return err
}

func (r *runner) makeFirstCall(pt point) (rejection string, err error) {
	pt.Count, pt.Rows = 1, min(pt.Rows, 1)
	buffers, err := newBuffers(r.world, []point{pt}, r.job.Watchdog.Beat)
	if err != nil {
		return "", err
	}
	rejection, err = r.try(pt.stage, func() error {
		if err := pt.comm.Do(buffers.batch(pt).Call); err != nil {
			return job.During("the first "+pt.Routine.String(), err)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return rejection, buffers.free()
}
