package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// computeBoundShare is the share of the time below which exposed communication is not the job's problem.
const computeBoundShare = 0.1

const replayStep = "Measure these calls on the idle cluster (gocomm patterns PATH > job.csv; mpirun gocomm --patternfile job.csv --output idle.json), " +
	"then add --model idle.json."

// A use is one part of the exposed time, with what to say if it is the largest.
type use struct {
	time                        float64
	label                       string
	verdict, sentence, nextStep string
}

func (doc *Document) uses() []use {
	b := doc.Time
	transferLabel, undividedLabel := "in transfers", "in transfers or waiting"
	if doc.hasModel {
		transferLabel, undividedLabel = "in transfers that the model does not cover", "in waiting or slow transfers"
	}
	all := []use{
		{b.Wait, "waiting for late ranks", lateRanks, "The largest loss is waiting for late ranks, not the network.",
			"Even out the ranks' work before each call: batch sizes, sequence lengths, data loading and garbage collection."},
		{b.Slowdown, "because transfers were slower than on the idle cluster", slowNetwork, "The largest loss is a network that was slower than measured.",
			"Run gocomm check on the job's hosts. If they are healthy, look for other jobs' traffic and for NCCL settings that differ."},
		{b.Traffic, "that the traffic takes on the idle cluster too", traffic, "The largest loss is simply this much traffic, which the idle cluster takes as long to move.",
			"Send less (smaller types, gradient accumulation, another parallel layout), or overlap more of it with compute."},
		{b.Transfer, transferLabel, transfers, "The largest loss is the transfers themselves.", replayStep},
		{b.Undivided, undividedLabel, undivided,
			"Communication is a large loss, but these traces cannot tell its transfers from its waiting.",
			"Give the traces of all ranks, recorded with PyTorch 2.4 or later and without CUDA graphs."},
	}
	slices.SortStableFunc(all, func(a, b use) int { return cmp.Compare(b.time, a.time) })
	return all
}

// explainTime returns the answer for traces.
func (doc *Document) explainTime(missing []int) (verdict string, lines []string, nextStep string) {
	b, uses := doc.Time, doc.uses()
	largest := uses[0]
	if b.Exposed <= computeBoundShare*b.Profiled {
		largest = use{verdict: computeBound, sentence: "Communication is not what makes this job slow.", nextStep: "Look at compute and data loading instead."}
	}
	// A straggler itself sees little communication, so a few ranks cannot clear the job.
	if largest.verdict == computeBound && 2*len(missing) >= doc.Ranks {
		largest.sentence = "Communication took little of the traced ranks' time, but the other ranks may have waited for them."
	}
	if largest.verdict == undivided && len(missing) > 0 || largest.verdict == computeBound && 2*len(missing) >= doc.Ranks {
		largest.nextStep = "Give the traces of all ranks."
	}
	if len(doc.Stragglers) > 0 && (largest.verdict == lateRanks || largest.verdict == computeBound) {
		largest.nextStep = fmt.Sprintf("Compare rank %d's trace with another's just before the calls, for slow data loading, a busy CPU or a throttled GPU.", doc.Stragglers[0].Rank)
	}
	var parts []string
	for _, u := range uses {
		if u.time > 0 && u.time >= b.Exposed/200 {
			parts = append(parts, fmt.Sprintf("%s %s", results.Duration(u.time), u.label))
		}
	}
	exposed := fmt.Sprintf("Of the %s profiled%s, %s (%s) was communication that compute did not hide",
		results.Duration(b.Profiled), b.steps(), results.Duration(b.Exposed), b.share(b.Exposed))
	if len(parts) > 1 || len(parts) == 1 && doc.hasModel {
		exposed += ": " + strings.Join(parts, "; ")
	}
	lines = append([]string{largest.sentence, exposed + "."}, doc.stragglerLines(missing)...)
	if at := slices.IndexFunc(doc.Calls, func(row *Row) bool { return row.SlowGroup != nil }); at >= 0 {
		row := doc.Calls[at]
		lines = append(lines, fmt.Sprintf("The group of %s is slow: its %s takes %s, against %s in the groups beside it.",
			words.Ranks(row.SlowGroup.Ranks), row.Routine, results.Duration(row.SlowGroup.Time), results.Duration(row.SlowGroup.Others)))
		if largest.verdict != computeBound && len(doc.Stragglers) == 0 {
			largest.nextStep = "Run gocomm check on the hosts of that group."
		}
	}
	return largest.verdict, lines, largest.nextStep
}

func (b *Breakdown) steps() string {
	if b.Steps == nil {
		return ""
	}
	return " (" + words.Count(*b.Steps, "step") + ")"
}

func (b *Breakdown) share(time float64) string {
	if b.Profiled == 0 {
		return "0%"
	}
	return fmt.Sprintf("%.0f%%", 100*time/b.Profiled)
}

func (doc *Document) stragglerLines(missing []int) (lines []string) {
	const maxNamed = 3
	for _, s := range doc.Stragglers[:min(len(doc.Stragglers), maxNamed)] {
		host := ""
		if s.Host != nil {
			host = " (" + *s.Host + ")"
		}
		lines = append(lines, fmt.Sprintf("Rank %d%s is a straggler: it was late at %d of its %s, and the others waited %s for it.",
			s.Rank, host, s.LateCalls, words.Count(s.Calls, "call"), results.Duration(s.Cost)))
	}
	var more []int
	for _, s := range doc.Stragglers[len(lines):] {
		more = append(more, s.Rank)
	}
	if len(more) > 0 {
		lines = append(lines, fmt.Sprintf("So %s %s.", verb(more, "is", "are"), words.Ranks(distinct(more))))
	}
	traced := fmt.Sprintf("%d of the %s", len(doc.PerRank), words.Count(doc.Ranks, "rank"))
	switch matched := doc.timeline.hasMatches(); {
	case !matched && len(missing) > 0:
		return []string{fmt.Sprintf("With traces of %s, sizes and exposed time are known, but not who was late: each call's time includes its waiting.", traced)}
	case !matched:
		return []string{"No call could be matched across ranks, so it is not known who was late: each call's time includes its waiting."}
	case len(lines) == 0:
		lines = []string{"No rank is a straggler."}
	}
	if len(missing) > 0 {
		lines = append(lines, fmt.Sprintf("There are traces of %s. A straggler among the rest (%s) would not be named, and would look like slow transfers.", traced, words.Ranks(missing)))
	}
	var partial []int
	for _, r := range doc.timeline.ranks {
		if r.LacksCalls {
			partial = append(partial, r.Rank)
		}
	}
	if len(partial) > 0 {
		lines = append(lines, fmt.Sprintf("Calls of %s are missing from the traces. A straggler there may not be named, and would look like slow transfers.", words.Ranks(partial)))
	}
	return lines
}
