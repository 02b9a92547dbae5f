package analyze

import (
	"cmp"
	"slices"
	"time"

	"gocomm/internal/results"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/torchjob"
	"gocomm/internal/workload/torchtrace"
)

// A timeline divides every call of every rank into the wait for the last rank and the transfer.
type timeline struct {
	ranks         []*rank
	communicators []*communicator
}

type rank struct {
	*torchtrace.Trace
	// parts are in the order in which they started.
	parts []*part
}

type communicator struct {
	*torchtrace.Communicator
	collectives []collective
}

// A collective is the parts of one call.
type collective []part

// A part is one rank's part in a call.
type part struct {
	*torchtrace.Call
	rank *rank
	comm *communicator
	row  *Row
	// wait is how much longer the call took here than on the rank that came last, which waited for nobody.
	wait time.Duration
	// waitedElsewhere is the rank's wait in other groups since its previous call in this one.
	waitedElsewhere time.Duration
	// alreadyWaiting is the share of wait in which the rank was waiting in an earlier call too.
	alreadyWaiting time.Duration
	coverage       coverage
	// cameLast marks a call at which the others waited for this rank.
	cameLast bool
}

// coverage is how many of a call's ranks were seen.
type coverage int8

const (
	oneRank coverage = iota
	someRanks
	allRanks
)

func (p *part) transfer() time.Duration { return p.Duration - p.wait }

func newTimeline(job *torchjob.Job) *timeline {
	t, byNumber := &timeline{}, map[int]*rank{}
	for _, trace := range job.Traces {
		byNumber[trace.Rank] = &rank{Trace: trace, parts: make([]*part, 0, len(trace.Calls))}
		t.ranks = append(t.ranks, byNumber[trace.Rank])
	}
	for _, matched := range job.Communicators {
		comm := &communicator{matched, make([]collective, len(matched.Collectives))}
		t.communicators = append(t.communicators, comm)
		for i, calls := range matched.Collectives {
			comm.collectives[i] = comm.divide(calls, byNumber)
		}
	}
	for _, r := range t.ranks {
		r.followWaits()
	}
	return t
}

func (comm *communicator) divide(calls torchtrace.Collective, ranks map[int]*rank) collective {
	shortest := slices.MinFunc(calls, func(a, b torchtrace.Part) int { return cmp.Compare(a.Duration, b.Duration) }).Duration
	seen := oneRank
	switch {
	case len(calls) == comm.Size:
		seen = allRanks
	case len(calls) > 1:
		seen = someRanks
	}
	parts := make(collective, len(calls))
	for i, call := range calls {
		r := ranks[call.Rank]
		parts[i] = part{Call: call.Call, rank: r, comm: comm, wait: call.Duration - shortest, coverage: seen}
		r.parts = append(r.parts, &parts[i])
	}
	return parts
}

func (r *rank) followWaits() {
	slices.SortStableFunc(r.parts, func(a, b *part) int { return cmp.Compare(a.Start, b.Start) })
	var waited, waitingUntil time.Duration
	waitedAtLastCall := map[*communicator]time.Duration{}
	for i, p := range r.parts {
		p.waitedElsewhere = waited - waitedAtLastCall[p.comm]
		if p.coverage == oneRank {
			waited += p.Duration // any of which may be waiting
		}
		waited += p.wait
		waitedAtLastCall[p.comm] = waited
		if i == 0 || waitingUntil < p.Start {
			waitingUntil = p.Start
		}
		p.alreadyWaiting = min(waitingUntil-p.Start, p.wait)
		waitingUntil = max(waitingUntil, p.Start+p.wait)
	}
}

// profiled returns the mean time that the ranks' traces cover.
func (t *timeline) profiled() time.Duration {
	var mean time.Duration
	for _, r := range t.ranks {
		mean += r.Profiled.Length() / time.Duration(len(t.ranks))
	}
	return mean
}

// hasMatches reports whether any collective was seen on several ranks.
func (t *timeline) hasMatches() bool {
	return slices.ContainsFunc(t.communicators, func(comm *communicator) bool {
		return slices.ContainsFunc(comm.collectives, func(c collective) bool { return len(c) > 1 && !c10d.PointToPoint(c[0].Routine) })
	})
}

// RankTimes sums one rank's calls.
type RankTimes struct {
	Rank  int     `json:"rank"`
	Host  *string `json:"host"`
	Calls int     `json:"calls"`
	// Comm is the sum of its calls, and Exposed the time in which it communicated and did not compute.
	Comm    float64 `json:"comm_us"`
	Exposed float64 `json:"exposed_us"`
	// Wait is the share of Comm in which it waited for later ranks.
	Wait     *float64 `json:"wait_us"`
	Profiled float64  `json:"profiled_us"`
	// Unattributed counts the kernels in Calls that the trace does not tie to a routine.
	Unattributed int `json:"unattributed"`
}

func (t *timeline) perRank() []RankTimes {
	all := make([]RankTimes, len(t.ranks))
	for i, r := range t.ranks {
		times := RankTimes{
			Rank: r.Rank, Host: unlessZero(r.Host), Calls: len(r.parts),
			Exposed: microseconds(r.Exposed.Length()), Profiled: microseconds(r.Profiled.Length()),
		}
		var comm, wait time.Duration
		matched := false
		for _, p := range r.parts {
			comm, wait, matched = comm+p.Duration, wait+p.wait, matched || p.coverage > oneRank
			if p.Routine == "" {
				times.Unattributed++
			}
		}
		times.Comm = microseconds(comm)
		if matched {
			times.Wait = results.Some(microseconds(wait))
		}
		all[i] = times
	}
	return all
}
