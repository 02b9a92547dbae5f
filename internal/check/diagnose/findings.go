package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// maxLinkFindings is how many findings about single links are listed. A large fabric may have millions.
const maxLinkFindings = 1000

func newFinding(code, severity, category string, hosts []string, message, next string) results.Finding {
	return results.Finding{Code: code, Severity: severity, Category: category, Hosts: hosts, Message: message, NextStep: next}
}

func passes(f results.Finding) bool { return gate.OutcomeOf(f) == gate.Pass }

// add records findings that cannot be derived from the host pairs. A CSV gets a row for each that can
// affect the verdict or its causes, as any warning does under --strict.
func (d *diagnosis) add(findings ...results.Finding) {
	for _, f := range findings {
		if d.reported[f.Code+f.Message] {
			continue
		}
		d.addFromPairs(f)
		if !passes(f) || f.Severity == results.Warning || f.Code == results.OverridingSetting || explainsMissingRails(f) {
			d.BeyondPairs = append(d.BeyondPairs, f)
		}
	}
}

// addFromPairs records a finding that can be derived from the host pairs alone.
func (d *diagnosis) addFromPairs(findings ...results.Finding) {
	for _, f := range findings {
		if f.Hosts == nil {
			f.Hosts = []string{}
		}
		d.Findings = append(d.Findings, f)
		d.reported[f.Code+f.Message] = true
	}
}

func (d *diagnosis) unjudged(hosts []string, next, message string) {
	d.add(newFinding(results.Unjudged, results.Warning, results.Coverage, hosts, message, next))
}

// reportTransient reports a group that failed in some runs and worked in others. Wrong data is always an error.
func (d *diagnosis) reportTransient(what string, s series, hosts []string) {
	broken := count(s, isBroken)
	if broken == 0 {
		return
	}
	code, verb := failureKind(s, "passing-failure")
	f := newFinding(code, results.Warning, results.Hardware, hosts,
		fmt.Sprintf("%s %s in %d of %s: %s", what, verb, broken, words.Count(len(s), "run"), evidence(s)), "run the check with --duration to see whether it recurs")
	switch {
	case code == results.WrongData:
		f.Severity, f.NextStep = results.Error, "do not run jobs there; on a GPU host, look at dmesg for Xid and ECC errors"
	case 2*broken >= len(s): // no retest has cleared it
		f.Code = results.Unassigned
	}
	d.add(f)
}

var (
	isWrong  = (*results.Measurement).IsWrong
	isFailed = (*results.Measurement).Failed
	isBroken = (*results.Measurement).Broken
)

// failureKind returns the code and the verb for broken measurements.
func failureKind(s series, failureCode string) (code, verb string) {
	if slices.ContainsFunc(s, isWrong) {
		return results.WrongData, "gives wrong data"
	}
	return failureCode, "fails"
}

// evidence quotes the first wrong data, or else the first error.
func evidence(s series) string {
	if i := slices.IndexFunc(s, isWrong); i >= 0 {
		text := words.Count(int(s[i].Wrong), "wrong element")
		if len(s[i].SeenBy) > 0 {
			text += " on " + words.Ranks(s[i].SeenBy)
		}
		return text
	}
	if i := slices.IndexFunc(s, isFailed); i >= 0 {
		return s[i].Error
	}
	return ""
}

// describeBad returns a phrase such as "failed: timed out".
func describeBad(bad series, usual float64) string {
	switch {
	case slices.ContainsFunc(bad, isWrong):
		return "gave wrong data: " + evidence(bad)
	case bad.mostlyBroken():
		return "failed: " + evidence(bad)
	default:
		return fmt.Sprintf("reached %s the usual %s", gate.Below(bad.median(), usual), gate.GBps(usual))
	}
}

func localRanks(locals []int) string { return "local " + words.Ranks(locals) }

// excludeList leaves out a name that SLURM would read as a range, a file or all nodes, or that a shell would change.
func excludeList(suspects []results.Suspect) string {
	literal := regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	var names []string
	for _, s := range suspects {
		if literal.MatchString(s.Host) && !strings.EqualFold(s.Host, "all") {
			names = append(names, s.Host)
		}
	}
	return strings.Join(names, ",")
}
