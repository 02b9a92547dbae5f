package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
	"gocomm/internal/words"
)

// evaluateFabric reports the faults of each rail that no single host or link explains.
func (d *diagnosis) evaluateFabric(rails []*graph) {
	for _, g := range rails {
		where := onRails(rails, g.local)
		d.evaluatePartition(g, where)
		d.evaluateBadLinkRate(g, where)
		if g.outlier > 0 {
			isOutlier := func(l link) bool { return slices.Contains(bandwidths(g.all(&l)), g.outlier) }
			l := g.links[slices.IndexFunc(g.links, isOutlier)]
			names := d.names(l.a.id, l.b.id)
			d.addFromPairs(newFinding(results.Unassigned, results.Warning, results.Fabric, names,
				fmt.Sprintf("one transfer between %s and %s%s reached %s, and the others only %s; if it is right, the others are all slow",
					names[0], names[1], where, gate.GBps(g.outlier), gate.GBps(g.typical)),
				"measure that pair again"))
		}
	}
}

// evaluatePartition reports groups of hosts that are fast inside, and slow or cut off from each other.
// No host is a suspect, since each has shown full speed.
func (d *diagnosis) evaluatePartition(g *graph, where string) {
	const minLinks = 3 // fewer may be noise in a sparse graph, such as a ring
	var bad series
	links, members := 0, map[*node][]int{}
	for l := range g.badLinks {
		if l.crossesPartition() {
			links, bad = links+1, g.appendBad(bad, g.all(l))
			members[l.a.component()], members[l.b.component()] = nil, nil
		}
	}
	if links == 0 {
		return
	}
	var groups []*node
	for _, n := range g.nodes {
		if hosts, apart := members[n.component()]; apart {
			if hosts == nil {
				groups = append(groups, n.component())
			}
			members[n.component()] = append(hosts, n.id)
		}
	}
	slices.SortStableFunc(groups, func(a, b *node) int { return cmp.Compare(a.size, b.size) })
	var lists []string
	var affected []int
	for i, group := range groups {
		lists = append(lists, "("+words.List(d.names(members[group]...))+")")
		if i < len(groups)-1 || group.size == groups[i-1].size { // the largest group is the rest of the cluster
			affected = append(affected, members[group]...)
		}
	}
	slices.Sort(affected)
	f := newFinding("partition", results.Error, results.Fabric, d.names(affected...),
		fmt.Sprintf("the hosts%s form %d groups, %s; pairs within a group reach %s, but the %s between groups %s",
			where, len(groups), words.List(lists), gate.GBps(g.typical), words.Count(links, "pair"),
			strings.Replace(describeBad(bad, g.typical), "the usual "+gate.GBps(g.typical), "that", 1)),
		"look at the switches and uplinks between these groups")
	if links < minLinks {
		f.Code, f.Severity, f.NextStep = results.Unassigned, results.Warning, "measure more pairs between these groups"
	}
	d.addFromPairs(f)
}

func (d *diagnosis) evaluateBadLinkRate(g *graph, where string) {
	const next = "look for a switch or an uplink that their routes share; --all-pairs measures every pair"
	for _, n := range g.nodes {
		if n.excessBad {
			var bad series
			for _, l := range n.badLinks {
				bad = g.appendBad(bad, g.all(l))
			}
			d.addFromPairs(newFinding("many-bad-links", results.Error, results.Fabric, d.names(n.id),
				fmt.Sprintf("%d of the %d pairs of %s%s %s", len(n.badLinks), n.degree(), d.Hosts[n.id].Name, where, describeBad(bad, g.typical)), next))
		}
	}
	// A faulty host may still count as good. Its bad links are already reported.
	var bad series
	links := 0
	for l := range g.badLinks {
		if l.joinsGood() && !l.a.faulty && !l.b.faulty {
			links, bad = links+1, g.appendBad(bad, g.all(l))
		}
	}
	// In a small cluster that has a faulty host, a single bad link gets only its own finding.
	if _, all := g.countLinks(); links*badPairsOneIn > all && (links > 1 || !slices.ContainsFunc(g.nodes, func(n *node) bool { return n.faulty })) {
		d.addFromPairs(newFinding("many-bad-links", results.Error, results.Fabric, nil,
			fmt.Sprintf("%d of %d pairs of good hosts%s %s; a healthy fabric has at most 1 in %d", links, all, where, describeBad(bad, g.typical), badPairsOneIn), next))
	}
}

// evaluateRails compares each rail with the others, and the typical rail with the thresholds.
func (d *diagnosis) evaluateRails(rails []*graph) {
	measured := slices.DeleteFunc(slices.Clone(rails), func(g *graph) bool { return g.typical == 0 })
	if len(measured) == 0 {
		return
	}
	var typicals, leasts []float64
	for _, g := range measured {
		typicals, leasts = append(typicals, g.typical), append(leasts, g.threshold)
	}
	typical := referenceOf(typicals, 0, false, d.thresholds.Tolerance).typical
	least := referenceOf(leasts, 0, false, d.thresholds.Tolerance).typical
	var slow []int
	var slowTypicals []float64
	for _, g := range measured {
		sample := g.measurements[slices.IndexFunc(g.measurements, func(m *results.Measurement) bool { return m.BusBW != nil && *m.BusBW == g.typical })]
		if g.typical == typical && d.typicalPair == nil {
			d.typicalPair, d.Typical.Pair = sample, sample.BusBW
			d.evaluateTypical("a transfer between good hosts", results.Reference{Bytes: sample.Bytes, BusBW: typical}, sample.Ideal)
		} else if gate.FarBelowIdeal(g.typical, sample.Ideal) {
			d.add(gate.AgainstIdeal(d.thresholds, "a transfer between good hosts"+onRails(rails, g.local), g.typical, sample.Ideal)...)
		}
		if g.typical < least {
			slow, slowTypicals = append(slow, g.local), append(slowTypicals, g.typical)
		}
	}
	if len(slow) == 0 {
		return
	}
	f := newFinding("slow-rail", results.Error, results.Fabric, nil,
		fmt.Sprintf("all hosts are slow on %s: %s the %s of the other local ranks", localRanks(slow), gate.Below(stats.MedianHigh(slowTypicals), typical), gate.GBps(typical)),
		"look at the switch that those NICs share, and at which NIC is nearest to each GPU in gocomm topo")
	if len(d.Hosts) == 2 {
		f.Code, f.Severity, f.Hosts, f.NextStep = results.Unassigned, results.Warning, d.names(0, 1), "check each of the two with other hosts"
		f.Message += "; with only two hosts the fault cannot be assigned"
	}
	d.addFromPairs(f)
}
