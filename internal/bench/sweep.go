package bench

import (
	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/results"
)

// planSweep makes a plan for each routine.
func (r *runner) planSweep() error {
	sizes, err := r.config.sizes()
	if err != nil {
		return err
	}
	t, err := r.sweepTeam()
	if err != nil {
		return err
	}
	for _, each := range r.config.Routines {
		r.plans = append(r.plans, newSweepPlan(r.config, each, sizes, r.stagesFor(t, each)))
	}
	for _, each := range r.config.Tensor.Routines {
		r.plans = append(r.plans, newTensorPlan(r.config, each, r.stagesFor(t, each.Routine)))
	}
	return nil
}

// sweepTeam returns the groups in which every point runs.
func (r *runner) sweepTeam() (*team, error) {
	t, err := r.chosenTeam()
	if err != nil {
		return nil, err
	}
	if r.config.Root >= t.size() {
		whole := "this job"
		if t.size() < r.job.Size {
			whole = "a group"
		}
		return nil, fault.Usage.Errorf("--root %d: the last rank of %s is %d", r.config.Root, whole, t.size()-1)
	}
	for rank := range r.doc.Processes {
		r.doc.Processes[rank].Group, _ = t.groups.Find(rank)
	}
	if t.size() < r.job.Size {
		r.doc.Method.Groups = &results.Grouping{Count: len(t.groups), Size: t.size(), Nodes: t.mostHosts, Members: r.config.Groups.Members}
	}
	return t, nil
}

// newSweepPlan lists a routine's points. Sizes that round to the same count are measured once.
func newSweepPlan(config Config, r routine.Routine, sizes []int64, stages []*stage) *plan {
	const tooSmall = "a size below one element, or below 16 bytes per rank in a split collective, leaves nothing to send"
	p := &plan{name: r.String()}
	for _, t := range config.Types {
		for _, op := range config.ops(r) {
			var last int64
			for _, size := range sizes {
				count := r.Count(size, t.Size(), stages[0].size())
				for _, pt := range config.variants(backend.Call{Routine: r, Count: count, Type: t, Op: op}, stages) {
					if count == 0 {
						p.omit(pt, size, fault.Usage, tooSmall)
					} else if count != last {
						p.points = append(p.points, pt)
					}
				}
				last = count
			}
		}
	}
	return p
}
