package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// maxTries is how often a single-host or whole-job allreduce is run, while it is slow or fails.
const maxTries = 4

// failing reports whether repeated measurements of one group show that it is broken.
func (s series) failing() bool {
	broken := count(s, isBroken)
	return broken >= 2 && 2*broken > len(s)
}

// needsRetry reports whether another try could change the outcome.
func (s series) needsRetry(slow bool) bool {
	return len(s) == 0 || len(s) < maxTries && !s.failing() && (slow || 2*count(s, isBroken) >= len(s))
}

// hostResult is a host's single-host allreduces. Noise only lowers a bandwidth, so the best one counts.
type hostResult struct {
	series
	best *results.Measurement
	// peers is the reference of the hosts with the same number of ranks.
	peers          reference
	slow, farBelow bool
}

func (h hostResult) faulty() bool {
	return h.failing() || len(h.series) > 1 && (h.slow || h.farBelow)
}

func (d *diagnosis) hostResults() []hostResult {
	all := make([]hostResult, len(d.Hosts))
	for i := range d.Within {
		h := &all[d.index[d.Within[i].Host]]
		h.series = append(h.series, &d.Within[i].Measurement)
	}
	for i := range d.Pairs { // a matrix's diagonal often holds placeholder bandwidths, but its errors are real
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
			h.slow, h.farBelow = *h.best.BusBW < h.peers.threshold, gate.FarBelowIdeal(*h.best.BusBW, h.best.Ideal)
		}
	}
	return all
}

// peersByRanks uses each host's first bandwidth, since only slow hosts get more tries. A host that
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
		scale := ratio(ranks, usual)
		if least := scale * peers[usual].threshold; scale > 0.5 && scale < 1 && least > own.threshold {
			peers[ranks] = reference{typical: scale * peers[usual].typical, threshold: least}
		}
	}
	return peers
}

