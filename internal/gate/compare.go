package gate

import (
	"fmt"
	"slices"

	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Comparison is the JSON document of kind "compare". docs/report.md gives the rule.
type Comparison struct {
	results.Kind
	Verdict     string   `json:"verdict"`
	Summary     string   `json:"summary"`
	Tolerance   float64  `json:"tolerance_pct"`
	Regressions int      `json:"regressions"`
	Changes     []Change `json:"changes"`
	// Parts take the place of the Changes, for two checks.
	Parts       []Part       `json:"parts,omitzero"`
	OnlyOld     int          `json:"only_old"`
	OnlyNew     int          `json:"only_new"`
	Differences []Difference `json:"differences"`
	// Warnings start with "warning: " or "note: ", and are for the caller to print.
	Warnings []string `json:"warnings"`

	outcome Outcome
	// estimated means that some row has samples, and too few launches to show their spread.
	estimated bool
}

// Compare judges whether some runs are slower than earlier ones. The tolerance is a percentage of the old time.
func Compare(before, after []results.Document, tolerance float64) Comparison {
	c, all, old := compareRows(before, after, tolerance)
	c.Differences = differences(before, after)
	faults := runProblems(after)
	decisions := slices.Concat(faults, []Decision{Baseline{Runs: before}.usable()}, c.gaps(all, old))
	if mismatch := c.whyNotComparable(before, after); mismatch != "" {
		c.refuse(mismatch, faults)
	} else {
		c.Regressions = len(c.with(regression))
		c.conclude(slices.Concat([]Decision{c.regressions()}, decisions, []Decision{c.inconclusiveRows()})...)
	}
	c.Warnings = c.warnings(decisions)
	return c
}

// Err is nil for a pass, and otherwise the summary with its exit code.
func (c Comparison) Err() error {
	if c.Verdict == notComparable {
		return fault.Usage.Errorf("%s", c.Summary)
	}
	return Decision{c.outcome, c.Summary}.Err()
}

func newComparison(tolerance float64) Comparison {
	return Comparison{Kind: results.NewKind("compare"), Tolerance: tolerance, Changes: []Change{}, Differences: []Difference{}}
}

// compareRows judges the rows that both sides have, for compare and --baseline alike.
func compareRows(before, after []results.Document, tolerance float64) (c Comparison, all []matched, old references) {
	c, old = newComparison(tolerance), newReferences(hostSets(before))
	fresh := hostSets(after)
	for _, s := range fresh {
		m := old.match(s)
		all = append(all, m)
		c.Changes = append(append(c.Changes, m.changes(tolerance, len(fresh) > 1)...), m.slowGroups(tolerance)...)
		for _, curve := range m.curves {
			c.estimated = c.estimated || slices.ContainsFunc(curve.pairs, func(p pair) bool { return p.hasSamples() && !p.launchesShowSpread() })
		}
	}
	return c, all, old
}

func (b Baseline) usable() Decision {
	if flaw := b.Flaw(); flaw != "" {
		return Inconclusive.Because("%s, so nothing can pass against it", flaw)
	}
	return Decision{Outcome: Pass}
}

// runProblems returns what keeps runs from passing, however fast they are.
func runProblems(runs []results.Document) (decisions []Decision) {
	for _, run := range runs {
		name := "the new run"
		if hosts := hostSets([]results.Document{{Hosts: run.Hosts}})[0].name; len(runs) > 1 && hosts != "" {
			name += " on " + hosts
		}
		if len(runs) > 1 && run.Source != nil && run.Source.Line > 0 {
			name += fmt.Sprintf(" (line %d)", run.Source.Line)
		}
		switch {
		case run.HasWrongData():
			decisions = append(decisions, WrongData.Because("%s had wrong data", name))
		case run.Incomplete():
			decisions = append(decisions, Inconclusive.Because("%s is incomplete: it crashed or ended early", name))
		case len(run.Results) == 0:
			decisions = append(decisions, Inconclusive.Because("%s has no rows", name))
		case run.Source != nil && run.Source.Unread > 0:
			decisions = append(decisions, Inconclusive.Because("%s has %s that could not be read", name, words.Count(run.Source.Unread, "row")))
		}
	}
	return decisions
}
