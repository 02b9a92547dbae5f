// Package nccllog turns NCCL_DEBUG=INFO logs into a pattern CSV: one row per distinct call, with
// the number of times that one rank made it.
package nccllog

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"

	"gocomm/internal/input"
	"gocomm/internal/input/sheet"
	"gocomm/internal/words"
)

// Tally counts the calls in the logs of one job.
type Tally struct {
	processes processes
	rows      map[placedCall]*row
	created   map[address]creation
	members   []*member
	unmatched []*unmatchedTuning
	window    []byte
	// records orders rows by first appearance.
	records int64

	// seen has the hash of each log up to the end of each window.
	seen map[uint64]bool
	seed maphash.Seed
	// communicators and memberRows count what the processes hold.
	communicators, memberRows int

	torn, deduplicated, unsupported, truncated, repeated int
}

// NewTally returns an empty Tally.
func NewTally() *Tally {
	return &Tally{
		processes: processes{byName: map[string]*process{}, byPID: map[string][]*process{}},
		rows:      map[placedCall]*row{}, created: map[address]creation{}, window: make([]byte, windowSize),
		seen: map[uint64]bool{}, seed: maphash.MakeSeed(),
	}
}

// Read adds one log, plain or gzip.
func (t *Tally) Read(r io.Reader) error {
	t.processes.anonymous = newProcess("")
	text, compressed, err := input.Log(r)
	if err == nil {
		err = t.scan(text)
	}
	if compressed && errors.Is(err, io.ErrUnexpectedEOF) {
		t.truncated++
		return nil
	}
	return err
}

// checkLimits keeps the Tally's memory and time bounded, and its CSV readable.
func (t *Tally) checkLimits() error {
	switch {
	case len(t.rows)+len(t.unmatched) > sheet.MaxRows:
		return errors.New("there are more than a million distinct calls, which no pattern file holds; convert the log of fewer steps")
	case len(t.processes.byName) > maxProcesses:
		return fmt.Errorf("there are more than %d processes; convert the logs of fewer ranks", maxProcesses)
	case max(t.communicators, len(t.members), len(t.created)) > maxCommunicators:
		return fmt.Errorf("the ranks have more than %d communicators in all; convert the logs of fewer ranks", maxCommunicators)
	case t.memberRows > maxMemberRows:
		return fmt.Errorf("the ranks have more than %d distinct calls in all; convert the logs of fewer ranks", maxMemberRows)
	case t.processes.maxWithOnePID > maxHosts:
		return fmt.Errorf("more than %d host names share one process ID; remove what is joined to the start of each name", maxHosts)
	default:
		return nil
	}
}

// Warnings says what was left out of the CSV or guessed.
func (t *Tally) Warnings() []string {
	var warnings []string
	warn := func(n int, noun, format string) {
		if n > 0 {
			warnings = append(warnings, fmt.Sprintf(format, words.Count(n, noun)))
		}
	}
	s := t.summarize()
	warn(t.truncated, "gzip log", "%s ended early; the calls before the cut are counted")
	warn(t.repeated, "log", "left out %s with the same text as an earlier one")
	warn(t.torn, "torn call line",
		"%s could not be read, so counts may be low; NCCL_DEBUG_FILE=nccl.%%h.%%p.log keeps processes from tearing each other's lines")
	warn(t.deduplicated, "call line", "Ray marked %s as repeated and dropped the repeats, so counts are low; set RAY_DEDUP_LOGS=0")
	warn(t.unsupported, "call line", "left out %s with a routine or type that gocomm cannot replay")
	warn(s.guessed, "row",
		"for %s, calls is a guess: a process used several communicators, and the log does not say on which GPUs; set "+captureSettings)
	warn(s.assumedPaired, "row",
		"for %s opCount does not show whether a Send and a Recv ran together; they count as one sendrecv, so the total may be half")
	warn(s.tuningOnly, "row",
		"for %s there are only TUNING lines, which give no type, count only a communicator's rank 0 and omit Send and Recv; set "+captureSettings)
	warn(s.shareOnly, "row",
		"for %s the log gives one rank's share but not the number of ranks, so the share is written as int8 elements and TOTALBYTES is unknown")
	return warnings
}

