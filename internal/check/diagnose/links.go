package diagnose

import (
	"fmt"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
)

// incident is what went wrong between two hosts that are not to blame, on any local rank.
type incident struct {
	hosts   Match
	locals  []int
	bad     series
	typical float64
	// repeated is true if it is of any of its links, and cleared if none is still bad.
	repeated, cleared bool
}

// judgeLinks reports the bad measurements that no host or partition accounts for.
func (d *diagnosis) judgeLinks(rails []*graph) {
	var incidents []*incident
	index := map[Match]*incident{}
	wrongReported := gate.HasWrongData(d.Findings)
	listed, unlisted := map[gate.Outcome]int{}, 0
	for _, g := range rails {
		for i := range g.links {
			l := &g.links[i]
			wrong := slices.ContainsFunc(g.all(l), isWrong)
			accounted := l.a.named || l.b.named || !l.joinsGood()
			if !slices.ContainsFunc(g.all(l), g.isBad) || accounted && (wrongReported || !wrong) {
				continue
			}
			hosts, outcome := Match{l.a.id, l.b.id}, gate.Pass
			if wrong {
				outcome = gate.WrongData
			} else if l.repeated {
				outcome = gate.Fail
			}
			in := index[hosts]
			if in == nil && listed[outcome] == maxAlike {
				unlisted++
				continue
			}
			if in == nil {
				in = &incident{hosts: hosts, typical: g.typical, cleared: true}
				index[hosts], incidents = in, append(incidents, in)
				listed[outcome]++
			}
			in.locals, in.bad = append(in.locals, g.local), g.appendBad(in.bad, g.all(l))
			in.repeated, in.cleared = in.repeated || l.repeated, in.cleared && !l.bad
		}
	}
	for _, in := range incidents {
		d.addFromPairs(d.describe(in, rails))
	}
	if unlisted > 0 {
		d.addFromPairs(newFinding("unlisted-links", results.Info, results.Fabric, nil,
			fmt.Sprintf("%d more links had a bad measurement, and are not listed", unlisted), "see the pairs with --format csv"))
	}
}

func (d *diagnosis) describe(in *incident, rails []*graph) results.Finding {
	names := d.names(in.hosts[:]...)
	f := newFinding("fabric-slow", results.Warning, results.Fabric, names, "",
		"if it recurs, look at the switches between them; --all-pairs and --duration look harder")
	what, sequel := "failed: "+evidence(in.bad), "both hosts do well with others"
	if slices.ContainsFunc(in.bad, isFailed) {
		f.Code = "fabric-failure"
	} else {
		what = fmt.Sprintf("was slow: %s the usual %s", gate.Below(median(bandwidths(in.bad)), in.typical), gate.GBps(in.typical))
	}
	switch {
	case slices.ContainsFunc(in.bad, isWrong):
		f.Code, f.Severity = results.WrongData, results.Error
		what, sequel = "gave wrong data: "+evidence(in.bad), "neither host is singled out"
	case in.repeated:
		f.Code, f.Severity, f.NextStep = "bad-link", results.Error, "look at the switches and cables on the route between them"
		sequel = "it did so again, though " + sequel
	case in.cleared:
		sequel = "it did well when measured again"
	}
	f.Message = fmt.Sprintf("the link between %s and %s%s %s; %s", names[0], names[1], onRails(rails, in.locals...), what, sequel)
	return f
}
