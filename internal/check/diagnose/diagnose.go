// Package diagnose decides what gocomm check measures next, and turns the measurements into findings.
// It does no I/O, so saved, simulated and live measurements are all evaluated alike.
package diagnose

import (
	"cmp"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
)

// diagnosis collects the findings of one pass of a check. A host is identified by its index in Hosts.
type diagnosis struct {
	results.Measurements
	results.Diagnosed
	thresholds results.Thresholds
	index      map[string]int
	suspects   map[int]*results.Suspect
	// failing holds the hosts whose transfers fail or give wrong data.
	failing map[int]bool
	// reported prevents duplicates: a CSV may hold a finding that its pairs also give.
	reported map[string]bool
	// severalRails means that hosts were paired on more than one local rank.
	severalRails, onHostMemory bool
	typicalPair                *results.Measurement
}

func newDiagnosis(m results.Measurements, t results.Thresholds) *diagnosis {
	d := &diagnosis{Measurements: m, thresholds: t, index: map[string]int{}, suspects: map[int]*results.Suspect{}, failing: map[int]bool{}, reported: map[string]bool{}}
	for i, h := range m.Hosts {
		d.index[h.Name] = i
	}
	return d
}

// Diagnose returns the check with its verdict. Its measurements must name only its own hosts and
// their local ranks, and each transfer must have a bandwidth above 0 or an error.
func Diagnose(c results.Check) results.Check {
	d := newDiagnosis(c.Measurements, c.Thresholds)
	d.onHostMemory = c.Backend == "mpi"
	d.evaluateWithin()
	rails := d.rails()
	d.evaluatePairs(rails)
	d.evaluateAtOnce()
	d.evaluateJob()
	d.evaluateIntervals(c.Intervals)
	d.addInspection(c.Inspection)
	d.addInspection(gate.AgainstExpected(c.Thresholds.Expected, c.Hosts))
	d.evaluateTopology()
	if c.Complete {
		d.evaluateCoverage(rails)
		d.add(gate.BaselineUnusable(d.thresholds, d.References)...)
	} else {
		d.unjudged(nil, "run it again, without any host that stopped answering",
			"the check is incomplete; it has not finished: "+cmp.Or(c.Error, "it was saved while running"))
	}
	c.Kind, c.Nodes, c.Diagnosed = results.NewKind(results.CheckKind), len(c.Hosts), d.conclude()
	return c
}

// ForCSV diagnoses a saved check so that its CSV will not pass where the check did not. If the CSV also
// holds other checks, their pairs could hide this one's faults, so all findings that fail it are kept.
func ForCSV(saved results.Check, amongOthers bool) results.Check {
	c := Diagnose(saved)
	var kept []results.Finding
	if amongOthers {
		kept = slices.Clone(c.Findings)
	}
	if gate.OutcomeOfAll(saved.Findings) > gate.OutcomeOfAll(c.Findings) {
		c.Suspects, kept = saved.Suspects, append(kept, saved.Findings...)
	}
	c.BeyondPairs = append(c.BeyondPairs, slices.DeleteFunc(kept, passes)...)
	return c
}

// Pass returns the findings and verdict of one finished pass of a check.
func Pass(m results.Measurements, t results.Thresholds) results.Diagnosed {
	return Diagnose(results.Check{Complete: true, Thresholds: t, Measurements: m}).Diagnosed
}

// addInspection makes suspects of the hosts with broken hardware, unless all of several hosts have the same fault.
func (d *diagnosis) addInspection(findings []results.Finding) {
	for _, f := range findings {
		d.add(f)
		if f.Severity != results.Error || !f.BlamesHosts() || f.OnAllOf(d.Hosts) {
			continue
		}
		for _, name := range f.Hosts {
			d.suspect(d.index[name], f.Message, f.Part.LocalRanks)
		}
	}
}

func (d *diagnosis) conclude() results.Diagnosed {
	if d.thresholds.Strict {
		d.escalateWarnings()
	}
	d.Suspects = []results.Suspect{}
	for host := range d.Hosts {
		if s := d.suspects[host]; s != nil {
			d.Suspects = append(d.Suspects, *s)
		}
	}
	d.Findings = append([]results.Finding{}, d.Findings...)
	order := []string{results.Error, results.Warning, results.Info}
	slices.SortStableFunc(d.Findings, func(a, b results.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	d.Verdict = gate.OutcomeOfAll(d.Findings).Verdict()
	d.Causes = d.findCauses()
	d.Exclude = excludeList(d.Suspects)
	return d.Diagnosed
}

func (d *diagnosis) names(hosts ...int) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = d.Hosts[host].Name
	}
	return names
}

func (d *diagnosis) suspect(host int, reason string, locals []int) {
	s := cmp.Or(d.suspects[host], &results.Suspect{Host: d.Hosts[host].Name, Reason: reason})
	s.LocalRanks = sortedSet(append(s.LocalRanks, locals...))
	d.suspects[host] = s
}

// evaluateTypical compares the typical host, pair or job with its ideal and the baseline.
func (d *diagnosis) evaluateTypical(kind, what string, now results.Reference, ideal *results.Ideal) {
	d.References = append(d.References, now)
	missed := slices.Concat(gate.AgainstIdeal(d.thresholds, what, now.BusBW, ideal), gate.AgainstBaseline(d.thresholds, what, now))
	d.add(about(results.Part{Kind: kind}, missed...)...)
}

func (d *diagnosis) belowBaseline(now results.Reference) bool {
	return gate.OutcomeOfAll(gate.AgainstBaseline(d.thresholds, "", now)) == gate.Fail
}
