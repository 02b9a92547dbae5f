// Package gate decides whether a check, a comparison or a run with thresholds passes. Only what was
// measured, and was good, passes.
package gate

import (
	"fmt"

	"gocomm/internal/fault"
)

// Outcome is how a gate ends. A greater one is worse, and the zero value does not pass.
type Outcome int

// The outcomes. WrongData is a failure with an exit code of its own.
const (
	Pass Outcome = iota - 1
	Inconclusive
	Fail
	WrongData
)

// Decision is an outcome, and a sentence that says why.
type Decision struct {
	Outcome Outcome
	Reason  string
}

// Because returns a decision with this outcome.
func (o Outcome) Because(format string, args ...any) Decision {
	return Decision{o, fmt.Sprintf(format, args...)}
}

// Worst returns the first of the worst decisions. With none, nothing was judged, which is no pass.
func Worst(decisions ...Decision) Decision {
	worst := Inconclusive.Because("nothing was judged")
	for i, d := range decisions {
		if i == 0 || d.Outcome > worst.Outcome {
			worst = d
		}
	}
	return worst
}

// Passed reports whether the outcome is a pass.
func (d Decision) Passed() bool { return d.Outcome == Pass }

// Err is nil for a pass, and otherwise the reason with its exit code.
func (d Decision) Err() error {
	switch d.Outcome {
	case Pass:
		return nil
	case Fail:
		return fault.Missed.Errorf("%s", d.Reason)
	case WrongData:
		return fault.WrongData.Errorf("%s", d.Reason)
	default:
		return fault.Failure.Errorf("%s", d.Reason)
	}
}
