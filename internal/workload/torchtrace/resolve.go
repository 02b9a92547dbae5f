package torchtrace

import (
	"cmp"
	"slices"

	"gocomm/internal/workload/c10d"
)

// sources are the events that describe one call. Any may be nil.
type sources struct {
	record, annotation, operator *description
	// group is one that was worked out, for a call that records none.
	group  *c10d.Group
	onHost bool
}

// A resolver turns a call's sources into its Args.
type resolver struct {
	groups []*c10d.Group
	byName map[string]*c10d.Group
	args   map[sources]*Args
}

func newResolver(groups []*c10d.Group) *resolver {
	r := &resolver{groups: groups, byName: map[string]*c10d.Group{}, args: map[sources]*Args{}}
	for _, g := range groups {
		r.byName[g.Name] = g
	}
	return r
}

func (r *resolver) argsOf(from sources) *Args {
	args := r.args[from]
	if args == nil {
		args = r.combine(from)
		r.args[from] = args
	}
	return args
}

func (r *resolver) combine(from sources) *Args {
	if from.record == nil && from.annotation == nil {
		return &Args{In: c10d.Unknown, Out: c10d.Unknown, Bytes: c10d.Unknown, Peer: c10d.Unknown}
	}
	d := *cmp.Or(from.record, from.annotation)
	if from.record == nil && from.operator != nil && from.operator.routine == d.routine {
		d.addShapes(from.operator)
	}
	if from.annotation != nil && d.member == c10d.Unknown {
		d.member = from.annotation.member
	}
	a := &Args{
		Routine: d.routine, Type: d.dtype, In: d.dtype.Bytes(d.in), Out: d.dtype.Bytes(d.out),
		Group: cmp.Or(r.listed(d.group), from.group), Peer: c10d.Unknown, OnHost: from.onHost,
	}
	a.GroupSize = cmp.Or(d.groupSize, d.sizeFromShapes())
	if a.Group != nil {
		a.GroupSize = cmp.Or(a.GroupSize, len(a.Group.Ranks))
	}
	a.Bytes = a.sizeOver(a.GroupSize)
	switch a.Routine {
	case c10d.Barrier:
		a.Type, a.Bytes = c10d.Type{}, 0
	case c10d.Send, c10d.Recv:
		a.Peer = d.globalPeer(a.Group)
	case c10d.AllToAll:
		a.Uneven = d.uneven || differ(d.inSplits) || differ(d.outSplits) || min(d.in, d.out) >= 0 && d.in != d.out
		if from.record == nil {
			a.Bytes = a.In // which is all that every such trace records
		}
	}
	if a.Uneven {
		a.InSplits, a.OutSplits = splitBytes(d.inSplits, a.In), splitBytes(d.outSplits, a.Out)
	}
	return a
}

// sizeOver returns the larger buffer's bytes in a group of so many ranks, or of an unknown number if 0.
func (a *Args) sizeOver(ranks int) int64 {
	if a.Routine != c10d.AllGather && a.Routine != c10d.Gather || a.Out > a.In {
		return max(a.In, a.Out)
	}
	if ranks == 0 || a.In < 0 || a.In > c10d.MaxElements/int64(ranks) {
		return c10d.Unknown
	}
	return a.In * int64(ranks)
}

// listed prefers the group in pg_config, whose ranks are not shortened.
func (r *resolver) listed(g *c10d.Group) *c10d.Group {
	if g == nil {
		return nil
	}
	// Without a name, as in early 2024, the ranks identify a group.
	name := cmp.Or(g.Name, g.Key())
	known := r.byName[name]
	if known == nil || known.Ranks == nil && g.Ranks != nil {
		known = g
		r.byName[name] = g
	}
	if g.Ranks != nil && !slices.Equal(known.Ranks, g.Ranks) {
		return g
	}
	return known
}

// onlyGroup returns nil unless there is just one.
func onlyGroup(groups []*c10d.Group) *c10d.Group {
	if len(groups) != 1 {
		return nil
	}
	return groups[0]
}

func (d *description) addShapes(operator *description) {
	if d.in == c10d.Unknown {
		d.in = operator.in
	}
	d.out, d.inSplits, d.outSplits, d.uneven = operator.out, operator.inSplits, operator.outSplits, operator.uneven
	d.member = max(d.member, operator.member)
}

// sizeFromShapes returns the size of the group where the buffers show it, and otherwise 0.
func (d *description) sizeFromShapes() int {
	small, large := min(d.in, d.out), max(d.in, d.out)
	switch {
	case d.routine == c10d.AllToAll:
		return max(len(d.inSplits), len(d.outSplits))
	case d.routine != c10d.AllGather && d.routine != c10d.ReduceScatter:
		return 0
	case small > 0 && large%small == 0 && large/small <= c10d.MaxRanks:
		return int(large / small)
	default:
		return 0
	}
}

// globalPeer takes a peer in an unknown group for a global rank. Matching then checks that the other end agrees.
func (d *description) globalPeer(g *c10d.Group) int {
	switch {
	case d.peer != c10d.Unknown:
		return d.peer
	case g == nil:
		return d.member
	default:
		return g.Global(d.member)
	}
}
