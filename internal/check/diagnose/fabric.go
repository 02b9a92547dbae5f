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

// judgeFabric reports the faults of each rail that lie with no one host, and no one link.
func (d *diagnosis) judgeFabric(rails []*graph) {
	for _, g := range rails {
		where := onRails(rails, g.local)
		d.judgePartition(g, where)
		d.judgeStrays(g, where)
		if g.outlier > 0 {
			m := g.measurementOf(g.outlier)
			l := &g.links[slices.IndexFunc(g.links, func(l link) bool { return slices.Contains(g.all(&l), m) })]
			names := d.names(l.a.id, l.b.id)
			d.addFromPairs(newFinding(results.Unassigned, results.Warning, results.Fabric, names,
				fmt.Sprintf("one transfer between %s and %s%s reached %s, and the others only %s; if it is right, the others are all slow",
					names[0], names[1], where, gate.GBps(g.outlier), gate.GBps(g.typical)),
				"measure that pair again"))
		}
	}
}

func (g *graph) measurementOf(busBW float64) *results.Measurement {
	return g.measurements[slices.IndexFunc(g.measurements, func(m *results.Measurement) bool { return m.BusBW != nil && *m.BusBW == busBW })]
}

// judgePartition reports groups of hosts that work among themselves and not with each other. It blames
// no host, since each has shown full speed.
func (d *diagnosis) judgePartition(g *graph, where string) {
	const minLinks = 3 // fewer may be strays in a sparse graph, such as a ring
	var bad series
	links, members := 0, map[*node][]int{}
	for l := range g.badLinks {
		if l.crossesPartition() {
			links, bad = links+1, g.appendBad(bad, g.all(l))
			members[l.a.group()], members[l.b.group()] = nil, nil
		}
	}
	if links == 0 {
		return
	}
	var groups []*node
	for _, n := range g.nodes {
		if hosts, apart := members[n.group()]; apart {
			if hosts == nil {
				groups = append(groups, n.group())
			}
			members[n.group()] = append(hosts, n.id)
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
			strings.Replace(outcomeOf(bad, g.typical), "the usual "+gate.GBps(g.typical), "that", 1)),
		"look at the switches and uplinks between these groups")
	if links < minLinks {
		f.Code, f.Severity, f.NextStep = results.Unassigned, results.Warning, "measure more pairs between these groups"
	}
	d.addFromPairs(f)
}

func (d *diagnosis) judgeStrays(g *graph, where string) {
	const next = "look for a switch or an uplink that their routes share; --all-pairs measures every pair"
	for _, n := range g.nodes {
		if n.singledOut {
			var bad series
			for _, l := range n.against {
				bad = g.appendBad(bad, g.all(l))
			}
			d.addFromPairs(newFinding("many-bad-links", results.Error, results.Fabric, d.names(n.id),
				fmt.Sprintf("%d of the %d pairs of %s%s %s", len(n.against), n.met(), d.Hosts[n.id].Name, where, outcomeOf(bad, g.typical)), next))
		}
	}
	// A named host may be good with some partners. Its bad links have been reported.
	var bad series
	links := 0
	for l := range g.badLinks {
		if l.joinsGood() && !l.a.named && !l.b.named {
			links, bad = links+1, g.appendBad(bad, g.all(l))
		}
	}
	// Beside a named host, a single bad link in a small cluster needs no finding but its own.
	if _, all := g.strays(); links*strayOneIn > all && (links > 1 || !g.anyNamed()) {
		d.addFromPairs(newFinding("many-bad-links", results.Error, results.Fabric, nil,
			fmt.Sprintf("%d of %d pairs of good hosts%s %s; a healthy fabric has at most 1 in %d", links, all, where, outcomeOf(bad, g.typical), strayOneIn), next))
	}
}

// judgeRails holds each local rank's bandwidth to the others', and the typical one to the thresholds.
func (d *diagnosis) judgeRails(rails []*graph) {
	measured := slices.DeleteFunc(slices.Clone(rails), func(g *graph) bool { return g.typical == 0 })
	if len(measured) == 0 {
		return
	}
	var typicals, leasts []float64
	for _, g := range measured {
		typicals, leasts = append(typicals, g.typical), append(leasts, g.least)
	}
	typical := referenceOf(typicals, 0, false, d.thresholds.Tolerance).typical
	least := referenceOf(leasts, 0, false, d.thresholds.Tolerance).typical
	var slow []int
	var slowTypicals []float64
	for _, g := range measured {
		sample := g.measurementOf(g.typical)
		if g.typical == typical && d.pair == nil {
			d.pair, d.Typical.Pair = sample, sample.BusBW
			d.judgeTypical("a transfer between good hosts", results.Reference{Bytes: sample.Bytes, BusBW: typical}, sample.Ideal)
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
		fmt.Sprintf("all hosts are slow on %s: %s the %s of the other local ranks", localRanks(slow), gate.Below(median(slowTypicals), typical), gate.GBps(typical)),
		"look at the switch that those NICs share, and at which NIC is nearest to each GPU in gocomm topo")
	if len(d.Hosts) == 2 {
		f.Code, f.Severity, f.Hosts, f.NextStep = results.Unassigned, results.Warning, d.names(0, 1), "check each of the two with other hosts"
		f.Message += "; with only two hosts the fault cannot be assigned"
	}
	d.addFromPairs(f)
}
