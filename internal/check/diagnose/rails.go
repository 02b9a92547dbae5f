package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
	"gocomm/internal/topo/fabric"
)

// rails returns a graph of hosts for each local rank that was measured, in order. Those of the network
// come first, and then those of NVLink.
func (d *diagnosis) rails() (rails []*graph) {
	const nvLink = 1 << 20 // added to a local rank
	onNVLink := d.nvLinkTest()
	each := func(visit func(rail int, t transfer)) {
		for i := range d.Pairs {
			p := &d.Pairs[i]
			t := transfer{int32(d.index[*p.A]), int32(d.index[*p.B]), &p.Measurement}
			switch {
			case t.from == t.to:
			case onNVLink(t):
				visit(p.LocalRank+nvLink, t)
			default:
				visit(p.LocalRank, t)
			}
		}
	}
	sizes, transfers := map[int]int{}, map[int][]transfer{}
	each(func(rail int, _ transfer) { sizes[rail]++ })
	for rail, size := range sizes { // growing them would take twice the memory
		transfers[rail] = make([]transfer, 0, size)
	}
	each(func(rail int, t transfer) { transfers[rail] = append(transfers[rail], t) })
	for _, rail := range slices.Sorted(maps.Keys(sizes)) {
		g := newGraph(transfers[rail], d.thresholds, func(host int) fabric.Leaf {
			if rail >= nvLink {
				return fabric.Leaf{Switch: d.Hosts[host].Domain}
			}
			return d.Hosts[host].Rail(rail).Leaf
		})
		g.local, g.onNVLink = rail%nvLink, rail >= nvLink
		d.severalRails = d.severalRails || len(rails) > 0 && g.local != rails[0].local
		rails = append(rails, g)
	}
	return rails
}

func (d *diagnosis) sharesNVLink(a, b int) bool {
	return d.Hosts[a].Domain != "" && d.Hosts[a].Domain == d.Hosts[b].Domain
}

// nvLinkTest returns what tells a transfer on NVLink. For a host whose domain the topology lacks or has wrong, the speed tells.
func (d *diagnosis) nvLinkTest() func(transfer) bool {
	if !slices.ContainsFunc(d.Hosts, func(h results.CheckHost) bool { return h.Domain != "" }) {
		return func(transfer) bool { return false }
	}
	return func(t transfer) bool {
		return d.sharesNVLink(int(t.from), int(t.to)) || t.BusBW != nil && *t.BusBW > FasterThanNICs
	}
}

// FasterThanNICs is a bandwidth in GB/s that one GPU reaches between hosts only on NVLink.
const FasterThanNICs = 210

// gpus returns the graph of a host's local ranks, for each host that had them paired.
func (d *diagnosis) gpus() map[int]*graph {
	transfers := map[int][]transfer{}
	for i := range d.GPUPairs {
		p := &d.GPUPairs[i]
		transfers[d.index[p.Host]] = append(transfers[d.index[p.Host]], transfer{int32(p.A), int32(p.B), &p.Measurement})
	}
	graphs := map[int]*graph{}
	for host, each := range transfers {
		graphs[host] = newGraph(each, d.thresholds, func(int) fabric.Leaf { return fabric.Leaf{} })
	}
	return graphs
}

// byMedium splits the rails into those of the network and those of NVLink.
func byMedium(rails []*graph) [2][]*graph {
	network := count(rails, func(g *graph) bool { return !g.onNVLink })
	return [2][]*graph{rails[:network], rails[network:]}
}

// where returns a phrase such as " on local rank 3". It is empty for the network, if that has one rail.
func (d *diagnosis) where(onNVLink bool, locals ...int) (phrase string) {
	if onNVLink {
		phrase = " over NVLink"
	}
	if d.severalRails {
		phrase += " on " + localRanks(locals)
	}
	return phrase
}

// part returns a part of the fabric, with its rail if there are several.
func (d *diagnosis) part(kind, name string, g *graph) results.Part {
	if !d.severalRails {
		return results.Part{Kind: kind, Name: name}
	}
	return results.Part{Kind: kind, Name: name, LocalRanks: []int{g.local}}
}

// evaluateRails compares each rail with the others, and the typical rail with the thresholds. All are of one medium.
func (d *diagnosis) evaluateRails(rails []*graph) {
	rails = slices.DeleteFunc(slices.Clone(rails), func(g *graph) bool { return g.typical == 0 })
	compared := slices.DeleteFunc(slices.Clone(rails), d.crossesCPU)
	if len(compared) == 0 {
		compared = rails
	}
	typical := d.referenceAmong(compared, func(g *graph) float64 { return g.typical })
	threshold := d.referenceAmong(compared, func(g *graph) float64 { return g.threshold })
	var sound []*graph
	for _, g := range rails {
		sample := g.measurements[slices.IndexFunc(g.measurements, func(m *results.Measurement) bool { return m.BusBW != nil && *m.BusBW == g.typical })]
		if g.typical == typical && d.typicalPair == nil {
			d.typicalPair, d.Typical.Pair = sample, sample.BusBW
			d.evaluateTypical(results.FabricPart, "a transfer between good hosts", results.Reference{Bytes: sample.Bytes, BusBW: typical}, sample.Ideal)
		} else if gate.FarBelowIdeal(g.typical, sample.Ideal) {
			part := results.Part{Kind: results.FabricPart}
			if g.typical < threshold {
				part = d.part(results.RailPart, railName(g), g)
			}
			d.add(about(part, gate.AgainstIdeal(d.thresholds, "a transfer between good hosts"+d.where(g.onNVLink, g.local), g.typical, sample.Ideal)...)...)
		}
		switch {
		case g.typical >= threshold:
			sound = append(sound, g)
		case !d.crossesCPU(g):
			d.reportRail(g, "", g.typical, typical)
		}
	}
	d.evaluateSpine(sound)
}

