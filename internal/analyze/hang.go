package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/flightrecorder"
)

// Hang says why a job stopped.
type Hang struct {
	// Culprits caused it. There are none if the dumps single out no rank.
	Culprits []int  `json:"culprits"`
	Message  string `json:"message"`
	// Causes say what the culprits did. Waiting holds every unfinished call that a rank is at.
	Causes     []Cause    `json:"causes"`
	Waiting    []Waiting  `json:"waiting"`
	Mismatches []Mismatch `json:"mismatches"`
}

// Cause is one reason for a hang.
type Cause struct {
	Kind     string `json:"kind"`
	Ranks    []int  `json:"ranks"`
	Call     Call   `json:"call"`
	Message  string `json:"message"`
	NextStep string `json:"next_step"`
}

// The kinds of Cause.
const (
	absent     = "absent"
	stuck      = "stuck"
	mismatched = "mismatch"
	deadlock   = "deadlock"
	noDump     = "no-dump"
	allInCall  = "all-in-call"
)

var nextSteps = map[string]string{
	absent:     "Look on the culprit's host for an exception, a blocked data loader or a branch that skips the call; py-spy dump shows a live rank's stack.",
	stuck:      "Look for Xid or ECC errors on the culprit's host (dmesg, nvidia-smi -q), and run gocomm check on it.",
	mismatched: "Make every rank of the group call the same routine with the same size and type.",
	deadlock:   "Make every rank issue its calls in the same order.",
	noDump:     "Read the log of each rank without a dump, and the system log of its host: it may have crashed or been killed.",
	allInCall:  "Run gocomm check on the job's hosts. If the dumps were taken while the job was running, take them again after a timeout.",
}

// Waiting is the ranks that are at one unfinished call.
type Waiting struct {
	Ranks []int `json:"ranks"`
	Call  Call  `json:"call"`
	// WaitsFor includes the members that left no dump.
	WaitsFor []int `json:"waits_for"`

	// distance is 0 for the culprits, 1 for the ranks that wait for them, and so on.
	distance int
}

// Call is a call in a dump.
type Call struct {
	Routine string  `json:"routine"`
	DType   *string `json:"dtype"`
	Bytes   *int64  `json:"bytes"`
	Group   string  `json:"group"`
	// Description is the group's.
	Description *string `json:"group_description"`
	// Seq counts the group's collectives. A send or a receive has a Peer instead.
	Seq    *int64  `json:"seq"`
	Peer   *int    `json:"peer"`
	Source *string `json:"source"`
}

func callOf(e *flightrecorder.Entry) Call {
	call := Call{
		Routine: e.Routine, DType: unlessZero(e.Type.Name), Bytes: unlessUnknown(e.Bytes()),
		Group: e.Group.Name, Description: unlessZero(e.Group.Description), Peer: unlessUnknown(e.Peer), Source: unlessZero(e.Source),
	}
	if !c10d.PointToPoint(e.Routine) {
		call.Seq = &e.Seq
	}
	return call
}

// name returns "allreduce #13" or "send to rank 4".
func (c Call) name() string {
	switch {
	case c.Seq != nil:
		return fmt.Sprintf("%s #%d", c.Routine, *c.Seq)
	case c.Peer == nil:
		return c.Routine
	case c.Routine == c10d.Send:
		return fmt.Sprintf("send to rank %d", *c.Peer)
	default:
		return fmt.Sprintf("recv from rank %d", *c.Peer)
	}
}

func (c Call) group() string {
	return (&c10d.Group{Name: c.Group, Description: orZero(c.Description)}).String()
}

func (c Call) size() string {
	if c.Bytes == nil || c.DType == nil {
		return ""
	}
	return fmt.Sprintf("%s of %s", words.Bytes(*c.Bytes), *c.DType)
}

func (c Call) String() string {
	text := c.name()
	if c.size() != "" {
		text += " (" + c.size() + ")"
	}
	text += " in " + c.group()
	if c.Source != nil {
		text += " at " + *c.Source
	}
	return text
}

