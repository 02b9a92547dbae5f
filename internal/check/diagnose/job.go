package diagnose

import (
	"fmt"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
)

func (d *diagnosis) jobSeries() (s series) {
	for i := range d.Job {
		s = append(s, &d.Job[i].Measurement)
	}
	return s
}

func (d *diagnosis) jobReference(m *results.Measurement) results.Reference {
	return results.Reference{Extent: results.Extent{Ranks: d.Job[0].Ranks, Nodes: d.Job[0].Nodes}, Bytes: m.Bytes, BusBW: *m.BusBW}
}

// NextJob returns the hosts to measure together, or none once there is no need. Hosts known to fail
// are left out, so that the rest still get a result.
func NextJob(m results.Measurements, t results.Thresholds) (hosts []int) {
	d := newDiagnosis(m, t)
	s, slow := d.jobSeries(), false
	if best := s.fastest(); best != nil {
		missed := gate.OutcomeOfAll(gate.AgainstMinimums(t, "", *best.BusBW, best.Ideal)) == gate.Fail
		slow = missed || gate.FarBelowIdeal(*best.BusBW, best.Ideal) || d.belowBaseline(d.jobReference(best))
	}
	if !s.needsRetry(slow) {
		return nil
	}
	for _, rails := range byMedium(d.rails()) {
		d.evaluateHosts(rails)
	}
	ranks := 0
	for host, h := range d.hostResults() {
		if !h.failing() && !d.failing[host] {
			hosts, ranks = append(hosts, host), ranks+len(d.Hosts[host].Ranks)
		}
	}
	if ranks < 2 {
		return nil
	}
	return hosts
}

func (d *diagnosis) evaluateJob() {
	s, what := d.jobSeries(), "the whole job's allreduce"
	if len(d.Job) > 0 && d.Job[0].Nodes < len(d.Hosts) {
		what = fmt.Sprintf("the allreduce on the %d of %d hosts that work", d.Job[0].Nodes, len(d.Hosts))
	}
	if s.failing() {
		d.reportJob(what, s)
	} else {
		d.reportTransient(what, s, nil)
	}
	pairsOnly := len(d.Job) == 0 && (len(d.Within) == 0 || d.usualRanks() == 0)
	switch best := s.fastest(); {
	case best != nil:
		d.Typical.Job = best.BusBW
		d.evaluateTypical(results.JobPart, what, d.jobReference(best), best.Ideal)
		d.add(about(results.Part{Kind: results.JobPart}, gate.AgainstMinimums(d.thresholds, what, *best.BusBW, best.Ideal)...)...)
	case pairsOnly && d.typicalPair != nil:
		missed := gate.AgainstMinimums(d.thresholds, "a transfer between good hosts", *d.typicalPair.BusBW, d.typicalPair.Ideal)
		d.add(about(results.Part{Kind: results.FabricPart}, missed...)...)
	case d.thresholds.MinBusBW > 0 || d.thresholds.MinEfficiency > 0:
		d.unjudged(nil, "fix the other findings, and run the check again", "the thresholds cannot be judged, because "+what+" has no result")
	}
}

// reportJob suspects a host only if it alone got wrong data, repeatedly. An error may come from a peer's fault.
func (d *diagnosis) reportJob(what string, s series) {
	seen := map[int]bool{}
	for _, m := range s {
		for _, rank := range m.SeenBy {
			seen[rank] = true
		}
	}
	names := d.hostsWhere(func(host int) bool {
		return slices.ContainsFunc(d.Hosts[host].Ranks, func(rank int) bool { return seen[rank] })
	})
	code, reason := failureKind(s, "failing-job")
	reason = fmt.Sprintf("%s in %d of %d runs: %s", reason, count(s, isBroken), len(s), evidence(s))
	f := newFinding(code, results.Error, results.Hardware, names, what+" "+reason, "run again with --all-pairs, and with NCCL_DEBUG=WARN")
	if len(names) == 1 && count(s, isWrong) >= 2 {
		d.suspect(d.index[names[0]], "is the one host on which "+what+" "+reason, nil)
	} else {
		f.Part.Kind = results.JobPart
	}
	d.add(f)
}
