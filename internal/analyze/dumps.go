package analyze

import (
	"math"
	"slices"

	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/flightrecorder"
)

// logs are the dumps of a job, by group.
type logs struct {
	dumps []*flightrecorder.Dump
	// byRank has nil for a rank without a dump.
	byRank []*flightrecorder.Dump
	groups map[*c10d.Group]*groupLog
	// inOrder has each group once.
	inOrder []*groupLog
}

// A groupLog is what the members of one group recorded of it.
type groupLog struct {
	key     string
	members []int
	// collectives leave out sends and receives.
	collectives map[int][]*flightrecorder.Entry
	// enteredByAll is the latest collective that no member is known to have missed.
	enteredByAll int64
	// finishedByAny is the latest that some member has finished.
	finishedByAny int64
	hasTransfers  bool
}

func newLogs(dumps []*flightrecorder.Dump, worldSize int) *logs {
	l := &logs{dumps: dumps, byRank: make([]*flightrecorder.Dump, worldSize), groups: map[*c10d.Group]*groupLog{}}
	byKey := map[string]*groupLog{}
	for _, d := range dumps {
		l.byRank[d.Rank] = d
		for i := range d.Entries {
			e := &d.Entries[i]
			g := l.groups[e.Group]
			if g == nil {
				g = l.join(byKey, e.Group, d.Rank)
			}
			g.add(d.Rank, e)
		}
	}
	for _, g := range l.inOrder {
		g.members, g.enteredByAll = distinct(g.members), math.MaxInt64
		for _, rank := range g.members {
			if entries := g.collectives[rank]; len(entries) > 0 {
				g.enteredByAll = min(g.enteredByAll, entries[len(entries)-1].Seq)
			} else if l.byRank[rank] != nil && l.byRank[rank].Whole {
				g.enteredByAll = 0
			}
		}
	}
	return l
}

// join adds a rank to a group. Where the members are not recorded, they are the ranks that used it.
func (l *logs) join(byKey map[string]*groupLog, group *c10d.Group, rank int) *groupLog {
	g := byKey[group.Key()]
	if g == nil {
		g = &groupLog{key: group.Key(), members: slices.Clone(group.Ranks), collectives: map[int][]*flightrecorder.Entry{}}
		if group.Ranks == nil && group.Description == c10d.DefaultGroup {
			g.members = upTo(len(l.byRank))
		}
		byKey[g.key], l.inOrder = g, append(l.inOrder, g)
	}
	g.members = append(g.members, rank)
	l.groups[group] = g
	return g
}

func (g *groupLog) add(rank int, e *flightrecorder.Entry) {
	if c10d.PointToPoint(e.Routine) {
		g.hasTransfers = true
		return
	}
	g.collectives[rank] = append(g.collectives[rank], e)
	if e.State == flightrecorder.Finished {
		g.finishedByAny = max(g.finishedByAny, e.Seq)
	}
}

// unfinished judges gloo's calls by the rest of the group. Gloo marks one finished also when it times out,
// and marks one that has finished only a moment after the program goes on.
func (l *logs) unfinished(e *flightrecorder.Entry) bool {
	if !e.Gloo || c10d.PointToPoint(e.Routine) {
		return e.State != flightrecorder.Finished
	}
	g := l.groups[e.Group]
	return e.Seq > g.enteredByAll || e.State != flightrecorder.Finished && e.Seq > g.finishedByAny
}

// firstUnfinished returns a rank's oldest unfinished entry among those that it considers, or nil.
func (l *logs) firstUnfinished(d *flightrecorder.Dump, consider func(*flightrecorder.Entry) bool) *flightrecorder.Entry {
	for i := range d.Entries {
		if e := &d.Entries[i]; consider(e) && l.unfinished(e) {
			return e
		}
	}
	return nil
}

// passed reports whether a rank is done with a collective. A dump may hold only the unfinished entries.
func (l *logs) passed(rank int, g *groupLog, seq int64, isStalled bool) bool {
	entries := g.collectives[rank]
	if at := slices.IndexFunc(entries, func(e *flightrecorder.Entry) bool { return e.Seq >= seq }); at >= 0 {
		return entries[at].Seq > seq || !l.unfinished(entries[at])
	}
	// The number may be a transfer's, so it never clears a rank that has stopped making calls.
	return isStalled && !g.hasTransfers && l.byRank[rank].LastFinished[g.key] >= seq
}