// crossesCPU reports whether most hosts reach a rail through a CPU. It is then slower than other rails by design.
func (d *diagnosis) crossesCPU(g *graph) bool {
	viaCPU := func(n *node) bool { return d.Hosts[n.id].Rail(g.local).Via == fabric.ViaCPU }
	return !g.onNVLink && 2*count(g.nodes, viaCPU) > len(g.nodes)
}

// referenceAmong returns the value that the sound rails have.
func (d *diagnosis) referenceAmong(rails []*graph, of func(*graph) float64) float64 {
	values := make([]float64, len(rails))
	for i, g := range rails {
		values[i] = of(g)
	}
	return referenceOf(values, 0, false, d.thresholds.Tolerance).typical
}

func railName(g *graph) string { return fmt.Sprint("rail ", g.local) }

func (d *diagnosis) reportRail(g *graph, paths string, busBW, others float64) {
	f := newFinding("slow-rail", results.Error, results.Fabric, nil,
		fmt.Sprintf("all hosts are slow%s%s: %s the %s of the other local ranks", paths, d.where(g.onNVLink, g.local), gate.Below(busBW, others), gate.GBps(others)),
		"look at the switches of that rail, and at which NIC is nearest to each GPU in gocomm topo")
	f.Part = d.part(results.RailPart, railName(g), g)
	if len(d.Hosts) == 2 {
		f.Code, f.Severity, f.Hosts, f.NextStep = results.Unassigned, results.Warning, d.names(0, 1), "check each of the two with other hosts"
		f.Message += "; with only two hosts the fault cannot be assigned"
	}
	d.addFromPairs(f)
}

// evaluateSpine compares the paths between leaves with those of the other rails, and then with those within a leaf.
func (d *diagnosis) evaluateSpine(rails []*graph) {
	rails = slices.DeleteFunc(rails, func(g *graph) bool { return g.acrossLeaves.sound == 0 })
	usual := d.referenceAmong(rails, func(g *graph) float64 { return g.acrossLeaves.sound })
	var within, across []float64
	slow := false
	for _, g := range rails {
		if g.acrossLeaves.sound < min(g.threshold, gate.Least(usual, d.thresholds.Tolerance)) {
			d.reportRail(g, " between leaves", g.acrossLeaves.median, usual)
			continue
		}
		within, across = append(within, g.typical), append(across, g.acrossLeaves.median)
		slow = slow || g.acrossLeaves.sound < g.threshold/max(d.thresholds.Oversubscription, 1)
	}
	if !slow {
		return
	}
	inLeaf, between := stats.MedianHigh(within), slices.Min(across)
	f := newFinding(results.Unassigned, results.Warning, results.Fabric, nil,
		fmt.Sprintf("all leaves are slow across the spine: %s the %s within a leaf. An oversubscription of %.1f would explain that",
			gate.Below(between, inLeaf), gate.GBps(inLeaf), inLeaf/between),
		fmt.Sprintf("if the fabric was built that way, give --oversubscription %.1f; otherwise look at the spine switches and the uplinks", inLeaf/between))
	f.Part.Kind = results.FabricPart
	if d.thresholds.Oversubscription > 0 {
		f.Code, f.Severity, f.NextStep = "slow-spine", results.Error, "look at the spine switches and the uplinks, and at other traffic on them"
		f.Message += fmt.Sprintf(", but --oversubscription is %g", d.thresholds.Oversubscription)
	}
	d.addFromPairs(f)
}

// evaluateNVLink reports domains whose hosts talk no faster than they do through their NICs.
func (d *diagnosis) evaluateNVLink(network, nvLink []*graph) {
	const minGain = 1.5
	typical := func(g *graph) float64 { return g.typical }
	outside, inside := d.referenceAmong(network, typical), d.referenceAmong(nvLink, typical)
	if inside > 0 && inside < minGain*outside {
		d.addFromPairs(about(results.Part{Kind: results.FabricPart}, newFinding("nvlink-unused", results.Error, results.Fabric, nil,
			fmt.Sprintf("hosts that share an NVLink domain reach only %s with each other, and the network gives %s; they do not seem to use NVLink",
				gate.GBps(inside), gate.GBps(outside)),
			"look at the IMEX service and its channels, the fabric manager and NCCL_MNNVL_ENABLE, and verify the domains in the topology"))...)
	}
}
