package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/results/series"
	"gocomm/internal/words"
)

// whyNotComparable says why the sides cannot be compared at all, or returns "".
func (c Comparison) whyNotComparable(before, after []results.Document) string {
	if mixed := mixedBackends(before, after); mixed != "" || len(c.Changes) > 0 {
		return mixed
	}
	return fmt.Sprintf("the runs are not comparable: they have no row in common; the old has %s, and the new has %s",
		describe(series.Of(before...)), describe(series.Of(after...)))
}

func mixedBackends(before, after []results.Document) string {
	if backends := results.Distinct(slices.Concat(before, after), func(doc results.Document) string { return doc.Backend }); len(backends) > 1 {
		return "the runs are not comparable: they mix the backends " + words.List(backends)
	}
	return ""
}

func describe(all []series.Series) string {
	if len(all) == 0 {
		return "no rows"
	}
	points := all[0].Points
	text := fmt.Sprintf("(%s)", words.Join([]string{all[0].String(), words.Bytes(points[0].Bytes) + " to " + words.Bytes(points[len(points)-1].Bytes)}))
	if len(all) > 1 {
		text += fmt.Sprintf(" and %d more", len(all)-1)
	}
	return text
}

func (c *Comparison) conclude(decisions ...Decision) {
	worst := Worst(decisions...)
	c.outcome, c.Summary = worst.Outcome, words.Printable(worst.Reason, math.MaxInt)
	c.Verdict = map[Outcome]string{Pass: unchanged, Inconclusive: inconclusive, Fail: regression, WrongData: wrongData}[c.outcome]
	if c.outcome == Inconclusive {
		c.Summary = "inconclusive: " + c.Summary
	}
}

// refuse concludes for sides that cannot be compared. A fault of the new side is still reported as such.
func (c *Comparison) refuse(mismatch string, faults []Decision) {
	for i := range c.Changes {
		c.Changes[i].Verdict = notComparable
	}
	if len(faults) > 0 {
		c.conclude(faults...)
		return
	}
	c.Verdict, c.Summary = notComparable, words.Printable(mismatch, math.MaxInt)
}

func (c Comparison) with(verdict string) []Change {
	return slices.DeleteFunc(slices.Clone(c.Changes), func(change Change) bool { return change.Verdict != verdict })
}

func worstOf(changes []Change) Change {
	return slices.MaxFunc(changes, func(a, b Change) int { return cmp.Compare(a.NewTime/a.OldTime, b.NewTime/b.OldTime) })
}

func (c Comparison) regressions() Decision {
	slow, rows := c.with(regression), words.Count(len(c.Changes), "row")
	if len(slow) == 0 {
		return Pass.Because("no regression in %s: %d faster, %d unsure", rows, len(c.with(faster)), len(c.with(unsure)))
	}
	worst := worstOf(slow)
	text := fmt.Sprintf("regression in %d of %s, beyond the tolerance of %g%% and the spread; the worst (%s) went from %s to %s",
		len(slow), rows, c.Tolerance, worst.name(), results.Duration(worst.OldTime), results.Duration(worst.NewTime))
	var others []string
	named := map[string]bool{"": true, worst.Run: true}
	for _, change := range slow {
		if !named[change.Run] {
			named[change.Run], others = true, append(others, "("+change.Run+")")
		}
	}
	if others != nil {
		text += "; also slower: " + words.List(others)
	}
	return Decision{Fail, text}
}

func (c Comparison) inconclusiveRows() Decision {
	rows := c.with(inconclusive)
	if len(rows) == 0 {
		return Decision{Outcome: Pass}
	}
	worst := worstOf(rows)
	return Inconclusive.Because("%s: %s went from %s to %s", worst.reason, worst.name(), results.Duration(worst.OldTime), results.Duration(worst.NewTime))
}

// warnings returns the warnings, among them each decision that the summary does not give.
func (c Comparison) warnings(decisions []Decision) []string {
	const maxDecisions = 20
	warnings := []string{}
	add := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, words.PrintableLines(fmt.Sprintf(format, args...)))
		}
	}
	for _, d := range c.Differences {
		add(d.decisive, "warning: the runs differ in %s (%s, then %s), so their times are not strictly comparable", d.What, d.Old, d.New)
	}
	if c.Verdict == notComparable {
		return warnings
	}
	for _, d := range decisions[:min(len(decisions), maxDecisions)] {
		add(!d.Passed() && !strings.HasSuffix(c.Summary, d.Reason), "warning: %s", d.Reason)
	}
	add(c.OnlyNew > 0 && c.Parts == nil, "note: the old run lacks %s of the new", words.Count(c.OnlyNew, "row"))
	maybe := len(c.with(unsure))
	add(maybe > 0, "warning: %s may be slower, but by no more than the spread", words.Count(maybe, "row"))
	add(c.estimated && maybe+c.Regressions+len(c.with(inconclusive)) > 0,
		"note: the spread between launches is an estimate; %d launches on each side, taken in turns, would measure it", enoughLaunches)
	return warnings
}
