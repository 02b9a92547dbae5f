package diagnose

import (
	"fmt"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// The codes of findings which say that a host was not meant to be measured on every rail.
const (
	fewerRanks    = "fewer-ranks"
	unpairedRanks = "unpaired-ranks"
)

func explainsMissingRails(f results.Finding) bool {
	return f.Code == fewerRanks || f.Code == unpairedRanks
}

// evaluateCoverage makes the verdict inconclusive if a host or a rail was not measured.
func (d *diagnosis) evaluateCoverage(rails []*graph) {
	if len(d.References) == 0 {
		if gate.OutcomeOfAll(d.Findings) == gate.Pass {
			d.unjudged(nil, "start two or more ranks, one for each GPU, with mpirun or srun", "no link was measured")
		}
		return
	}
	d.reportUnevenRanks(rails)
	paired, within := map[int]bool{}, map[int]bool{}
	for _, g := range rails {
		for _, n := range g.nodes {
			paired[n.id] = true
		}
	}
	for _, w := range d.Within {
		within[d.index[w.Host]] = true
	}
	blamed := d.hostsOf(func(f results.Finding) bool { return f.Severity == results.Error })
	d.reportMissing("against another host", func(host int) bool { return len(d.Hosts) > 1 && !paired[host] && !blamed[host] })
	d.reportMissing("between its own ranks", func(host int) bool { return len(within) > 0 && len(d.Hosts[host].Ranks) > 1 && !within[host] })
	excused := d.hostsOf(explainsMissingRails)
	for _, graphs := range groupBy(rails, func(g *graph) int { return g.local }) {
		measured := func(host int) bool {
			return slices.ContainsFunc(graphs, func(g *graph) bool { return g.byID[host] != nil })
		}
		nodes := 0
		for _, g := range graphs {
			nodes = max(nodes, len(g.nodes))
		}
		if 2*nodes > len(paired) {
			d.reportMissing(fmt.Sprintf("on local rank %d, as most hosts were", graphs[0].local),
				func(host int) bool { return paired[host] && !measured(host) && !excused[host] })
		}
	}
	network := byMedium(rails)[0]
	onlyOnNVLink := func(host int) bool {
		return paired[host] && !slices.ContainsFunc(network, func(g *graph) bool { return g.byID[host] != nil })
	}
	if names := d.hostsWhere(onlyOnNVLink); names != nil {
		d.addFromPairs(newFinding("untested-nics", results.Warning, results.Coverage, names,
			"these hosts were paired only within their NVLink domain, so their NICs were not tested: "+words.List(names),
			"check them along with as many hosts of another domain, or with NCCL_MNNVL_ENABLE=0"))
	}
}

// evaluateTopology names the hosts whose place is not known, when that of others is.
func (d *diagnosis) evaluateTopology() {
	const code = "not-in-topology"
	what, names := "switch", d.hostsWhere(func(host int) bool { return !d.Hosts[host].HasSwitch() })
	if len(names) == len(d.Hosts) && d.thresholds.Oversubscription > 0 {
		d.addFromPairs(newFinding(code, results.Warning, results.Coverage, nil,
			"--oversubscription has no effect, because the switch of no host is known", "give --topology"))
	}
	if len(names) == len(d.Hosts) {
		what, names = "NVLink domain", d.hostsWhere(func(host int) bool { return d.Hosts[host].Domain == "" })
	}
	if len(names) > 0 && len(names) < len(d.Hosts) {
		d.addFromPairs(newFinding(code, results.Warning, results.Coverage, names,
			fmt.Sprintf("the topology has no %s for %s", what, words.List(names)), "add them to it, under the names that the check shows"))
	}
}

// hostsOf returns the hosts of the findings that match.
func (d *diagnosis) hostsOf(matches func(results.Finding) bool) map[int]bool {
	hosts := map[int]bool{}
	for _, f := range d.Findings {
		if matches(f) {
			for _, name := range f.Hosts {
				hosts[d.index[name]] = true
			}
		}
	}
	return hosts
}

func (d *diagnosis) hostsWhere(matches func(host int) bool) (names []string) {
	for host, h := range d.Hosts {
		if matches(host) {
			names = append(names, h.Name)
		}
	}
	return names
}

func (d *diagnosis) reportMissing(how string, missing func(host int) bool) {
	if names := d.hostsWhere(missing); names != nil {
		d.unjudged(names, "measure them too, or leave them out of the check", fmt.Sprintf("never measured %s: %s", how, words.List(names)))
	}
}

// usualRanks returns the most common number of ranks on a host. A tie goes to the greater.
func (d *diagnosis) usualRanks() (usual int) {
	hosts := map[int]int{}
	for _, h := range d.Hosts {
		hosts[len(h.Ranks)]++
	}
	for ranks := range hosts {
		if slices.Compare([]int{hosts[ranks], ranks}, []int{hosts[usual], usual}) > 0 {
			usual = ranks
		}
	}
	return usual
}

// reportUnevenRanks names the hosts with fewer ranks than most, and the local ranks that no partner had.
func (d *diagnosis) reportUnevenRanks(rails []*graph) {
	const next = "start the same number of ranks on every host"
	usual := d.usualRanks()
	if names := d.hostsWhere(func(host int) bool { return len(d.Hosts[host].Ranks) < usual }); names != nil {
		d.add(newFinding(fewerRanks, results.Info, results.Coverage, names,
			fmt.Sprintf("most hosts ran %d ranks, and these ran fewer: %s", usual, words.List(names)), next))
	}
	if len(rails) == 0 {
		return
	}
	partnerRanks := make([]int, len(d.Hosts))
	for _, g := range rails {
		for i := 0; g.local == rails[0].local && i < len(g.links); i++ {
			a, b := g.links[i].a.id, g.links[i].b.id
			partnerRanks[a] = max(partnerRanks[a], len(d.Hosts[b].Ranks))
			partnerRanks[b] = max(partnerRanks[b], len(d.Hosts[a].Ranks))
		}
	}
	for host, h := range d.Hosts {
		var unpaired []int
		for local := partnerRanks[host]; local > 0 && local < len(h.Ranks); local++ {
			unpaired = append(unpaired, local)
		}
		if unpaired != nil {
			d.add(newFinding(unpairedRanks, results.Warning, results.Coverage, d.names(host),
				fmt.Sprintf("the network was not measured from %s of %s, whose partners have fewer ranks", localRanks(unpaired), h.Name), next))
		}
	}
}
