package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
	"gocomm/internal/words"
)

func (d *diagnosis) evaluatePairs(rails []*graph) {
	media := byMedium(rails)
	for _, rails := range media {
		d.evaluateHosts(rails)
		d.evaluateUndecided(rails)
	}
	for _, g := range rails {
		d.evaluateFabric(g)
	}
	d.evaluateLinks(rails)
	for _, rails := range media {
		d.evaluateRails(rails)
	}
	d.evaluateNVLink(media[0], media[1])
	if len(d.Hosts) == 2 {
		d.addFromPairs(newFinding("two-hosts", results.Info, results.Coverage, d.names(0, 1),
			"with only two hosts, a fault cannot be assigned to either one, and there is no other pair to compare with",
			"check three or more hosts, or set a threshold with --min-busbw or --baseline"))
	}
}

// evaluateHosts reports the hosts that are slow or fail with good partners. All the rails are of one medium.
func (d *diagnosis) evaluateHosts(rails []*graph) {
	faultyOn := map[int][]*graph{}
	for _, g := range rails {
		for _, n := range g.nodes {
			if n.faulty {
				faultyOn[n.id] = append(faultyOn[n.id], g)
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(faultyOn)) {
		d.reportEndpoint(host, faultyOn[host], rails)
	}
}

func (d *diagnosis) reportEndpoint(host int, faultyOn, rails []*graph) {
	var locals, partners []int
	var sent, received series
	var typicals []float64
	bothWays := true
	for _, g := range faultyOn {
		n := g.byID[host]
		locals, typicals = append(locals, g.local), append(typicals, g.usual(n.badLinks...))
		for _, l := range n.badLinks {
			out, in := g.from(n, l), g.from(l.other(n), l)
			partners, bothWays = append(partners, l.other(n).id), bothWays && len(out) > 0 && len(in) > 0
			sent, received = append(sent, g.badOf(l, out)...), append(received, g.badOf(l, in)...)
		}
	}
	partners = sortedSet(partners)
	where := d.where(rails[0].onNVLink, locals...)
	if bothWays && len(received) == 0 {
		where += " when sending"
	} else if bothWays && len(sent) == 0 {
		where += " when receiving"
	}
	where += fmt.Sprintf(" against %s (%s)", words.Count(len(partners), "good partner"), words.List(d.names(partners...)))

	code, reason := "slow-host", ""
	if bad := slices.Concat(sent, received); bad.mostlyBroken() {
		code, reason = failureKind(bad, "failing-host")
		reason += where + ": " + evidence(bad)
		d.failing[host] = true
	} else {
		typical := stats.MedianHigh(typicals)
		reason = fmt.Sprintf("is slow%s: %s the %s between good hosts", where, gate.Below(bad.median(), typical), gate.GBps(typical))
	}
	d.suspect(host, reason, locals)
	f := newFinding(code, results.Error, results.Hardware, d.names(host), d.Hosts[host].Name+" "+reason,
		"exclude it, and look at that NIC, its cable and its switch port")
	f.Part = results.Part{Kind: results.NICPart, LocalRanks: locals}
	if rails[0].onNVLink {
		f.Part.Kind, f.NextStep = results.GPUPart, "exclude it, and look at nvidia-smi nvlink -s, at the fabric state in nvidia-smi -q, and at its IMEX service"
	}
	if 2*len(locals) > count(rails, func(g *graph) bool { return g.byID[host] != nil }) {
		f.Part = results.Part{Kind: results.HostPart}
	}
	d.addFromPairs(f)
}

// evaluateUndecided reports the hosts that have bad links, but too few good partners to locate the fault.
// There is one finding for the slow hosts, and one for those that failed.
func (d *diagnosis) evaluateUndecided(rails []*graph) {
	type symptom struct {
		hosts, locals []int
		bad           series
		typical       float64
		confirmed     bool
	}
	var slow, broken symptom
	for _, g := range rails {
		badOf := map[*node]series{}
		for l := range g.badLinks {
			for _, n := range []*node{l.a, l.b} {
				if n.undecided() {
					badOf[n] = append(badOf[n], g.badRuns(l)...)
				}
			}
		}
		nothingWorks := !slices.ContainsFunc(g.nodes, func(n *node) bool { return n.good })
		for _, n := range g.nodes {
			if !n.undecided() {
				continue
			}
			s, bad := &slow, badOf[n]
			if bad.mostlyBroken() {
				s = &broken
			}
			s.hosts, s.locals, s.typical = append(s.hosts, n.id), append(s.locals, g.local), g.typical
			s.bad = append(s.bad, bad...)
			s.confirmed = s.confirmed || nothingWorks && count(bad, isFailed) >= 2
		}
	}
	for _, s := range []symptom{broken, slow} {
		if len(s.hosts) == 0 {
			continue
		}
		names := d.names(sortedSet(s.hosts)...)
		f := newFinding(results.Unassigned, results.Warning, results.Hardware, names,
			fmt.Sprintf("transfers with %s%s %s; the fault cannot be assigned to a host, because these met too few good partners",
				words.List(names), d.where(rails[0].onNVLink, sortedSet(s.locals)...), describeBad(s.bad, s.typical)),
			"check these hosts again, along with at least two that are known to be good")
		f.Part.Kind = results.FabricPart
		if slices.ContainsFunc(s.bad, isWrong) {
			f.Code, f.Severity = results.WrongData, results.Error
		} else if s.confirmed {
			f.Severity = results.Error
		}
		d.addFromPairs(f)
	}
}
