package diagnose

import (
	"fmt"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/topo/fabric"
	"gocomm/internal/words"
)

// evaluateAtOnce reports the hosts that are slow only when all their GPUs send together. One GPU can use any
// port of its PCIe switch, so a dead port does not show while the GPUs take turns.
func (d *diagnosis) evaluateAtOnce() {
	var transfers []transfer
	for i := range d.AtOnce {
		if p := &d.AtOnce[i]; !p.IsDiagonal() {
			transfers = append(transfers, transfer{int32(d.index[*p.A]), int32(d.index[*p.B]), &p.Measurement})
		}
	}
	if len(transfers) == 0 {
		return
	}
	g := newGraph(transfers, d.thresholds, func(host int) fabric.Leaf { return d.Hosts[host].Rail(0).Leaf })
	for _, n := range g.nodes {
		if n.faulty && d.suspects[n.id] == nil {
			d.reportAtOnce(g, n)
		}
	}
	var others series
	for _, t := range transfers {
		if d.suspects[int(t.from)] == nil && d.suspects[int(t.to)] == nil {
			others = append(others, t.Measurement)
		}
	}
	d.reportTransient("sending from all GPUs at once", others, nil)
}

func (d *diagnosis) reportAtOnce(g *graph, n *node) {
	var partners []int
	for _, l := range n.badLinks {
		partners = append(partners, l.other(n).id)
	}
	where := fmt.Sprintf("when all its GPUs use the network at once, against %s (%s)",
		words.Count(len(partners), "good partner"), words.List(d.names(sortedSet(partners)...)))
	bad, usual := g.badRuns(n.badLinks...), g.usual(n.badLinks...)
	code, reason := "failing-host", fmt.Sprintf("fails %s: %s", where, evidence(bad))
	if !bad.mostlyBroken() {
		code, reason = "slow-host", fmt.Sprintf("is slow %s: its slowest GPU reaches %s the %s between good hosts",
			where, gate.Below(bad.median(), usual), gate.GBps(usual))
	}
	d.suspect(n.id, reason, nil)
	f := newFinding(code, results.Error, results.Hardware, d.names(n.id), d.Hosts[n.id].Name+" "+reason,
		"exclude it, and look for a port that is down or slow among those that its GPUs share, and at its PCIe switches")
	f.Part.Kind = results.HostPart
	d.add(f)
}
