package torchtrace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
)

// An aligner lines up the calls of one communicator's ranks.
type aligner struct {
	// assumed is set if the ranks may belong to different groups.
	assumed bool

	// disagreement says why the first calls that were left unmatched do not line up.
	disagreement string
	matchedAny   bool
}

func (a *aligner) align(members []*sequence) []Collective {
	if len(members) == 1 {
		return unmatched(members)
	}
	if !slices.ContainsFunc(members, func(m *sequence) bool { return !m.numbered() }) {
		return a.alignEach(members, func(c *Call) int64 { return c.seq })
	}
	if !slices.ContainsFunc(members, func(m *sequence) bool { return !slices.Equal(m.trace.Steps, members[0].trace.Steps) }) {
		if whole, problem := a.inOrder(members); problem == "" {
			return whole
		}
	}
	// A lost kernel then spoils one step only.
	if !slices.ContainsFunc(members, func(m *sequence) bool { return len(m.trace.Steps) == 0 }) {
		return a.alignEach(members, func(c *Call) int64 { return int64(c.step) })
	}
	return a.alignEach(members, func(*Call) int64 { return 0 })
}

// numbered reports whether every call has a sequence number of its own.
func (m *sequence) numbered() bool {
	var previous int64
	for _, c := range m.calls {
		if c.seq <= previous || c10d.PointToPoint(c.Routine) {
			return false
		}
		previous = c.seq
	}
	return true
}

// alignEach divides the calls by a number that all ranks agree on, and lines up each share by itself.
func (a *aligner) alignEach(members []*sequence, numberOf func(*Call) int64) (all []Collective) {
	shares := map[int64][]*sequence{}
	for _, m := range members {
		for _, c := range m.calls {
			share := shares[numberOf(c)]
			if share == nil || share[len(share)-1].trace != m.trace {
				share = append(share, &sequence{trace: m.trace})
				shares[numberOf(c)] = share
			}
			last := share[len(share)-1]
			last.calls = append(last.calls, c)
		}
	}
	for _, number := range slices.Sorted(maps.Keys(shares)) {
		collectives, problem := a.inOrder(shares[number])
		if problem != "" {
			a.disagreement = cmp.Or(a.disagreement, problem)
			collectives = unmatched(shares[number])
		}
		all = append(all, collectives...)
	}
	return all
}

// inOrder pairs the calls in turn. A rank with fewer than others may lack the first or the last.
func (a *aligner) inOrder(members []*sequence) (all []Collective, problem string) {
	longest := slices.MaxFunc(members, func(a, b *sequence) int { return cmp.Compare(len(a.calls), len(b.calls)) })
	all = make([]Collective, len(longest.calls))
	for _, m := range members {
		offset := a.offsetOf(m.calls, longest.calls)
		if offset < 0 {
			return nil, explain(m, longest)
		}
		for i, c := range m.calls {
			all[offset+i] = append(all[offset+i], Part{m.trace.Rank, c})
		}
	}
	a.matchedAny = a.matchedAny || len(members) > 1
	return all, ""
}

// offsetOf returns where calls start within a longer sequence, or -1.
func (a *aligner) offsetOf(calls, longer []*Call) int {
	const maxOffset = 4096
	certain := len(calls) == len(longer) && !a.assumed
	for offset := range min(len(longer)-len(calls), maxOffset) + 1 {
		others := longer[offset : offset+len(calls)]
		if (certain || couldOverlap(calls, others)) && slices.EqualFunc(calls, others, agree) {
			return offset
		}
	}
	return -1
}

// agree reports whether two ranks' calls could be parts of one.
func agree(a, b *Call) bool {
	transfer := c10d.PointToPoint(a.Routine) && c10d.PointToPoint(b.Routine)
	if a.Routine != b.Routine && !transfer {
		return false
	}
	sized := (transfer || c10d.SameSizeOnAllRanks(a.Routine)) && min(a.Bytes, b.Bytes) >= 0
	return !sized || a.Bytes == b.Bytes
}

// couldOverlap reports whether some offset between two ranks' clocks has them in each collective at the
// same moment, as the members of a group must be.
func couldOverlap(calls, others []*Call) bool {
	const resolution, driftDivisor = 50 * time.Microsecond, 5000 // clocks drift apart by up to 200 ppm
	lowest, highest := time.Duration(math.MinInt64), time.Duration(math.MaxInt64)
	for i, c := range calls {
		if !c10d.Synchronizes(c.Routine) || c.Uneven || others[i].Uneven {
			continue
		}
		lowest = max(lowest, others[i].Start-c.Span().End)
		highest = min(highest, others[i].Span().End-c.Start)
		if lowest > highest+resolution+(c.Start-calls[0].Start).Abs()/driftDivisor {
			return false
		}
	}
	return true
}

func explain(m, longest *sequence) string {
	for i, c := range m.calls {
		if other := longest.calls[i]; !agree(c, other) {
			return fmt.Sprintf("rank %d has %s where rank %d has %s", m.trace.Rank, c.Args, longest.trace.Rank, other.Args)
		}
	}
	if len(m.calls) < len(longest.calls) {
		return fmt.Sprintf("rank %d has %s where rank %d has %d", m.trace.Rank, words.Count(len(m.calls), "call"), longest.trace.Rank, len(longest.calls))
	}
	return fmt.Sprintf("the times of ranks %d and %d show that they are not in one group", longest.trace.Rank, m.trace.Rank)
}

func (a *Args) String() string {
	if a.Bytes <= 0 {
		return a.Routine
	}
	return fmt.Sprintf("%s of %d bytes", a.Routine, a.Bytes)
}

func unmatched(members []*sequence) (all []Collective) {
	for _, m := range members {
		for _, c := range m.calls {
			all = append(all, Collective{{m.trace.Rank, c}})
		}
	}
	return all
}