// findHang returns nil if the dumps show none.
func findHang(dumps []*flightrecorder.Dump, worldSize int) *Hang {
	logs := newLogs(dumps, worldSize)
	mismatches := logs.mismatches()
	graph := logs.waitGraph()
	if len(graph.stalls) == 0 && len(mismatches) == 0 {
		return nil
	}
	h := &Hang{Culprits: []int{}, Waiting: graph.waiting(), Mismatches: append([]Mismatch{}, mismatches...)}
	for _, m := range mismatches {
		h.Causes = append(h.Causes, m.cause())
	}
	// After a mismatch, which ranks get through the call is chance.
	if !slices.ContainsFunc(mismatches, func(m Mismatch) bool { return m.stops }) {
		h.Causes = append(h.Causes, graph.causes()...)
	}
	h.blame(len(dumps), worldSize)
	h.orderWaiting()
	h.Message = strings.Join(h.lines(), " ")
	return h
}

// blame names the ranks without a dump only for want of others, since they may merely be waiting too.
func (h *Hang) blame(dumps, worldSize int) {
	ranksOf := func(keep func(Cause) bool) (ranks []int) {
		for _, c := range h.Causes {
			if keep(c) {
				ranks = append(ranks, c.Ranks...)
			}
		}
		return distinct(ranks)
	}
	certain := ranksOf(func(c Cause) bool { return c.Kind != noDump && c.Kind != allInCall })
	inCall := ranksOf(func(c Cause) bool { return c.Kind == allInCall })
	missing := ranksOf(func(c Cause) bool { return c.Kind == noDump })
	if 2*len(inCall) <= dumps {
		certain = distinct(append(certain, inCall...))
	}
	switch {
	case len(certain) > 0:
		h.Culprits = certain
	case 2*dumps >= worldSize:
		h.Culprits = append(h.Culprits, missing...)
	}
	for i := range h.Causes {
		h.Causes[i].NextStep = nextSteps[h.Causes[i].Kind]
	}
	order := []string{mismatched, absent, stuck, deadlock, noDump, allInCall}
	slices.SortStableFunc(h.Causes, func(a, b Cause) int { return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)) })
}

// lines are the answer, without its next step.
func (h *Hang) lines() []string {
	const maxCauses = 4
	var others []int
	for _, w := range h.Waiting {
		others = append(others, w.Ranks...)
	}
	others = without(distinct(others), h.Culprits)
	var lines []string
	switch {
	case len(h.Culprits) == 0:
		lines = append(lines, "The job hung, and the dumps single out no rank.")
	case len(h.Waiting) == 0:
		lines = append(lines, "The ranks made calls that do not match, which hangs a job or corrupts its data.")
	case len(others) == 0:
		lines = append(lines, fmt.Sprintf("The job hung because of %s.", words.Ranks(h.Culprits)))
	default:
		lines = append(lines, fmt.Sprintf("The job hung because of %s. %s %s only waiting.", words.Ranks(h.Culprits), capital(words.Ranks(others)), verb(others, "is", "are")))
	}
	for _, c := range h.Causes[:min(len(h.Causes), maxCauses)] {
		lines = append(lines, c.Message)
	}
	if more := len(h.Causes) - maxCauses; more > 0 {
		lines = append(lines, fmt.Sprintf("--format json lists %s.", words.Count(more, "more cause")))
	}
	return lines
}

// orderWaiting puts the calls in the order of their distance from the ranks that wait for nobody.
func (h *Hang) orderWaiting() {
	callOfRank, waiters := map[int]int{}, map[int][]int{}
	for i, w := range h.Waiting {
		for _, rank := range w.Ranks {
			callOfRank[rank] = i
		}
	}
	var queue []int
	reached := map[int]bool{}
	reach := func(i, distance int) {
		if !reached[i] {
			reached[i], h.Waiting[i].distance, queue = true, distance, append(queue, i)
		}
	}
	for i, w := range h.Waiting {
		if _, isCulprit := slices.BinarySearch(h.Culprits, w.Ranks[0]); isCulprit || len(w.WaitsFor) == 0 {
			reach(i, 0)
		}
	}
	for i, w := range h.Waiting {
		for _, rank := range w.WaitsFor {
			if awaited, isAtCall := callOfRank[rank]; isAtCall {
				waiters[awaited] = append(waiters[awaited], i)
			} else {
				reach(i, 1)
			}
		}
	}
	for next := 0; next < len(queue); next++ {
		for _, i := range waiters[queue[next]] {
			reach(i, h.Waiting[queue[next]].distance+1)
		}
	}
	slices.SortStableFunc(h.Waiting, func(a, b Waiting) int { return cmp.Compare(a.distance, b.distance) })
}
