package bench

import (
	"slices"

	"gocomm/internal/coll/groups"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/topo/ideal"
)

// Layout is the job divided into groups of one size, which run at the same time.
type Layout struct {
	groups groups.Layout
	// group is this rank's, and rank is its place in it. Both are -1 on a rank that is in no group.
	group, rank int
	// minHosts and maxHosts bound the number of hosts that a group spans.
	minHosts, maxHosts int
	links              []ideal.Links // of each group, on rank 0
}

// Size returns the number of ranks in a group.
func (l *Layout) Size() int { return len(l.groups[0]) }

// idle reports whether this rank is in no group. It still takes part in every vote.
func (l *Layout) idle() bool { return l.group < 0 }

func (l *Layout) activeRanks() int { return len(l.groups) * l.Size() }

// LayoutOf returns the same Layout for the same groups, so that they share communicators.
func (r *Runner) LayoutOf(ranks groups.Layout) *Layout {
	for _, l := range r.comms.layouts {
		if slices.EqualFunc(l.groups, ranks, slices.Equal) {
			return l
		}
	}
	l := &Layout{groups: ranks, links: r.comms.hardware.Links(ranks)}
	l.group, l.rank = ranks.Find(r.Job.Rank)
	l.minHosts, l.maxHosts = r.Job.HostOf.Span(ranks)
	r.comms.layouts = append(r.comms.layouts, l)
	return l
}

// defaultLayout returns the groups that the options ask for.
func (r *Runner) defaultLayout() (*Layout, error) {
	ranks, err := r.Options.Groups.Apply(r.Job.HostOf)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	return r.LayoutOf(ranks), nil
}

// OnlyLayout is for a source whose points all run in the groups that the options ask for. It checks the
// root against them, and describes them in the document.
func (r *Runner) OnlyLayout() (*Layout, error) {
	l, err := r.defaultLayout()
	if err != nil {
		return nil, err
	}
	whole := "this job"
	if l.Size() < r.Job.Size {
		whole = "a group"
		r.Doc.Method.Groups = &results.Grouping{Count: len(l.groups), Size: l.Size(), Nodes: l.maxHosts, Members: r.Options.Groups.Members}
	}
	if r.Options.Root >= l.Size() {
		return nil, fault.Usage.Errorf("--root %d: the last rank of %s is %d", r.Options.Root, whole, l.Size()-1)
	}
	return l, nil
}
