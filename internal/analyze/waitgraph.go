package analyze

import (
	"fmt"
	"slices"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/flightrecorder"
)

// A stall is the ranks whose oldest unfinished entry is one call. A rank whose GPU has failed goes on
// enqueuing calls, so only the oldest says where it is.
type stall struct {
	entry *flightrecorder.Entry
	ranks []int
	// Each other member of the call is in one of these, unless it is at the same call.
	waitsFor, passed, noDump []int
	// peers are at the other end of a transfer, and have reached it.
	peers []int
}

// A waitGraph says which ranks wait for which.
type waitGraph struct {
	*logs
	stalls []*stall
	// stallOf lacks the ranks that have no unfinished call.
	stallOf map[int]*stall
}

func (l *logs) waitGraph() *waitGraph {
	current := map[int]*flightrecorder.Entry{}
	for _, d := range l.dumps {
		current[d.Rank] = l.firstUnfinished(d, func(*flightrecorder.Entry) bool { return true })
	}
	g := l.graphOf(current)
	cycle := g.cycle()
	if len(cycle) == 0 {
		return g
	}
	// A receive that was posted early blocks nothing, so the real wait may be in a later collective.
	for _, s := range cycle {
		for _, rank := range s.ranks {
			if later := l.firstUnfinished(l.byRank[rank], func(e *flightrecorder.Entry) bool { return !c10d.PointToPoint(e.Routine) }); later != nil {
				current[rank] = later
			}
		}
	}
	if other := l.graphOf(current); len(other.cycle()) == 0 && len(other.absentRanks()) > 0 {
		return other
	}
	return g
}

func (l *logs) graphOf(current map[int]*flightrecorder.Entry) *waitGraph {
	type callKey struct {
		group   *groupLog
		seq     int64
		started bool
	}
	g := &waitGraph{logs: l, stallOf: map[int]*stall{}}
	byCall := map[callKey]*stall{}
	for _, d := range l.dumps {
		e := current[d.Rank]
		if e == nil {
			continue
		}
		key := callKey{l.groups[e.Group], e.Seq, e.State == flightrecorder.Started}
		s := byCall[key]
		if s == nil || c10d.PointToPoint(e.Routine) {
			s = &stall{entry: e}
			g.stalls = append(g.stalls, s)
		}
		if !c10d.PointToPoint(e.Routine) {
			byCall[key] = s
		}
		s.ranks, g.stallOf[d.Rank] = append(s.ranks, d.Rank), s
	}
	for _, s := range g.stalls {
		if c10d.PointToPoint(s.entry.Routine) {
			g.placePeers(s)
		} else {
			g.placeMembers(s)
		}
	}
	return g
}

func (g *waitGraph) placeMembers(s *stall) {
	group := g.groups[s.entry.Group]
	for _, member := range group.members {
		other := g.stallOf[member]
		sameCall := other != nil && !c10d.PointToPoint(other.entry.Routine) && g.groups[other.entry.Group] == group && other.entry.Seq == s.entry.Seq
		switch {
		case other == s, sameCall && other.entry.State == flightrecorder.Started:
		case g.byRank[member] == nil:
			s.noDump = append(s.noDump, member)
		case !sameCall && g.passed(member, group, s.entry.Seq, other != nil):
			s.passed = append(s.passed, member)
		default:
			s.waitsFor = append(s.waitsFor, member)
		}
	}
}

func (g *waitGraph) placePeers(s *stall) {
	for _, transfer := range s.entry.Calls() {
		switch peer := transfer.Peer; {
		case peer == c10d.Unknown:
		case peer >= len(g.byRank) || g.byRank[peer] == nil:
			s.noDump = append(s.noDump, peer)
		case g.otherEnd(s, transfer) != nil:
			s.peers = append(s.peers, peer)
		default:
			s.waitsFor = append(s.waitsFor, peer)
		}
	}
	s.waitsFor, s.peers, s.noDump = distinct(s.waitsFor), distinct(s.peers), distinct(s.noDump)
}

// otherEnd returns the receive for a send, or the send for a receive, if the peer is at it.
func (g *waitGraph) otherEnd(s *stall, transfer flightrecorder.Args) *flightrecorder.Args {
	peer := g.stallOf[transfer.Peer]
	if peer == nil || g.groups[peer.entry.Group] != g.groups[s.entry.Group] {
		return nil
	}
	for _, other := range peer.entry.Calls() {
		if other.Peer == s.ranks[0] && other.Routine != transfer.Routine {
			return &other
		}
	}
	return nil
}

