package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

func (d *diagnosis) judgePairs(rails []*graph) {
	d.judgeHosts(rails)
	d.judgeUndecided(rails)
	d.judgeFabric(rails)
	d.judgeLinks(rails)
	if len(d.Hosts) == 2 {
		d.addFromPairs(newFinding("two-hosts", results.Info, results.Coverage, d.names(0, 1),
			"with only two hosts, a fault between them cannot be assigned to either, and the pair has no peers to be slower than",
			"check three or more hosts, or set a threshold with --min-busbw or --baseline"))
	}
}

// onRails words the local ranks that a finding concerns, where there are several.
func onRails(rails []*graph, locals ...int) string {
	if len(rails) == 1 {
		return ""
	}
	return " on " + localRanks(locals)
}

// judgeHosts reports the hosts that do badly against good partners.
func (d *diagnosis) judgeHosts(rails []*graph) {
	namedOn := map[int][]*graph{}
	for _, g := range rails {
		for _, n := range g.nodes {
			if n.named {
				namedOn[n.id] = append(namedOn[n.id], g)
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(namedOn)) {
		d.blameNIC(host, namedOn[host], rails)
	}
}

func (d *diagnosis) blameNIC(host int, namedOn, rails []*graph) {
	var locals, partners []int
	var sent, received series
	var typicals []float64
	bothWays := true
	for _, g := range namedOn {
		n := g.byID[host]
		locals, typicals = append(locals, g.local), append(typicals, g.typical)
		for _, l := range n.against {
			out, in := g.from(n, l), g.from(l.other(n), l)
			partners, bothWays = append(partners, l.other(n).id), bothWays && len(out) > 0 && len(in) > 0
			sent, received = g.appendBad(sent, out), g.appendBad(received, in)
		}
	}
	slices.Sort(partners)
	partners = slices.Compact(partners)
	where := onRails(rails, locals...)
	if bothWays && len(received) == 0 {
		where += " when sending"
	} else if bothWays && len(sent) == 0 {
		where += " when receiving"
	}
	where += fmt.Sprintf(" against %s (%s)", words.Count(len(partners), "good partner"), words.List(d.names(partners...)))

	code, reason := "slow-host", ""
	if bad := slices.Concat(sent, received); slices.ContainsFunc(bad, isWrong) || 2*count(bad, isFailed) >= len(bad) {
		code, reason = breakage(bad, "failing-host")
		reason += where + ": " + evidence(bad)
		d.failing[host] = true
	} else {
		typical := median(typicals)
		reason = fmt.Sprintf("is slow%s: %s the %s between good hosts", where, gate.Below(median(bandwidths(bad)), typical), gate.GBps(typical))
	}
	d.suspect(host, reason, locals)
	d.addFromPairs(newFinding(code, results.Error, results.Hardware, d.names(host), d.Hosts[host].Name+" "+reason,
		"exclude it, and look at that NIC, its cable and its switch port"))
}

// judgeUndecided reports the hosts that did badly with too few good partners to tell why. There is one
// finding for those that were slow, and one for those that failed.
func (d *diagnosis) judgeUndecided(rails []*graph) {
	type symptom struct {
		hosts, locals map[int]bool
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
					badOf[n] = g.appendBad(badOf[n], g.all(l))
				}
			}
		}
		nothingWorks := !slices.ContainsFunc(g.nodes, func(n *node) bool { return n.good })
		for _, n := range g.nodes {
			if !n.undecided() {
				continue
			}
			s, bad := &slow, badOf[n]
			if slices.ContainsFunc(bad, isWrong) || 2*count(bad, isFailed) >= len(bad) {
				s = &broken
			}
			if s.hosts == nil {
				s.hosts, s.locals = map[int]bool{}, map[int]bool{}
			}
			s.hosts[n.id], s.locals[g.local], s.typical = true, true, g.typical
			s.bad = append(s.bad, bad...)
			s.confirmed = s.confirmed || nothingWorks && count(bad, isFailed) >= 2
		}
	}
	for _, s := range []symptom{broken, slow} {
		if len(s.hosts) == 0 {
			continue
		}
		names := d.names(slices.Sorted(maps.Keys(s.hosts))...)
		f := newFinding(results.Unassigned, results.Warning, results.Hardware, names,
			fmt.Sprintf("transfers with %s%s %s; with too few good partners, the fault cannot be assigned",
				words.List(names), onRails(rails, slices.Sorted(maps.Keys(s.locals))...), outcomeOf(s.bad, s.typical)),
			"check these hosts again, along with at least two that are known to be good")
		if slices.ContainsFunc(s.bad, isWrong) {
			f.Code, f.Severity = results.WrongData, results.Error
		} else if s.confirmed {
			f.Severity = results.Error
		}
		d.addFromPairs(f)
	}
}
