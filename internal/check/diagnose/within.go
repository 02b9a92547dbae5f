package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// maxTries is how often a host by itself, or the whole job, is measured while it does badly.
const maxTries = 4

// failing reports whether repeated measurements of one group show that it is broken.
func (s series) failing() bool {
	broken := count(s, isBroken)
	return broken >= 2 && 2*broken > len(s)
}

// again reports whether another try could change the outcome.
func (s series) again(slow bool) bool {
	return len(s) == 0 || len(s) < maxTries && !s.failing() && (slow || 2*count(s, isBroken) >= len(s))
}

// hostResult is how a host did by itself. Noise only slows, so its best measurement counts.
type hostResult struct {
	series
	best *results.Measurement
	// peers is what the hosts that have as many ranks reach.
	peers          reference
	slow, farBelow bool
}

func (h hostResult) troubled() bool {
	return h.failing() || len(h.series) > 1 && (h.slow || h.farBelow)
}

func (d *diagnosis) hostResults() []hostResult {
	all := make([]hostResult, len(d.Hosts))
	for i := range d.Within {
		h := &all[d.index[d.Within[i].Host]]
		h.series = append(h.series, &d.Within[i].Measurement)
	}
	for i := range d.Pairs { // the bandwidths on a matrix's diagonal are often made up, but its faults are not
		if p := &d.Pairs[i]; p.IsDiagonal() && (p.Broken() || len(d.Hosts) == 1) {
			h := &all[d.index[*p.A]]
			h.series = append(h.series, &p.Measurement)
		}
	}
	peers := d.peersByRanks(all)
	for host := range all {
		h := &all[host]
		h.best, h.peers = h.fastest(), peers[len(d.Hosts[host].Ranks)]
		if h.best != nil {
			h.slow, h.farBelow = *h.best.BusBW < h.peers.least, gate.FarBelowIdeal(*h.best.BusBW, h.best.Ideal)
		}
	}
	return all
}

// peersByRanks goes by each host's first bandwidth, since only slow hosts get more tries. A host that
// lacks a few of the usual ranks, as after losing a GPU, must still reach its share of the usual bandwidth.
func (d *diagnosis) peersByRanks(all []hostResult) map[int]reference {
	const manyHosts = 4
	firsts := map[int][]float64{}
	for host, h := range all {
		if each, ranks := bandwidths(h.series), len(d.Hosts[host].Ranks); len(each) > 0 {
			firsts[ranks] = append(firsts[ranks], each[0])
		}
	}
	peers := map[int]reference{}
	for ranks, each := range firsts {
		peers[ranks] = referenceOf(each, 0, len(each) >= manyHosts, d.thresholds.Tolerance)
	}
	usual := d.usualRanks()
	for ranks, own := range peers {
		scale := share(ranks, usual)
		if least := scale * peers[usual].least; scale > 0.5 && scale < 1 && least > own.least {
			peers[ranks] = reference{typical: scale * peers[usual].typical, least: least}
		}
	}
	return peers
}

