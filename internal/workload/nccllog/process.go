package nccllog

import (
	"slices"
	"strings"
)

// recentCalls is how far back a TUNING line looks for its call. A group prints its calls first.
const recentCalls = 16

// maxHosts is more than any cluster has. Each new host name is compared with those before it.
const maxHosts = 1 << 15

// These bound the memory that a log takes, however well it was compressed.
const (
	maxProcesses     = 250_000
	maxCommunicators = 1_000_000
	maxMemberRows    = 20_000_000
)

type process struct {
	name          string // "host:pid", or empty for the lines of one log that have no prefix
	communicators map[uint64]*communicator
	members       map[membership]*member
	unmatched     map[deviceTuning]*unmatchedTuning
	// asRank0 holds the spans of the communicators in which it is rank 0. Only rank 0 prints TUNING lines.
	asRank0 map[span]bool
	recent  [recentCalls]*row
	latest  int
}

type span struct{ ranks, nodes int }

type deviceTuning struct {
	tunedSize
	device int
}

// A membership tells apart the communicators that have had one address in turn.
type membership struct {
	pointer uint64
	span
	device int // from INIT lines, or noDevice
}

// A communicator is what a comm pointer refers to at this point of the log.
type communicator struct {
	membership
	member *member // nil until the next call
}

func newProcess(name string) *process {
	return &process{
		name:          name,
		communicators: map[uint64]*communicator{},
		members:       map[membership]*member{},
		unmatched:     map[deviceTuning]*unmatchedTuning{},
		asRank0:       map[span]bool{},
	}
}

func (p *process) addRecent(r *row) {
	if !r.operation.pointToPoint() && p.recent[p.latest] != r {
		p.latest = (p.latest + 1) % recentCalls
		p.recent[p.latest] = r
	}
}

// findRecent returns the row of the latest call that a TUNING line can be about, or nil.
func (p *process) findRecent(size tunedSize) *row {
	for age := range recentCalls {
		r := p.recent[(p.latest+recentCalls-age)%recentCalls]
		if r == nil {
			break
		}
		if sizes := r.tunedSizes(); r.ranks > 1 && slices.Contains(sizes[:], size) {
			return r
		}
	}
	return nil
}

// rank0Span returns the ranks and nodes of the communicators in which p is rank 0, or 0 where they differ.
func (p *process) rank0Span() (common span) {
	ranks, nodes := map[int]bool{}, map[int]bool{}
	for s := range p.asRank0 {
		ranks[s.ranks], common.ranks = true, s.ranks
		if s.nodes > 0 {
			nodes[s.nodes], common.nodes = true, s.nodes
		}
	}
	if len(ranks) != 1 {
		return span{}
	}
	if len(nodes) != 1 {
		common.nodes = 0
	}
	return common
}

type processes struct {
	byName    map[string]*process
	byPID     map[string][]*process
	anonymous *process

	maxWithOnePID int
}

func (ps *processes) find(from origin) *process {
	if !from.known() {
		return ps.anonymous
	}
	if p := ps.byName[string(from.hostAndPID)]; p != nil {
		return p
	}
	// A program's unfinished line is glued to the host name, as in "sumnode03:4711".
	_, pid := cutTrailing(from.hostAndPID, digits)
	samePID := ps.byPID[string(pid)]
	for _, p := range samePID {
		if _, glued := cutSuffix(from.hostAndPID, p.name); glued {
			return p
		}
	}
	name := string(from.hostAndPID)
	for _, p := range samePID {
		if strings.HasSuffix(p.name, name) {
			p.name, ps.byName[name] = name, p
			return p
		}
	}
	p := newProcess(name)
	ps.byName[name], ps.byPID[string(pid)] = p, append(samePID, p)
	ps.maxWithOnePID = max(ps.maxWithOnePID, len(samePID)+1)
	return p
}
