package torchjob

import (
	"slices"

	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/pattern"
	"gocomm/internal/workload/torchtrace"
)

// splitsOf returns the splits cell of an uneven all-to-all, or "" unless every rank's splits are known.
func splitsOf(c torchtrace.Collective, comm *torchtrace.Communicator) string {
	if len(c) != comm.Size || !slices.ContainsFunc(c, func(p torchtrace.Part) bool { return p.Uneven }) {
		return ""
	}
	rows := make([][]int64, comm.Size)
	for member, part := range c {
		if comm.Group != nil && len(comm.Group.Ranks) == comm.Size {
			member = slices.Index(comm.Group.Ranks, part.Rank)
		}
		sent := part.InSplits
		if !part.Uneven && part.In != c10d.Unknown {
			sent = slices.Repeat([]int64{part.In / int64(comm.Size)}, comm.Size)
		}
		if member < 0 || len(sent) != comm.Size {
			return ""
		}
		rows[member] = sent
	}
	return pattern.FormatSplits(rows)
}

// splitsFilter keeps the uneven all-to-alls of one rank's groups. Groups that run side by side have
// different splits, so their calls would not merge, and a replay's total would count each group's.
type splitsFilter struct {
	rank    int
	leftOut bool
}

func (f *splitsFilter) keeps(comm *torchtrace.Communicator) bool {
	if f.rank == c10d.Unknown {
		f.rank = comm.Ranks[0]
	}
	keeps := slices.Contains(comm.Ranks, f.rank)
	f.leftOut = f.leftOut || !keeps
	return keeps
}
