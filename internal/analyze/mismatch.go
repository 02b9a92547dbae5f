package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gocomm/internal/words"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/flightrecorder"
)

// Mismatch is the first call of a group whose routine, size or type differs between ranks.
type Mismatch struct {
	// Variants are the ways in which it was called, the most common first.
	Variants []Variant `json:"variants"`
	// Later counts the group's later calls that differ too, as all do once a rank has skipped one.
	Later int `json:"later"`
	// stops is not set if the call finished on all ranks.
	stops bool
	// unbalanced is set for an all-to-all whose ranks send more or less than they receive.
	unbalanced string
}

// Variant is the ranks that made a call in one way.
type Variant struct {
	Ranks []int `json:"ranks"`
	Call  Call  `json:"call"`
}

// A rankEntry is one member's entry for a collective.
type rankEntry struct {
	rank int
	*flightrecorder.Entry
}

func (l *logs) mismatches() (all []Mismatch) {
	for _, g := range l.inOrder {
		bySeq := map[int64][]rankEntry{}
		for _, rank := range g.members {
			for _, e := range g.collectives[rank] {
				if !e.SharesSeq {
					bySeq[e.Seq] = append(bySeq[e.Seq], rankEntry{rank, e})
				}
			}
		}
		var first *Mismatch
		for _, seq := range slices.Sorted(maps.Keys(bySeq)) {
			m := l.mismatchOf(g, bySeq[seq])
			switch {
			case m == nil:
			case first == nil:
				first = m
			default:
				first.Later++
				first.stops = first.stops || m.stops
			}
		}
		if first != nil {
			all = append(all, *first)
		}
	}
	return all
}

func (l *logs) mismatchOf(g *groupLog, entries []rankEntry) *Mismatch {
	unfinished := slices.ContainsFunc(entries, func(e rankEntry) bool { return l.unfinished(e.Entry) })
	m := &Mismatch{stops: unfinished || entries[0].Gloo}
	if !slices.ContainsFunc(entries, func(e rankEntry) bool { return !sameArgs(e.Args, entries[0].Args) }) {
		// Older releases record only the first tensor of a list, so a call that finished is not judged by its sums.
		if unfinished && len(entries) == len(g.members) {
			m.unbalanced = imbalance(entries)
		}
		if m.unbalanced == "" {
			return nil
		}
	}
	var examples []flightrecorder.Args
	for _, e := range entries {
		at := slices.IndexFunc(examples, func(example flightrecorder.Args) bool { return sameArgs(example, e.Args) })
		if at < 0 {
			at, examples, m.Variants = len(examples), append(examples, e.Args), append(m.Variants, Variant{Call: callOf(e.Entry)})
		}
		m.Variants[at].Ranks = append(m.Variants[at].Ranks, e.rank)
	}
	slices.SortStableFunc(m.Variants, func(a, b Variant) int { return cmp.Compare(len(b.Ranks), len(a.Ranks)) })
	return m
}

// sameArgs leaves out what a dump does not record, and the sizes that may differ.
func sameArgs(a, b flightrecorder.Args) bool {
	sameSize := func(a, b int64) bool { return a == b || min(a, b) < 0 }
	switch {
	case a.Routine != b.Routine:
		return false
	case a.Routine == c10d.Barrier:
		return true
	case a.Type != b.Type && a.Type.Name != "" && b.Type.Name != "":
		return false
	default:
		return !c10d.SameSizeOnAllRanks(a.Routine) || sameSize(a.In, b.In) && sameSize(a.Out, b.Out)
	}
}

func imbalance(entries []rankEntry) string {
	var sent, received float64
	for _, e := range entries {
		if e.Routine != c10d.AllToAll || min(e.In, e.Out) < 0 {
			return ""
		}
		sent, received = sent+float64(e.In), received+float64(e.Out)
	}
	if sent == received {
		return ""
	}
	return fmt.Sprintf("together send %.0f elements but expect %.0f", sent, received)
}

// cause blames the ranks that differ from the most, or all of them if no variant is the most common.
func (m Mismatch) cause() Cause {
	const maxVariants = 3
	usual := m.Variants[0]
	if m.unbalanced != "" {
		return Cause{Kind: mismatched, Ranks: usual.Ranks, Call: usual.Call,
			Message: fmt.Sprintf("In %s, %s %s.", usual.Call, words.Ranks(usual.Ranks), m.unbalanced)}
	}
	blamed := m.Variants[1:]
	if len(blamed[0].Ranks) == len(usual.Ranks) {
		blamed = m.Variants
	}
	c := Cause{Kind: mismatched, Call: blamed[0].Call}
	for _, v := range blamed {
		c.Ranks = append(c.Ranks, v.Ranks...)
	}
	var phrases []string
	for _, v := range m.Variants[:min(len(m.Variants), maxVariants)] {
		phrase := fmt.Sprintf("%s called %s", words.Ranks(v.Ranks), v.Call.Routine)
		if v.Call.Bytes != nil && v.Call.DType != nil {
			phrase += fmt.Sprintf(" on %d bytes of %s", *v.Call.Bytes, *v.Call.DType)
		}
		if v.Call.Source != nil {
			phrase += " at " + *v.Call.Source
		}
		phrases = append(phrases, phrase)
	}
	c.Ranks = distinct(c.Ranks)
	c.Message = fmt.Sprintf("Call #%d of %s differs between ranks: %s.", *usual.Call.Seq, usual.Call.group(), strings.Join(phrases, "; "))
	if m.Later > 0 {
		c.Message += fmt.Sprintf(" Later calls differ too (%d), as when a rank has skipped one.", m.Later)
	}
	return c
}
