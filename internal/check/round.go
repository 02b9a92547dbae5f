package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// round measures a step's next groups, and reports whether there were any.
func (r *runner) round(s step, round int) (bool, error) {
	j, phase := r.job, fmt.Sprintf("the check of %s, round %d", s.name, round)
	r.expect(phase, r.Timeout)
	var planned []group
	if j.Rank == 0 {
		planned = s.plan(round)
	}
	groups, err := job.Broadcast(j, planned)
	if err != nil || len(groups) == 0 {
		return false, err
	}
	mine := slices.IndexFunc(groups, func(g group) bool { return slices.Contains(g.Ranks, j.Rank) })
	p := &participant{runner: r, step: s, idle: mine < 0}
	place := 0
	if !p.idle {
		p.group, place = groups[mine], slices.Index(groups[mine].Ranks, j.Rank)
	}
	p.ranks, err = j.World().Split(mine+1, place)
	if err != nil {
		return false, err
	}
	if err := r.drive(p, groups, phase); err != nil {
		return false, err
	}
	if s.atOnce && slices.ContainsFunc(groups, func(g group) bool { return g.Turn > 0 }) {
		if err := r.measureAtOnce(p, planned, round, phase); err != nil {
			return false, err
		}
	}
	r.expect(phase+", closing", r.Timeout)
	r.deadline = deadline.After(r.Timeout)
	if err := p.close(); err != nil {
		return false, err
	}
	reports, err := job.Gather(j, p.reports)
	if err != nil || j.Rank != 0 {
		return true, err
	}
	for _, g := range planned {
		for direction := range s.directions() {
			g.record(direction, combine(g, round, func(rank int) report { return reports[rank][direction] }))
		}
	}
	r.holdFirstPass()
	return true, nil
}

func (s step) directions() int {
	if s.oneWay {
		return 2
	}
	return 1
}

// together has the groups whose turn it is do some work, and the other ranks wait for them.
func (p *participant) together(phase string, limit time.Duration, myTurn bool, work func() error) error {
	p.expect(phase, limit)
	p.deadline, p.limit = deadline.After(limit), limit
	if myTurn && !p.idle && !p.failed {
		_ = p.Agree(work()) // a failure is now in the reports
	}
	return p.job.Agree(p.fatal)
}

// drive takes all groups through a round in lockstep, so that no rank waits for more than one timeout.
func (r *runner) drive(p *participant, groups []group, phase string) error {
	if r.onGPUs() && r.startup.begun.IsZero() {
		if err := r.connectFirst(p, phase); err != nil {
			return err
		}
	}
	largest := slices.MaxFunc(groups, func(a, b group) int { return len(a.Ranks) - len(b.Ranks) })
	if err := p.together(phase+", connecting", r.connectLimit(len(largest.Ranks)), true, p.connect); err != nil {
		return err
	}
	if r.sizes[p.step.name] == 0 {
		if err := p.together(phase+", finding a size", r.Timeout, p.Turn == 0, p.calibrate); err != nil {
			return err
		}
		size, err := job.Decide(r.job, p.proposedSize, commonSize)
		if err != nil {
			return err
		}
		r.sizes[p.step.name] = size
	}
	size := cmp.Or(r.sizes[p.step.name], r.maxBytes)
	last := slices.MaxFunc(groups, func(a, b group) int { return a.Turn - b.Turn })
	competing := slices.ContainsFunc(groups, func(g group) bool { return g.Competing })
	for turn := range last.Turn + 1 {
		for direction := range p.step.directions() {
			stage := func(takesPart bool, work func() error) error {
				return p.together(phase+", at up to "+words.Bytes(size), r.Timeout, takesPart && p.Turn == turn, work)
			}
			p.rates = nil
			if err := stage(true, func() error { return p.prepare(direction, size) }); err != nil {
				return err
			}
			if err := r.timeBatches(p, direction, competing, stage); err != nil {
				return err
			}
			if err := stage(true, func() error { return p.verify(direction) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeBatches times one direction of the groups whose turn it is. stage makes them start some work together.
//
// Noise only slows a transfer, so its best batch counts, and one that looks disturbed gets more. Competing
// groups start each batch together, or the best could be one in which the others had already finished.
func (r *runner) timeBatches(p *participant, direction int, competing bool, stage func(takesPart bool, work func() error) error) error {
	const minBatches, maxBatches = 4, 12
	once := func() error { return p.time(direction, 1) }
	if !p.step.oneWay {
		return stage(true, once)
	}
	perStage := minBatches
	if competing {
		perStage = 1
	}
	for range minBatches / perStage {
		if err := stage(true, func() error { return p.time(direction, min(perStage, minBatches-len(p.rates))) }); err != nil {
			return err
		}
	}
	fastest, err := r.job.Max(slices.Max(append([]float64{r.fastest[p.step.name]}, p.rates...)))
	if err != nil {
		return err
	}
	r.fastest[p.step.name] = fastest[0]
	const alone, withOthers = 1, 2 // how a group needs to be measured again
	for range maxBatches - minBatches {
		need := 0.0
		if p.disturbed(gate.Least(fastest[0], r.Thresholds.Tolerance)) {
			need = alone
			if p.Competing {
				need = withOthers
			}
		}
		anyNeed, err := r.job.Max(need)
		if err != nil || anyNeed[0] == 0 {
			return err
		}
		if err := stage(need > 0 || p.Competing && anyNeed[0] == withOthers, once); err != nil {
			return err
		}
	}
	return nil
}

// commonSize is the median of those proposed, or 0. One size for all makes their bandwidths comparable.
func commonSize(proposed []int64) int64 {
	proposed = slices.DeleteFunc(proposed, func(size int64) bool { return size == 0 })
	if len(proposed) == 0 {
		return 0
	}
	slices.Sort(proposed)
	return proposed[len(proposed)/2]
}

// combine makes one measurement of the members' reports. It quotes the error nearest to the cause.
func combine(g group, round int, reportOf func(rank int) report) results.Measurement {
	m, nearest := results.Measurement{Round: round, Details: new(results.Details)}, noError
	for _, rank := range g.Ranks {
		r := reportOf(rank)
		m.Wrong += r.Wrong
		if r.Wrong > 0 || r.Cause == ownError {
			m.SeenBy = append(m.SeenBy, rank)
		}
		if r.Cause > nearest {
			nearest, m.Error = r.Cause, r.Error
			if r.Cause == ownError {
				m.Error = fmt.Sprintf("rank %d: %s", rank, r.Error)
			}
		}
	}
	slices.Sort(m.SeenBy)
	if first := reportOf(g.Ranks[0]); nearest == noError && first.BusBW > 0 {
		m.BusBW, m.Bytes = &first.BusBW, first.Bytes
	}
	return m
}
