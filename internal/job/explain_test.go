package job

import (
	"errors"
	"fmt"
	"testing"

	"gocomm/internal/fault"
	"gocomm/internal/job/liveness"
)

// answersOf has a letter for each rank, and two ranks to a host.
func answersOf(letters string) (answers []liveness.Answer) {
	for rank, letter := range letters {
		a := map[rune]liveness.Answer{
			'.': {Status: liveness.Status{Phase: "a call"}},
			'e': {Status: liveness.Status{Phase: "another"}},
			'm': {Status: liveness.Status{Phase: "a call", Progressing: true}},
			'f': {Status: liveness.Status{Failure: liveness.CauseOf(errors.New("broken"))}},
			's': {State: liveness.Unresponsive},
			'g': {State: liveness.Exited},
		}[letter]
		a.Host = fmt.Sprint("h", rank/2+1)
		answers = append(answers, a)
	}
	return answers
}

func TestTheErrorSaysWhatThePollFound(t *testing.T) {
	const alive = "4 timeout: every rank is alive, but the call does not finish; "
	for letters, want := range map[string]string{
		".....s": "4 timeout: rank 5 on h3 stopped answering",
		"s..g":   "4 timeout: rank 3 on h2 exited; rank 0 on h1 stopped answering",
		"..ss":   "4 timeout: ranks 2-3 on h2 stopped answering",
		"..ssss": "4 timeout: ranks 0-1 on h1 lost contact with all 2 other hosts",
		".sssss": "4 timeout: rank 0 on h1 lost contact with all 2 other hosts",
		".f..":   "1 broken",
		".fss":   "1 broken: ranks 2-3 on h2 stopped answering",
		"....":   alive + usualCauses,
		"..em":   alive + "rank 2 on h2 waiting in another; rank 3 on h2 still working on a call; " + usualCauses,
		".e":     alive + "rank 0 on h1 waiting in a call; rank 1 on h1 waiting in another; " + usualCausesOnOneHost,
	} {
		err := explain(fault.Timeout.Errorf("timeout"), answersOf(letters))
		if got := fmt.Sprint(fault.CodeOf(err), " ", err); got != want {
			t.Errorf("%s: got %q, want %q", letters, got, want)
		}
	}
}
