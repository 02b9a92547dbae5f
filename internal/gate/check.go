package gate

import (
	"fmt"
	"math"
	"slices"

	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// floorPercent of a binding ideal is what no sound link falls below.
const floorPercent = 40

// OutcomeOf returns the best outcome that a check with this finding can have.
func OutcomeOf(f results.Finding) Outcome {
	switch {
	case f.Code == results.WrongData:
		return WrongData
	case f.Severity == results.Error:
		return Fail
	case f.Code == results.Unassigned, f.Code == results.Unjudged, f.Code == results.FullCounters:
		return Inconclusive
	default:
		return Pass
	}
}

// OutcomeOfAll returns the outcome of a check with these findings.
func OutcomeOfAll(findings []results.Finding) Outcome {
	worst := Pass
	for _, f := range findings {
		worst = max(worst, OutcomeOf(f))
	}
	return worst
}

// HasWrongData reports whether a check found any.
func HasWrongData(findings []results.Finding) bool { return OutcomeOfAll(findings) == WrongData }

// Verdict is a check's word for the outcome.
func (o Outcome) Verdict() string {
	switch o {
	case Pass:
		return results.Healthy
	case Inconclusive:
		return results.Inconclusive
	default:
		return results.Unhealthy
	}
}

// Check returns the decision on a check that has been diagnosed.
func Check(d results.Diagnosed) Decision {
	outcome := OutcomeOfAll(d.Findings)
	reason := "the verdict is " + outcome.Verdict()
	if outcome == WrongData {
		reason = "wrong data; " + reason
	}
	var names []string
	for _, s := range d.Suspects {
		names = append(names, s.Host)
	}
	if len(names) > 0 {
		reason += "; suspects: " + words.List(names)
	}
	return Decision{outcome, reason}
}

// SameBackend refuses a baseline from the other backend, whose bandwidths are those of other links.
func SameBackend(t results.Thresholds, backend string) error {
	if backend == "" || t.BaselineBackend == "" || backend == t.BaselineBackend {
		return nil
	}
	return fault.Usage.Errorf("--baseline was measured on the %.40q backend, and this check on %.40q", t.BaselineBackend, backend)
}

// Least returns the lowest bandwidth that is within the tolerance of its peers'.
func Least(peers, tolerance float64) float64 { return peers * (1 - tolerance/100) }

// efficiency is in percent, and infinite without an ideal.
func efficiency(busBW float64, ideal *results.Ideal) float64 {
	if ideal == nil {
		return math.Inf(1)
	}
	return 100 * busBW / ideal.BusBW
}

// FarBelowIdeal reports whether a bandwidth is one that no sound link has.
func FarBelowIdeal(busBW float64, ideal *results.Ideal) bool {
	return ideal != nil && ideal.Binding && efficiency(busBW, ideal) < floorPercent
}

// GBps returns "46.10 GB/s".
func GBps(busBW float64) string { return results.Rounded(busBW) + " GB/s" }

// Below returns "23.00 GB/s, 50% below".
func Below(busBW, reference float64) string {
	return fmt.Sprintf("%s, %.0f%% below", GBps(busBW), 100*(1-busBW/reference))
}

// OfIdeal returns "25.00 GB/s, 50% of the ideal 50.00 GB/s (InfiniBand)".
func OfIdeal(busBW float64, ideal *results.Ideal) string {
	return fmt.Sprintf("%s, %.0f%% of the ideal %s (%s)", GBps(busBW), efficiency(busBW, ideal), GBps(ideal.BusBW), ideal.Link)
}

func finding(code, severity, category, next, format string, args ...any) []results.Finding {
	return []results.Finding{{Code: code, Severity: severity, Category: category, Message: fmt.Sprintf(format, args...), NextStep: next}}
}

// AgainstIdeal returns a finding if what was measured is far from its ideal.
func AgainstIdeal(t results.Thresholds, what string, busBW float64, ideal *results.Ideal) []results.Finding {
	const next = "look at the configuration findings first, then at the links in gocomm topo"
	switch {
	case FarBelowIdeal(busBW, ideal):
		return finding("far-below-ideal", results.Error, results.Hardware, next,
			"%s reaches %s; under %d%% is a fault", what, OfIdeal(busBW, ideal), floorPercent)
	case ideal != nil && efficiency(busBW, ideal) < Least(ideal.Usual, t.Tolerance):
		return finding("below-usual", results.Warning, results.Hardware, next,
			"%s reaches %s, where such hardware attains about %.0f%%", what, OfIdeal(busBW, ideal), ideal.Usual)
	}
	return nil
}

// AgainstMinimums returns a finding for --min-busbw and --min-efficiency, unless they are met.
func AgainstMinimums(t results.Thresholds, what string, busBW float64, ideal *results.Ideal) (findings []results.Finding) {
	const next = "fix the other findings first; if there are none, the fabric is below the threshold"
	if busBW < t.MinBusBW {
		findings = finding("below-min-busbw", results.Error, results.Threshold, next,
			"%s reaches %s, under --min-busbw %g", what, GBps(busBW), t.MinBusBW)
	}
	switch {
	case t.MinEfficiency > 0 && ideal == nil:
		return append(findings, finding(results.Unjudged, results.Warning, results.Threshold, "give --intra-bw and --inter-bw when measuring, or use --min-busbw",
			"--min-efficiency cannot be judged, because %s has no known ideal", what)...)
	case efficiency(busBW, ideal) < t.MinEfficiency:
		return append(findings, finding("below-min-efficiency", results.Error, results.Threshold, next,
			"%s reaches %s, under --min-efficiency %g", what, OfIdeal(busBW, ideal), t.MinEfficiency)...)
	}
	return findings
}

// AgainstBaseline returns a finding if the baseline has the same group, and it is not met.
func AgainstBaseline(t results.Thresholds, what string, now results.Reference) []results.Finding {
	before, found := nearest(t.Baseline, now)
	if !found {
		return nil
	}
	switch against(before, now, t.Tolerance) {
	case Fail:
		return finding("below-baseline", results.Error, results.Threshold, "compare the settings, versions and links with those of the baseline's run",
			"%s reaches %s the baseline's %s", what, Below(now.BusBW, before.BusBW), GBps(before.BusBW))
	case Inconclusive:
		return finding(results.Unjudged, results.Warning, results.Threshold, "use an earlier check, or a sweep that reaches that size",
			"%s was measured at %s, but the baseline's nearest size is %s", what, words.Bytes(now.Bytes), words.Bytes(before.Bytes))
	default:
		return nil
	}
}

// BaselineUnusable returns a finding if there is a baseline, and a check that measured these cannot pass against it.
func BaselineUnusable(t results.Thresholds, measured []results.Reference) []results.Finding {
	inBaseline := func(now results.Reference) bool {
		_, found := nearest(t.Baseline, now)
		return found
	}
	switch {
	case t.BaselineFlaw != "":
		return finding(results.Unjudged, results.Warning, results.Threshold, "use a complete run with no wrong data as the baseline", "%s", t.BaselineFlaw)
	case t.Baseline != nil && !slices.ContainsFunc(measured, inBaseline):
		return finding(results.Unjudged, results.Warning, results.Threshold, "use an earlier check, or an allreduce benchmark on as many ranks and hosts",
			"the baseline has no bandwidth for any group that was measured here")
	}
	return nil
}