// NextWithin returns the hosts that need a single-host allreduce, or none once there is no need.
func NextWithin(m results.Measurements, t results.Thresholds) (hosts []int) {
	d := newDiagnosis(m, t)
	for host, h := range d.hostResults() {
		if h.needsRetry(h.slow || h.farBelow || h.belowOutlier() || h.best != nil && d.belowBaseline(d.hostReference(host, h.best))) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// belowOutlier reports whether one peer alone was far faster, and this host has not come near it.
func (h hostResult) belowOutlier() bool {
	return h.best != nil && *h.best.BusBW < h.peers.outlier*h.peers.threshold/h.peers.typical
}

func (d *diagnosis) hostReference(host int, m *results.Measurement) results.Reference {
	return results.Reference{Extent: results.Extent{Ranks: len(d.Hosts[host].Ranks), Nodes: 1}, Bytes: m.Bytes, BusBW: *m.BusBW}
}

func (d *diagnosis) evaluateWithin() {
	hosts, gpus := d.hostResults(), d.gpus()
	everywhere := len(d.Hosts) > 1 && count(hosts, hostResult.faulty) == len(d.Hosts)
	var measured []int
	for host, h := range hosts {
		name := d.Hosts[host].Name
		switch {
		case h.faulty():
			d.reportHost(host, h, gpus[host], everywhere)
		case h.slow || h.farBelow:
			d.add(newFinding(results.Unassigned, results.Warning, results.Hardware, d.names(host),
				fmt.Sprintf("%s reached only %s between its own ranks, and was not measured again", name, gate.GBps(*h.best.BusBW)), "check it again"))
		case h.best != nil:
			measured = append(measured, host)
		}
		if !h.failing() {
			d.reportTransient("the single-host allreduce of "+name, h.series, d.names(host))
		}
		if slices.ContainsFunc(h.series, isWrong) && !everywhere {
			d.suspect(host, "gives wrong data in the single-host allreduce: "+evidence(h.series), nil)
		} else if g := gpus[host]; g != nil && slices.ContainsFunc(g.measurements, isWrong) {
			d.reportTransient("a transfer within "+name, g.measurements, d.names(host))
		}
	}
	d.reportFastHost(hosts)
	if len(measured) == 0 {
		return
	}
	slices.SortStableFunc(measured, func(a, b int) int { return cmp.Compare(*hosts[a].best.BusBW, *hosts[b].best.BusBW) })
	host := measured[len(measured)/2]
	typical := hosts[host].best
	d.Typical.Host = typical.BusBW
	if len(d.Hosts) > 1 || len(d.Job) == 0 { // otherwise it is evaluated as the whole job
		kind := results.SettingPart // which all hosts share
		if len(d.Hosts) == 1 {
			kind = results.JobPart
		}
		d.evaluateTypical(kind, "an allreduce within a typical host", d.hostReference(host, typical), typical.Ideal)
	}
}

// reportFastHost reports one host that is far faster than all its peers, which may then all be slow.
func (d *diagnosis) reportFastHost(hosts []hostResult) {
	for host, h := range hosts {
		isOutlier := h.best != nil && bandwidths(h.series)[0] == h.peers.outlier
		if isOutlier && slices.ContainsFunc(hosts, func(other hostResult) bool { return other.peers == h.peers && other.belowOutlier() }) {
			d.add(newFinding(results.Unassigned, results.Warning, results.Hardware, d.names(host),
				fmt.Sprintf("%s reaches %s between its own ranks, and the other hosts only %s; unless its hardware differs, they are all slow",
					d.Hosts[host].Name, gate.GBps(h.peers.outlier), gate.GBps(h.peers.typical)),
				"compare its hardware and settings with theirs in gocomm topo"))
		}
	}
}

// reportHost makes a suspect of a host, unless all hosts are alike and none of its GPUs stands out.
func (d *diagnosis) reportHost(host int, h hostResult, gpus *graph, everywhere bool) {
	f := newFinding("", results.Error, results.Hardware, d.names(host), "", "exclude it; on a GPU host, look at dmesg for Xid errors, and at nvidia-smi -q")
	tries := words.Count(len(h.series), "run")
	var reason string
	switch {
	case h.failing():
		f.Code, reason = failureKind(h.series, "failing-host")
		reason = fmt.Sprintf("%s in the single-host allreduce, in %d of %s: %s", reason, count(h.series, isBroken), tries, evidence(h.series))
	case h.slow:
		f.Code = "slow-host"
		reason = fmt.Sprintf("is slow between its own ranks: %s its peers' %s, in the best of %s", gate.Below(*h.best.BusBW, h.peers.typical), gate.GBps(h.peers.typical), tries)
	default:
		f.Code = "far-below-ideal"
		reason = fmt.Sprintf("is slow between its own ranks: %s, in the best of %s", gate.OfIdeal(*h.best.BusBW, h.best.Ideal), tries)
	}
	faultyGPUs := d.faultyGPUs(host, h, gpus)
	f.Part.Kind = results.HostPart
	if len(faultyGPUs) > 0 && !d.onHostMemory {
		f.Part = results.Part{Kind: results.GPUPart, LocalRanks: faultyGPUs}
	}
	if len(faultyGPUs) > 0 {
		reason += "; the fault is on " + localRanks(faultyGPUs)
	}
	f.Message = d.Hosts[host].Name + " " + reason
	if everywhere && len(faultyGPUs) == 0 {
		f.Part.Kind = results.SettingPart
		f.Category, f.NextStep = results.Configuration, "every host is affected, so look at what they share: the settings, the driver and the libraries"
	} else {
		d.suspect(host, reason, faultyGPUs)
	}
	f.Part.Name = d.deviceNames(host, f.Part) // a CSV has no other place for it
	d.add(f)
}

// faultyGPUs returns the local ranks that the GPU pairs show to be faulty, or else those that saw every failure.
func (d *diagnosis) faultyGPUs(host int, h hostResult, gpus *graph) (locals []int) {
	if gpus != nil {
		for _, n := range gpus.nodes {
			if n.faulty {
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