// cycle returns the stalls that wait only for each other.
func (g *waitGraph) cycle() []*stall {
	left := map[*stall]bool{}
	for _, s := range g.stalls {
		left[s] = len(s.waitsFor) > 0
	}
	waiters := map[*stall][]*stall{}
	for _, s := range g.stalls {
		for _, rank := range s.waitsFor {
			waiters[g.stallOf[rank]] = append(waiters[g.stallOf[rank]], s)
		}
	}
	// First drop those that wait, through others or not, for a rank that waits for nobody.
	explained := append(slices.DeleteFunc(slices.Clone(g.stalls), func(s *stall) bool { return left[s] }), nil)
	for i := 0; i < len(explained); i++ {
		for _, s := range waiters[explained[i]] {
			if left[s] {
				left[s], explained = false, append(explained, s)
			}
		}
	}
	// Then drop those that wait for the cycle from outside it.
	for dropped := true; dropped; {
		dropped = false
		for _, s := range g.stalls {
			if left[s] && !slices.ContainsFunc(waiters[s], func(waiter *stall) bool { return left[waiter] }) {
				left[s], dropped = false, true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.stalls), func(s *stall) bool { return !left[s] })
}

// absentRanks are those that are waited for and have no unfinished call, each with a call that it misses.
func (g *waitGraph) absentRanks() map[int]*stall {
	missed := map[int]*stall{}
	for _, s := range g.stalls {
		for _, rank := range s.waitsFor {
			if g.stallOf[rank] == nil && (missed[rank] == nil || len(s.ranks) > len(missed[rank].ranks)) {
				missed[rank] = s
			}
		}
	}
	return missed
}

func (g *waitGraph) causes() (causes []Cause) {
	missed := g.absentRanks()
	for _, s := range g.stalls {
		if ranks := slices.DeleteFunc(slices.Clone(s.waitsFor), func(rank int) bool { return missed[rank] != s }); len(ranks) > 0 {
			causes = append(causes, g.absence(ranks, s))
		}
		if len(s.waitsFor) == 0 {
			causes = append(causes, g.rootCauses(s)...)
		}
	}
	return append(causes, deadlockCauses(g.cycle())...)
}

func (g *waitGraph) absence(ranks []int, s *stall) Cause {
	call := callOf(s.entry)
	message := fmt.Sprintf("%s never entered %s.", capital(words.Ranks(ranks)), call)
	if call.Seq == nil {
		message = fmt.Sprintf("%s never answered rank %d's %s.", capital(words.Ranks(ranks)), s.ranks[0], call)
	}
	if entries := g.byRank[ranks[0]].Entries; len(ranks) == 1 && len(entries) > 0 {
		message += fmt.Sprintf(" Its last call was %s.", callOf(&entries[len(entries)-1]))
	}
	return Cause{Kind: absent, Ranks: ranks, Call: call, Message: message}
}

// rootCauses explains a stall that waits for no rank with a dump.
func (g *waitGraph) rootCauses(s *stall) []Cause {
	call, who := callOf(s.entry), capital(words.Ranks(s.ranks))
	cause := func(kind string, ranks []int, format string, args ...any) []Cause {
		return []Cause{{Kind: kind, Ranks: ranks, Call: call, Message: fmt.Sprintf(format, args...)}}
	}
	members := g.groups[s.entry.Group].members
	switch {
	case len(s.passed) > 0 && (len(s.noDump) == 0 || c10d.Synchronizes(call.Routine)):
		return cause(stuck, s.ranks, "%s %s stuck in %s, which %s finished.", who, verb(s.ranks, "is", "are"), call, words.Ranks(s.passed))
	case call.Seq != nil && s.entry.State == flightrecorder.Enqueued && len(s.ranks)+len(s.passed)+len(s.noDump) < len(members):
		return cause(stuck, s.ranks, "%s enqueued %s, but only the other ranks started it.", who, call)
	case len(s.noDump) > 0:
		return cause(noDump, s.noDump, "%s left no dump, and %s needed for %s.", capital(words.Ranks(s.noDump)), verb(s.noDump, "is", "are"), call)
	case call.Seq != nil:
		return cause(allInCall, s.ranks, "Every member (%s) is in %s and it does not finish, so the fault is in the network or in a GPU.", words.Ranks(s.ranks), call)
	case len(s.peers) == 0:
		return cause(allInCall, []int{}, "%s is in %s, whose peer the dump does not give.", who, call)
	case slices.ContainsFunc(s.peers, func(peer int) bool { return len(g.stallOf[peer].waitsFor) > 0 || peer < s.ranks[0] }):
		return nil // the peer's stall accounts for both
	}
	for _, transfer := range s.entry.Calls() {
		if other := g.otherEnd(s, transfer); other != nil && s.entry.Batch == nil && min(other.Bytes(), transfer.Bytes()) >= 0 && other.Bytes() != transfer.Bytes() {
			return cause(mismatched, distinct(append(s.peers, s.ranks...)), "%s is in %s, but its peer gave %s.", who, call, words.Bytes(other.Bytes()))
		}
	}
	return cause(allInCall, distinct(append(s.peers, s.ranks...)),
		"%s is in %s. Both ends have reached it and it does not finish, so the fault is in the network or in a GPU.", who, call)
}

// deadlockCauses blames the ranks that are not at the call which most are at.
func deadlockCauses(cycle []*stall) (causes []Cause) {
	most, tied := 0, 0
	for _, s := range cycle {
		if len(s.ranks) > most {
			most, tied = len(s.ranks), 0
		}
		if len(s.ranks) == most {
			tied++
		}
	}
	for _, s := range cycle {
		if len(s.ranks) == most && tied == 1 {
			continue
		}
		call := callOf(s.entry)
		causes = append(causes, Cause{Kind: deadlock, Ranks: s.ranks, Call: call, Message: fmt.Sprintf(
			"%s %s in %s and %s for %s, which cannot get there first: a deadlock.",
			capital(words.Ranks(s.ranks)), verb(s.ranks, "is", "are"), call, verb(s.ranks, "waits", "wait"), words.Ranks(s.waitsFor))})
	}
	return causes
}

func (g *waitGraph) waiting() []Waiting {
	all := make([]Waiting, len(g.stalls))
	for i, s := range g.stalls {
		all[i] = Waiting{Ranks: s.ranks, Call: callOf(s.entry), WaitsFor: distinct(append(append([]int{}, s.waitsFor...), s.noDump...))}
	}
	return all
}