// NextWithin returns the hosts to measure by themselves, or none once there is no need.
func NextWithin(m results.Measurements, t results.Thresholds) (hosts []int) {
	d := newDiagnosis(m, t)
	for host, h := range d.hostResults() {
		if h.again(h.slow || h.farBelow || h.behindOutlier() || h.best != nil && d.belowBaseline(d.hostReference(host, h.best))) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// behindOutlier reports whether one peer alone was far faster, and this host has not come near it.
func (h hostResult) behindOutlier() bool {
	return h.best != nil && *h.best.BusBW < h.peers.outlier*h.peers.least/h.peers.typical
}

func (d *diagnosis) hostReference(host int, m *results.Measurement) results.Reference {
	return results.Reference{Extent: results.Extent{Ranks: len(d.Hosts[host].Ranks), Nodes: 1}, Bytes: m.Bytes, BusBW: *m.BusBW}
}

func (d *diagnosis) judgeWithin() {
	hosts, gpus := d.hostResults(), d.gpus()
	everywhere := len(d.Hosts) > 1 && count(hosts, hostResult.troubled) == len(d.Hosts)
	var measured []int
	for host, h := range hosts {
		name := d.Hosts[host].Name
		switch {
		case h.troubled():
			d.blameHost(host, h, gpus[host], everywhere)
		case h.slow || h.farBelow:
			d.add(newFinding(results.Unassigned, results.Warning, results.Hardware, d.names(host),
				fmt.Sprintf("%s reached only %s by itself, and was not measured again", name, gate.GBps(*h.best.BusBW)), "check it again"))
		case h.best != nil:
			measured = append(measured, host)
		}
		if !h.failing() {
			d.noteTransient(name+" by itself", h.series, d.names(host))
		}
		if slices.ContainsFunc(h.series, isWrong) && !everywhere {
			d.suspect(host, "gives wrong data by itself: "+evidence(h.series), nil)
		} else if g := gpus[host]; g != nil && slices.ContainsFunc(g.measurements, isWrong) {
			d.noteTransient("a transfer within "+name, g.measurements, d.names(host))
		}
	}
	d.noteFastHost(hosts)
	if len(measured) == 0 {
		return
	}
	slices.SortStableFunc(measured, func(a, b int) int { return cmp.Compare(*hosts[a].best.BusBW, *hosts[b].best.BusBW) })
	host := measured[len(measured)/2]
	typical := hosts[host].best
	d.Typical.Host = typical.BusBW
	if len(d.Hosts) > 1 || len(d.Job) == 0 { // or it is the whole job
		d.judgeTypical("an allreduce within a typical host", d.hostReference(host, typical), typical.Ideal)
	}
}

// noteFastHost reports one host that is far faster than all its peers, which may then all be slow.
func (d *diagnosis) noteFastHost(hosts []hostResult) {
	for host, h := range hosts {
		isOutlier := h.best != nil && bandwidths(h.series)[0] == h.peers.outlier
		if isOutlier && slices.ContainsFunc(hosts, func(other hostResult) bool { return other.peers == h.peers && other.behindOutlier() }) {
			d.add(newFinding(results.Unassigned, results.Warning, results.Hardware, d.names(host),
				fmt.Sprintf("%s reaches %s by itself, and the other hosts only %s; unless its hardware differs, they are all slow",
					d.Hosts[host].Name, gate.GBps(h.peers.outlier), gate.GBps(h.peers.typical)),
				"compare its hardware and settings with theirs in gocomm topo"))
		}
	}
}

// blameHost makes a suspect of a host, unless all hosts are alike and none of its GPUs stands out.
func (d *diagnosis) blameHost(host int, h hostResult, gpus *graph, everywhere bool) {
	f := newFinding("", results.Error, results.Hardware, d.names(host), "", "exclude it; on a GPU host, look at dmesg for Xid errors, and at nvidia-smi -q")
	tries := words.Count(len(h.series), "run")
	var reason string
	switch {
	case h.failing():
		f.Code, reason = breakage(h.series, "failing-host")
		reason = fmt.Sprintf("%s by itself, in %d of %s: %s", reason, count(h.series, isBroken), tries, evidence(h.series))
	case h.slow:
		f.Code = "slow-host"
		reason = fmt.Sprintf("is slow by itself: %s its peers' %s, at best in %s", gate.Below(*h.best.BusBW, h.peers.typical), gate.GBps(h.peers.typical), tries)
	default:
		f.Code = "far-below-ideal"
		reason = fmt.Sprintf("is slow by itself: %s, at best in %s", gate.OfIdeal(*h.best.BusBW, h.best.Ideal), tries)
	}
	culprits := d.culprits(host, h, gpus)
	if len(culprits) > 0 {
		reason += "; GPU by GPU, the fault lies with " + localRanks(culprits)
	}
	f.Message = d.Hosts[host].Name + " " + reason
	if everywhere && len(culprits) == 0 {
		f.Category, f.NextStep = results.Configuration, "every host does badly, so look at what they share: the settings, the driver and the libraries"
	} else {
		d.suspect(host, reason, culprits)
	}
	d.add(f)
}

// culprits returns the local ranks that their pairs single out, or else those that saw every failure.
func (d *diagnosis) culprits(host int, h hostResult, gpus *graph) (locals []int) {
	if gpus != nil {
		for _, n := range gpus.nodes {
			if n.named {
				locals = append(locals, n.id)
			}
		}
	}
	if len(locals) > 0 || !h.failing() {
		return locals
	}
	ranks := d.Hosts[host].Ranks
	for local, rank := range ranks {
		if !slices.ContainsFunc(h.series, func(m *results.Measurement) bool { return m.Broken() && !slices.Contains(m.SeenBy, rank) }) {
			locals = append(locals, local)
		}
	}
	if len(locals) == len(ranks) {
		return nil
	}
	return locals
}
