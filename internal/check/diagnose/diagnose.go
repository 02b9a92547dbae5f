// Package diagnose is the reasoning of gocomm check: what to measure next, and what the measurements
// say. It is pure, so saved measurements and simulated ones are judged as a live cluster's are.
package diagnose

import (
	"cmp"
	"slices"

	"gocomm/internal/gate"
	"gocomm/internal/results"
)

// diagnosis collects what one pass of a check shows. Hosts are known by their place in Hosts.
type diagnosis struct {
	results.Measurements
	results.Diagnosed
	thresholds results.Thresholds
	index      map[string]int
	suspects   map[int]*results.Suspect
	// failing hosts break their transfers.
	failing map[int]bool
	// said holds the messages so far. A CSV may carry a finding that its pairs give too.
	said map[string]bool
	// pair is the typical transfer.
	pair *results.Measurement
}

func newDiagnosis(m results.Measurements, t results.Thresholds) *diagnosis {
	d := &diagnosis{Measurements: m, thresholds: t, index: map[string]int{}, suspects: map[int]*results.Suspect{}, failing: map[int]bool{}, said: map[string]bool{}}
	for i, h := range m.Hosts {
		d.index[h.Name] = i
	}
	return d
}

// Diagnose returns the check with its verdict. Its measurements must name only its own hosts and
// their local ranks, and each transfer must have a bandwidth above 0 or an error.
func Diagnose(c results.Check) results.Check {
	d := newDiagnosis(c.Measurements, c.Thresholds)
	d.judgeWithin()
	rails := d.rails()
	d.judgePairs(rails)
	d.judgeRails(rails)
	d.judgeJob()
	d.judgeIntervals(c.Intervals, c.Backend == "mpi")
	d.addInspection(c.Inspection)
	if c.Complete {
		d.judgeCoverage(rails)
		d.add(gate.BaselineUnusable(d.thresholds, d.References)...)
	} else {
		d.unjudged(nil, "run it again, without any host that stopped answering",
			"the check is incomplete; it has not finished: "+cmp.Or(c.Error, "it was saved while running"))
	}
	c.Kind, c.Nodes, c.Diagnosed = results.NewKind(results.CheckKind), len(c.Hosts), d.conclude()
	return c
}

// ForCSV diagnoses a saved check so that its CSV will not pass where the check did not. Among other
// checks its pairs may be outweighed, so it then keeps all the findings that count.
func ForCSV(saved results.Check, amongOthers bool) results.Check {
	c := Diagnose(saved)
	keep := func(findings []results.Finding) {
		for _, f := range findings {
			if gate.OutcomeOf(f) != gate.Pass {
				c.BeyondPairs = append(c.BeyondPairs, f)
			}
		}
	}
	if amongOthers {
		keep(c.Findings)
	}
	if gate.OutcomeOfAll(saved.Findings) > gate.OutcomeOfAll(c.Findings) {
		c.Suspects = saved.Suspects
		keep(saved.Findings)
	}
	return c
}

// Pass returns what one finished pass of a check shows.
func Pass(m results.Measurements, t results.Thresholds) results.Diagnosed {
	return Diagnose(results.Check{Complete: true, Thresholds: t, Measurements: m}).Diagnosed
}

// addInspection makes suspects of the hosts with broken hardware, unless all of several hosts have the same fault.
func (d *diagnosis) addInspection(findings []results.Finding) {
	for _, f := range findings {
		d.add(f)
		everywhere := len(f.Hosts) > 1 && len(f.Hosts) == len(d.Hosts)
		if f.Severity != results.Error || f.Category != results.Hardware || everywhere {
			continue
		}
		for _, name := range f.Hosts {
			d.suspect(d.index[name], f.Message, nil)
		}
	}
}

func (d *diagnosis) conclude() results.Diagnosed {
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
	s.LocalRanks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.LocalRanks, locals))))
	d.suspects[host] = s
}

// judgeTypical holds one of the three typical bandwidths to its ideal and the baseline.
func (d *diagnosis) judgeTypical(what string, now results.Reference, ideal *results.Ideal) {
	d.References = append(d.References, now)
	d.add(gate.AgainstIdeal(d.thresholds, what, now.BusBW, ideal)...)
	d.add(gate.AgainstBaseline(d.thresholds, what, now)...)
}

func (d *diagnosis) belowBaseline(now results.Reference) bool {
	return gate.OutcomeOfAll(gate.AgainstBaseline(d.thresholds, "", now)) == gate.Fail
}

func (d *diagnosis) least(peers float64) float64 { return gate.Least(peers, d.thresholds.Tolerance) }
