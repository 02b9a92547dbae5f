package diagnose

import (
	"fmt"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
)

// linkFault is the bad measurements between two good hosts, on any local rank.
type linkFault struct {
	hosts    Match
	onNVLink bool
	locals   []int
	bad      series
	typical  float64
	// repeated means that a link was repeatedly bad, and cleared that all passed a retest.
	repeated, cleared bool
}

// evaluateLinks reports the bad measurements that no host, switch or partition explains.
func (d *diagnosis) evaluateLinks(rails []*graph) {
	var faults []*linkFault
	index := map[Match]*linkFault{}
	wrongReported := gate.HasWrongData(d.Findings)
	listed, unlisted := map[gate.Outcome]int{}, 0
	for _, g := range rails {
		for i := range g.links {
			l := &g.links[i]
			wrong := slices.ContainsFunc(g.all(l), isWrong)
			explained := l.a.faulty || l.b.faulty || !l.joinsGood()
			if g.badRuns(l) == nil || explained && (wrongReported || !wrong) {
				continue
			}
			hosts, outcome := Match{l.a.id, l.b.id}, gate.Pass
			if wrong {
				outcome = gate.WrongData
			} else if l.repeated {
				outcome = gate.Fail
			}
			in := index[hosts]
			if in == nil && listed[outcome] == maxLinkFindings {
				unlisted++
				continue
			}
			if in == nil {
				in = &linkFault{hosts: hosts, onNVLink: g.onNVLink, typical: g.usual(l), cleared: true}
				index[hosts], faults = in, append(faults, in)
				listed[outcome]++
			}
			in.locals, in.bad = append(in.locals, g.local), append(in.bad, g.badRuns(l)...)
			in.repeated, in.cleared = in.repeated || l.repeated, in.cleared && !l.bad
		}
	}
	for _, in := range faults {
		d.addFromPairs(d.describe(in))
	}
	if unlisted > 0 {
		d.addFromPairs(newFinding("unlisted-links", results.Info, results.Fabric, nil,
			fmt.Sprintf("%d more links had a bad measurement, and are not listed", unlisted), "see the pairs with --format csv"))
	}
}

func (d *diagnosis) describe(in *linkFault) results.Finding {
	names := d.names(in.hosts[:]...)
	f := newFinding("fabric-slow", results.Warning, results.Fabric, names, "",
		"if it recurs, look at the switches between them; --all-pairs and --duration look harder")
	what, detail := "failed: "+evidence(in.bad), "both hosts do well with others"
	if slices.ContainsFunc(in.bad, isFailed) {
		f.Code = "fabric-failure"
	} else if measured := bandwidths(in.bad); len(measured) > 0 { // the slowest, as in the table and the heat map
		what = fmt.Sprintf("was slow: %s the usual %s", gate.Below(slices.Min(measured), in.typical), gate.GBps(in.typical))
	}
	switch {
	case slices.ContainsFunc(in.bad, isWrong):
		f.Code, f.Severity = results.WrongData, results.Error
		what, detail = "gave wrong data: "+evidence(in.bad), "neither host is a suspect"
	case in.repeated:
		f.Code, f.Severity, f.NextStep = "bad-link", results.Error, "look at the switches and cables on the route between them"
		detail = "a retest confirmed this, though " + detail
	case in.cleared:
		detail = "it did well when measured again"
	}
	f.Message = fmt.Sprintf("the link between %s and %s%s %s; %s", names[0], names[1], d.where(in.onNVLink, in.locals...), what, detail)
	f.Part.Kind = results.FabricPart
	return f
}
