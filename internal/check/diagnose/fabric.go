package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// evaluateFabric reports the faults of a rail that no single host or link explains.
func (d *diagnosis) evaluateFabric(g *graph) {
	for _, s := range g.switchFaults {
		d.reportSwitch(g, s)
	}
	d.evaluatePartition(g)
	d.evaluateBadLinkRate(g)
	if g.outlier > 0 {
		l := g.linksWhere(func(l *link) bool { return slices.Contains(bandwidths(g.all(l)), g.outlier) })[0]
		names := d.names(l.a.id, l.b.id)
		d.addFromPairs(newFinding(results.Unassigned, results.Warning, results.Fabric, names,
			fmt.Sprintf("one transfer between %s and %s%s reached %s, and the others only %s; if it is right, the others are all slow",
				names[0], names[1], d.where(g.onNVLink, g.local), gate.GBps(g.outlier), gate.GBps(g.typical)),
			"measure that pair again"))
	}
}

// partitions returns the groups of hosts that some links separate. The first holds the largest component. Components
// that were never paired with each other may well be one group, and count as one.
func (g *graph) partitions(links []*link) (groups [][]int, groupOf map[*node]int) {
	neighbours := map[*node]map[*node]bool{}
	for _, l := range links {
		for _, n := range []*node{l.a, l.b} {
			if neighbours[n.component()] == nil {
				neighbours[n.component()] = map[*node]bool{}
			}
			neighbours[n.component()][l.other(n).component()] = true
		}
	}
	roots := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return neighbours[n] == nil })
	slices.SortStableFunc(roots, func(a, b *node) int { return b.size - a.size })
	groupOf = map[*node]int{}
	for _, root := range roots {
		taken := map[int]bool{}
		for other := range neighbours[root] {
			if group, placed := groupOf[other]; placed {
				taken[group] = true
			}
		}
		groupOf[root] = 0
		for taken[groupOf[root]] {
			groupOf[root]++
		}
	}
	for _, n := range g.nodes {
		if i, apart := groupOf[n.component()]; apart {
			groups = append(groups, make([][]int, max(i+1-len(groups), 0))...)
			groups[i] = append(groups[i], n.id)
		}
	}
	return groups, groupOf
}

// evaluatePartition reports groups of hosts that are fast inside, and slow or cut off from each other.
// No host is a suspect, since each has shown full speed.
func (d *diagnosis) evaluatePartition(g *graph) {
	if !g.partitioned {
		return
	}
	links := g.linksWhere(func(l *link) bool { return l.bad && l.crossesPartition() })
	groups, groupOf := g.partitions(links)
	bySize := slices.SortedStableFunc(slices.Values(groups), func(a, b []int) int { return cmp.Compare(len(a), len(b)) })
	largest, second := bySize[len(bySize)-1], bySize[len(bySize)-2]
	switch {
	case len(largest) == len(second):
		d.reportPartition(g, bySize, slices.Concat(groups...), links)
	case 2*len(groups[0]) < 3*len(second):
		d.reportPartition(g, bySize, slices.Concat(bySize[:len(bySize)-1]...), links)
	default: // the first group is the rest of the cluster, and each other has a fault of its own
		linksOf := make([][]*link, len(groups))
		for _, l := range links {
			for _, n := range []*node{l.a, l.b} {
				linksOf[groupOf[n.component()]] = append(linksOf[groupOf[n.component()]], l)
			}
		}
		for i := 1; i < len(groups); i++ {
			d.reportPartition(g, [][]int{groups[i], groups[0]}, groups[i], linksOf[i])
		}
	}
}

func (d *diagnosis) reportPartition(g *graph, groups [][]int, affected []int, links []*link) {
	const minLinks = 3 // fewer may be noise in a sparse graph, such as a ring
	var lists []string
	for _, group := range groups {
		lists = append(lists, "("+words.List(d.names(group...))+")")
	}
	f := newFinding("partition", results.Error, results.Fabric, d.names(sortedSet(affected)...),
		fmt.Sprintf("the hosts%s form %d groups, %s; pairs within a group reach %s, but the %s between groups %s",
			d.where(g.onNVLink, g.local), len(groups), words.List(lists), gate.GBps(g.typical), words.Count(len(links), "pair"),
			strings.Replace(g.describe(links...), "the usual "+gate.GBps(g.typical), "that", 1)),
		"look at the switches and uplinks between these groups")
	f.Part = d.part(results.FabricPart, "", g)
	if g.leaves == nil {
		f.NextStep += "; with --topology, the check can name the switch"
	}
	if len(links) < minLinks {
		f.Code, f.Severity, f.NextStep = results.Unassigned, results.Warning, "measure more pairs between these groups"
	}
	d.addFromPairs(f)
}

// excessLinks returns the bad links between good hosts, if there are more than a healthy fabric has.
func (g *graph) excessLinks() (bad []*link, all int) {
	// A faulty host may still count as good. Its bad links are already reported.
	bad = g.linksWhere(func(l *link) bool { return l.bad && l.joinsGood() && !l.a.faulty && !l.b.faulty })
	all = g.tallyLinks().all
	// In a small cluster that has a faulty host, a single bad link gets only its own finding.
	if len(bad)*badPairsOneIn <= all || len(bad) == 1 && slices.ContainsFunc(g.nodes, func(n *node) bool { return n.faulty }) {
		return nil, all
	}
	return bad, all
}

func (d *diagnosis) evaluateBadLinkRate(g *graph) {
	where := d.where(g.onNVLink, g.local)
	report := func(hosts []string, message string) {
		f := newFinding("many-bad-links", results.Error, results.Fabric, hosts, message,
			"look for a switch or an uplink that their routes share; --all-pairs measures every pair")
		f.Part = d.part(results.FabricPart, "", g)
		d.addFromPairs(f)
	}
	for _, n := range g.nodes {
		if n.excessBad {
			report(d.names(n.id), fmt.Sprintf("%d of the %d pairs of %s%s %s", len(n.badLinks), n.degree(), d.Hosts[n.id].Name, where, g.describe(n.badLinks...)))
		}
	}
	if bad, all := g.excessLinks(); bad != nil {
		report(nil, fmt.Sprintf("%d of %d pairs of good hosts%s %s; a healthy fabric has at most 1 in %d", len(bad), all, where, g.describe(bad...), badPairsOneIn))
	}
}