// A placedCall is what makes a row distinct. nodes is 0 where the log does not tell it.
type placedCall struct {
	call
	nodes int
}

type row struct {
	placedCall
	choice
	firstSeen int64
}

// A member is one rank's part in one communicator.
type member struct {
	membership
	process *process
	// threadDevice stands in for the device without INIT lines. It can be any of the process's GPUs.
	threadDevice int
	stream       uint64
	calls        map[*row]int64
	transfers    transfers
}

// An address is all that names the communicator of a call that has lost its prefix.
type address struct {
	pointer uint64
	ranks   int
}

// A creation is what the latest INIT lines say of an address.
type creation struct {
	process *process
	nodes   int
	shared  bool // other processes have the same address
}

// An unmatchedTuning counts TUNING lines that followed no call of their size.
type unmatchedTuning struct {
	tunedSize
	choice
	rank             rank
	calls, firstSeen int64
}

func (t *Tally) addCall(from origin, line callLine) {
	t.records++
	p := t.processes.find(from)
	comm := t.communicator(p, line.pointer, line.ranks)
	if comm.member == nil {
		if !from.known() {
			comm.nodes = t.created[address{line.pointer, line.ranks}].nodes
		}
		comm.member = t.member(p, comm.membership, from.device, line.stream)
	}
	r := t.row(placedCall{line.call, comm.nodes})
	m := comm.member
	distinct := len(m.calls)
	m.calls[r]++
	t.memberRows += len(m.calls) - distinct
	m.transfers.add(r, line.opCount)
	p.addRecent(r)
	if line.deduplicated {
		t.deduplicated++
	}
}

// communicator starts a new one if the pointer was last seen with another number of ranks.
func (t *Tally) communicator(p *process, pointer uint64, ranks int) *communicator {
	c := p.communicators[pointer]
	if c == nil {
		t.communicators++
	}
	if c == nil || c.ranks != ranks {
		c = &communicator{membership: membership{pointer, span{ranks: ranks}, noDevice}}
		p.communicators[pointer] = c
	}
	return c
}

func (t *Tally) member(p *process, key membership, threadDevice int, stream uint64) *member {
	m := p.members[key]
	if m == nil {
		m = &member{membership: key, process: p, threadDevice: threadDevice, stream: stream, calls: map[*row]int64{}}
		p.members[key] = m
		t.members = append(t.members, m)
	}
	return m
}

func (t *Tally) row(key placedCall) *row {
	r := t.rows[key]
	if r == nil {
		r = &row{placedCall: key, firstSeen: t.records}
		t.rows[key] = r
	}
	return r
}

func (t *Tally) addTuning(from origin, size tunedSize, chosen choice) {
	t.records++
	p := t.processes.find(from)
	if r := p.findRecent(size); r != nil {
		r.setIfUnknown(chosen)
		return
	}
	key := deviceTuning{size, from.device}
	u := p.unmatched[key]
	if u == nil {
		u = &unmatchedTuning{tunedSize: size, choice: chosen, rank: rank{process: p, device: from.device}, firstSeen: t.records}
		p.unmatched[key] = u
		t.unmatched = append(t.unmatched, u)
	}
	u.calls++
}

func (t *Tally) addInit(from origin, line initLine) {
	p := t.processes.find(from)
	comm := t.communicator(p, line.pointer, line.ranks)
	comm.member = nil
	if line.nodes > 0 {
		comm.nodes = line.nodes
	} else {
		comm.device = line.device
	}
	at := address{line.pointer, line.ranks}
	earlier, again := t.created[at]
	t.created[at] = creation{p, comm.nodes, again && (earlier.shared || earlier.process != p)}
	delete(t.processes.anonymous.communicators, line.pointer)
	if s := (span{line.ranks, line.nodes}); line.rank == 0 && line.ranks > 1 && !p.asRank0[s] {
		p.asRank0[s] = true
		t.memberRows++
	}
}
