// Package groups divides a job's ranks into groups that run a collective at the same time.
package groups

import (
	"fmt"
	"slices"

	"gocomm/internal/words"
)

// The values of Rule.By.
const (
	ByNode = "node"
	ByRail = "rail"
)

// Hosts gives each rank's host. Hosts are numbered from 0, in the order of their first ranks.
type Hosts []int

// Layout is groups of equal size. Each lists its ranks in ascending order.
type Layout [][]int

// Rule is how the user asked for groups. The zero Rule is one group of all ranks.
type Rule struct {
	Size, Stride int
	By           string
	// Members, in ascending order, are the only group. The other ranks are in none.
	Members []int
	Split   Split
}

// Apply returns the groups, or why the job cannot be divided so.
func (r Rule) Apply(hosts Hosts) (Layout, error) {
	if r.By != "" {
		return hosts.divide(r.By)
	}
	ranks, stride := len(hosts), max(r.Stride, 1)
	job := words.Count(ranks, "rank")
	switch {
	case r.Split != Split{}:
		return r.Split.layout(ranks)
	case r.Members != nil && slices.Max(r.Members) >= ranks:
		return nil, fmt.Errorf("--members: there is no rank %d among the job's %s", slices.Max(r.Members), job)
	case r.Members != nil:
		return Layout{r.Members}, nil
	case ranks%stride != 0:
		return nil, fmt.Errorf("--group-stride %d does not divide the job's %s", stride, job)
	case r.Size == 0:
		return Strided(ranks, ranks/stride, stride), nil
	case ranks%r.Size != 0:
		return nil, fmt.Errorf("--group-size %d does not divide the job's %s", r.Size, job)
	case ranks/stride%r.Size != 0:
		return nil, fmt.Errorf("--group-size %d times --group-stride %d does not divide the job's %s", r.Size, stride, job)
	}
	return Strided(ranks, r.Size, stride), nil
}

// Strided returns groups of size ranks that lie stride apart. size times stride must divide ranks.
func Strided(ranks, size, stride int) Layout {
	layout := make(Layout, ranks/size)
	for rank := range ranks {
		group := rank/(size*stride)*stride + rank%stride
		layout[group] = append(layout[group], rank)
	}
	return layout
}

func (h Hosts) divide(by string) (Layout, error) {
	onHost, equal := h.ranksOnEach()
	if !equal {
		return nil, fmt.Errorf("--groups %s needs the same number of ranks on every host", by)
	}
	if by == ByNode {
		return onHost, nil
	}
	return drawGroups(onHost, len(onHost), 1), nil
}

// Spread returns groups of size ranks, each spread evenly over the given number of hosts, or the
// nearest number that the job allows. Groups that should cross hosts stay within one only as a last
// resort. size must divide the job.
func (h Hosts) Spread(size, hosts int) Layout {
	onHost, _ := h.ranksOnEach()
	var spans []int
	for span := min(size, len(onHost)); span >= min(hosts, 2); span-- {
		if size%span == 0 {
			spans = append(spans, span)
		}
	}
	distance := func(span int) int { return max(span-hosts, hosts-span) }
	slices.SortStableFunc(spans, func(a, b int) int { return distance(a) - distance(b) })
	for _, span := range spans {
		if layout := drawGroups(onHost, span, size/span); layout != nil {
			return layout
		}
	}
	// No equal shares: take the ranks host by host, and keep neighbours together or apart.
	layout, inOrder, stride := Layout{}, slices.Concat(onHost...), 1
	if hosts > 1 {
		stride = len(h) / size
	}
	for _, places := range Strided(len(h), size, stride) {
		for i, place := range places {
			places[i] = inOrder[place]
		}
		slices.Sort(places)
		layout = append(layout, places)
	}
	return layout
}

// drawGroups makes each group of share ranks from each of the span hosts that have the most ranks left.
// It returns nil if that leaves ranks over.
func drawGroups(onHost Layout, span, share int) (layout Layout) {
	for left := slices.Clone(onHost); ; {
		slices.SortStableFunc(left, func(a, b []int) int { return len(b) - len(a) })
		if len(left[0]) == 0 {
			slices.SortFunc(layout, func(a, b []int) int { return a[0] - b[0] })
			return layout
		}
		if len(left[span-1]) < share {
			return nil
		}
		var group []int
		for host := range span {
			group, left[host] = append(group, left[host][:share]...), left[host][share:]
		}
		slices.Sort(group)
		layout = append(layout, group)
	}
}

func (h Hosts) ranksOnEach() (onHost Layout, equal bool) {
	onHost = make(Layout, slices.Max(h)+1)
	for rank, host := range h {
		onHost[host] = append(onHost[host], rank)
	}
	return onHost, !slices.ContainsFunc(onHost, func(ranks []int) bool { return len(ranks) != len(onHost[0]) })
}

// Shares returns a group's ranks by host.
func (h Hosts) Shares(group []int) map[int][]int {
	shares := map[int][]int{}
	for _, rank := range group {
		shares[h[rank]] = append(shares[h[rank]], rank)
	}
	return shares
}

// Span returns the fewest and the most hosts that a group of the layout spans.
func (h Hosts) Span(layout Layout) (minHosts, maxHosts int) {
	minHosts = len(h)
	for _, group := range layout {
		span := len(h.Shares(group))
		minHosts, maxHosts = min(minHosts, span), max(maxHosts, span)
	}
	return minHosts, maxHosts
}

// Find returns a rank's group and its place in it, or -1 for both.
func (l Layout) Find(rank int) (group, place int) {
	for group, ranks := range l {
		if place, found := slices.BinarySearch(ranks, rank); found {
			return group, place
		}
	}
	return -1, -1
}
