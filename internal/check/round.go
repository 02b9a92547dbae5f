package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// ranksPerTimeout is how large a group may be before it gets longer to connect.
const ranksPerTimeout = 1024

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
	t := &trial{runner: r, step: s, idle: mine < 0}
	place := 0
	if !t.idle {
		t.turn, place = groups[mine].Turn, slices.Index(groups[mine].Ranks, j.Rank)
	}
	if t.ranks, err = j.World().Split(mine+1, place); err != nil {
		return false, err
	}
	if err := r.drive(t, groups, phase); err != nil {
		return false, err
	}
	r.expect(phase+", closing", r.Timeout)
	if err := t.close(); err != nil {
		return false, err
	}
	reports, err := job.Gather(j, t.reports)
	if err != nil || j.Rank != 0 {
		return true, err
	}
	for _, g := range planned {
		for way := range s.ways() {
			g.record(way, combine(g, round, func(rank int) report { return reports[rank][way] }))
		}
	}
	r.keep()
	return true, nil
}

func (s step) ways() int {
	if s.oneWay {
		return 2
	}
	return 1
}

// drive takes all groups through a round in lockstep, so that no rank waits for more than one timeout.
func (r *runner) drive(t *trial, groups []group, phase string) error {
	together := func(doing string, limit time.Duration, acts bool, act func()) error {
		r.expect(phase+", "+doing, limit)
		r.deadline = deadline.After(limit)
		if t.limit = limit; acts && t.working() {
			act()
		}
		return r.job.Agree(t.fatal)
	}
	largest := slices.MaxFunc(groups, func(a, b group) int { return len(a.Ranks) - len(b.Ranks) })
	if err := together("connecting", r.Timeout*time.Duration(1+len(largest.Ranks)/ranksPerTimeout), true, t.connect); err != nil {
		return err
	}
	if r.sizes[t.step.name] == 0 {
		var suits int64
		if err := together("finding a size", r.Timeout, t.turn == 0, func() { suits = t.calibrate() }); err != nil {
			return err
		}
		size, err := job.Decide(r.job, suits, commonSize)
		if r.sizes[t.step.name] = size; err != nil {
			return err
		}
	}
	size := cmp.Or(r.sizes[t.step.name], r.largest)
	last := slices.MaxFunc(groups, func(a, b group) int { return a.Turn - b.Turn })
	for turn := range last.Turn + 1 {
		for way := range t.step.ways() {
			if err := together("at up to "+words.Bytes(size), r.Timeout, t.turn == turn, func() { t.measure(way, size) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// commonSize is the median of those proposed, or 0. One size for all makes their figures comparable.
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
	m, nearest := results.Measurement{Round: round, Details: new(results.Details)}, none
	for _, rank := range g.Ranks {
		r := reportOf(rank)
		if m.Wrong += r.Wrong; r.Wrong > 0 || r.Cause == own {
			m.SeenBy = append(m.SeenBy, rank)
		}
		if r.Cause > nearest {
			if nearest, m.Error = r.Cause, r.Error; r.Cause == own {
				m.Error = fmt.Sprintf("rank %d: %s", rank, r.Error)
			}
		}
	}
	slices.Sort(m.SeenBy)
	if first := reportOf(g.Ranks[0]); nearest == none && first.BusBW > 0 {
		m.BusBW, m.Bytes = &first.BusBW, first.Bytes
	}
	return m
}
