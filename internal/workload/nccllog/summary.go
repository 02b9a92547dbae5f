package nccllog

import (
	"cmp"
	"maps"
	"slices"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
)

// An entry is a line of the CSV. A zero number is unknown, and so is the type without a count.
type entry struct {
	row
	bytes, calls int64
}

type summary struct {
	entries []*entry
	// These count rows, for the warnings.
	guessed, assumedPaired, tuningOnly, shareOnly int
}

// summarize leaves the Tally as it is, so that more logs can follow.
func (t *Tally) summarize() summary {
	var s summary
	entries, entryOf := t.mergePlacements()
	owners := t.assignRanks()
	s.guessed = countCalls(owners, entryOf)
	s.assumedPaired = pairExchanges(entries, countTransfers(owners, entryOf))
	s.entries = slices.Collect(maps.Values(entries))
	s.addTuningOnly(t.matchTunings(s.entries))
	slices.SortFunc(s.entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.firstSeen, b.firstSeen), cmp.Compare(a.operation, b.operation))
	})
	return s
}

// mergePlacements gives a call whose nodes are unknown those of the same call elsewhere, if there
// is just one such. Otherwise a log with only some ranks' INIT lines would list it twice.
func (t *Tally) mergePlacements() (map[placedCall]*entry, map[*row]*entry) {
	placements := map[call][]int{}
	for key := range t.rows {
		if key.nodes > 0 {
			placements[key.call] = append(placements[key.call], key.nodes)
		}
	}
	entries, entryOf := map[placedCall]*entry{}, map[*row]*entry{}
	for _, r := range slices.SortedFunc(maps.Values(t.rows), func(a, b *row) int { return cmp.Compare(a.firstSeen, b.firstSeen) }) {
		key := r.placedCall
		if known := placements[key.call]; len(known) == 1 {
			key.nodes = known[0]
		}
		if entries[key] == nil {
			entries[key] = &entry{row: row{placedCall: key, firstSeen: r.firstSeen}, bytes: key.totalBytes()}
		}
		entryOf[r] = entries[key]
		entryOf[r].setIfUnknown(r.choice)
	}
	return entries, entryOf
}

// countCalls sets each entry's calls to those of the rank that made the most, over all its
// communicators. It returns how many entries rest on a guess about which GPU a communicator is on.
func countCalls(owners map[*member]owner, entryOf map[*row]*entry) int {
	byDevice := map[rank][]*member{}
	for m, s := range owners {
		device := rank{process: s.rank.process, device: s.rank.device}
		byDevice[device] = append(byDevice[device], m)
	}
	type gpuEntry struct {
		gpuIndex int
		entry    *entry
	}
	guessed := map[*entry]bool{}
	for _, members := range byDevice {
		calls, withoutDevice := map[gpuEntry]int64{}, map[*entry]int{}
		for _, m := range members {
			s := owners[m]
			for r, n := range m.calls {
				e := entryOf[r]
				key := gpuEntry{s.rank.gpuIndex, e}
				calls[key] += (n + s.among - 1) / s.among
				e.calls = max(e.calls, calls[key])
				if m.device == noDevice && m.process.name != "" {
					withoutDevice[e]++
					if withoutDevice[e] > 1 {
						guessed[e] = true
					}
				}
			}
		}
	}
	return len(guessed)
}

// matchTunings applies the TUNING lines that were far from their calls, where the size leaves no
// doubt about the call. It returns those that are the only trace of a call.
func (t *Tally) matchTunings(entries []*entry) (alone []*unmatchedTuning) {
	if len(t.unmatched) == 0 {
		return nil
	}
	bySize := map[tunedSize][]*entry{}
	for _, e := range entries {
		if e.ranks > 1 && !e.operation.pointToPoint() && e.operation != operation(routine.SendRecv) {
			for _, size := range e.tunedSizes() {
				bySize[size] = append(bySize[size], e)
			}
		}
	}
	for _, u := range t.unmatched {
		p := u.rank.process
		switch matches := bySize[u.tunedSize]; {
		case len(matches) == 1:
			matches[0].setIfUnknown(u.choice)
		// Beside COLL lines, a size that matches none is that of several calls tuned as one.
		case len(matches) == 0 && len(p.members) == 0 && (p.name != "" || len(entries) == 0):
			alone = append(alone, u)
		}
	}
	return alone
}

func (s *summary) addTuningOnly(tunings []*unmatchedTuning) {
	type sizedCall struct {
		placedCall
		bytes int64
	}
	entries := map[sizedCall]*entry{}
	for _, u := range tunings {
		e := u.entry()
		key := sizedCall{e.placedCall, e.bytes}
		if earlier := entries[key]; earlier != nil {
			earlier.calls = max(earlier.calls, e.calls)
			continue
		}
		entries[key] = e
		s.entries = append(s.entries, e)
		s.tuningOnly++
		if e.bytes == 0 {
			s.shareOnly++
		}
	}
}

func (u *unmatchedTuning) entry() *entry {
	known := u.rank.process.rank0Span()
	e := &entry{row: row{choice: u.choice, firstSeen: u.firstSeen}, bytes: u.bytes, calls: u.calls}
	e.operation, e.ranks, e.nodes = u.operation, known.ranks, known.nodes
	if u.perRank {
		// A routine with a block per rank has no blocks while the ranks are unknown.
		if blocks := u.operation.blocks(known.ranks); blocks > 0 && u.bytes <= sheet.MaxNumber/blocks {
			e.bytes *= blocks
		} else {
			e.bytes, e.count, e.datatype = 0, u.bytes, dtype.Int8
		}
	}
	return e
}
