package report

import (
	"gocomm/internal/check/diagnose"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

// Compare holds the runs or the check of one file to those of an earlier one. The tolerance is in percent.
func (f Files) Compare(oldName, newName string, tolerance float64) (gate.Comparison, error) {
	names := []string{oldName, newName}
	files, err := f.Read(names...)
	if err != nil {
		return gate.Comparison{}, err
	}
	var runs [2][]results.Document
	var checks [2]*results.Check
	for i, all := range files {
		checks[i], err = reader.OnlyCheck(all)
		if err != nil {
			return gate.Comparison{}, fault.Usage.Errorf("%q: %w", names[i], err)
		}
		for _, saved := range all {
			runs[i] = append(runs[i], saved.Document)
		}
	}
	switch {
	case checks[0] == nil && checks[1] == nil:
		return gate.Compare(runs[0], runs[1], tolerance), nil
	case checks[0] == nil || checks[1] == nil:
		return gate.Comparison{}, fault.Usage.Errorf("not comparable: one file is a check and the other is not; --baseline holds either to the other")
	default:
		return gate.CompareChecks(diagnosedAgain(checks[0]), diagnosedAgain(checks[1]), tolerance), nil
	}
}

// diagnosedAgain keeps the saved findings if they are the worse ones.
func diagnosedAgain(saved *results.Check) *results.Check {
	c := diagnose.Diagnose(*saved)
	if gate.OutcomeOfAll(saved.Findings) > gate.OutcomeOfAll(c.Findings) {
		c.Findings, c.Suspects = saved.Findings, saved.Suspects
	}
	return &c
}
