package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/fault"
	"gocomm/internal/job/liveness"
	"gocomm/internal/words"
)

const usualCauses = "the usual causes are a link or switch that is down, a firewall or the wrong interface " +
	"(NCCL_SOCKET_IFNAME, NCCL_IB_HCA), a hung GPU, or a call that needs a longer timeout"

// verdict adds to the cause of an abort what the roll call found. A rank's own error explains more
// than the timeout that it gave the others.
func verdict(cause error, roll []liveness.Answer) error {
	failed := slices.IndexFunc(roll, func(a liveness.Answer) bool { return a.Failure != nil })
	if failed >= 0 && fault.CodeOf(cause) == fault.Timeout {
		cause = roll[failed].Failure.Err()
	}
	findings := absences(roll)
	if len(findings) == 0 && failed < 0 && fault.CodeOf(cause) == fault.Timeout {
		findings = slices.Concat([]string{"every rank is alive, but the call does not finish"}, stragglers(roll), []string{usualCauses})
	}
	if len(findings) == 0 {
		return cause
	}
	return fmt.Errorf("%w: %s", cause, strings.Join(findings, "; "))
}

func absences(roll []liveness.Answer) (findings []string) {
	ranks := map[liveness.Presence][]int{}
	hosts, heard := map[string]bool{}, map[string]bool{}
	for rank, a := range roll {
		ranks[a.Presence] = append(ranks[a.Presence], rank)
		if hosts[a.Host] = true; a.Presence != liveness.Silent {
			heard[a.Host] = true
		}
	}
	if gone := ranks[liveness.Gone]; gone != nil {
		findings = append(findings, nameOn(roll, gone)+" exited")
	}
	switch silent := ranks[liveness.Silent]; {
	case len(heard) == 1 && len(hosts) > 2: // one fault is likelier than one on every other host
		findings = append(findings, fmt.Sprintf("%s lost contact with all %s", nameOn(roll, ranks[liveness.Present]), words.Count(len(hosts)-1, "other host")))
	case silent != nil:
		findings = append(findings, nameOn(roll, silent)+" stopped answering")
	}
	return findings
}

// stragglers names the ranks that are not doing what most are.
func stragglers(roll []liveness.Answer) (findings []string) {
	var doings []string
	ranks := map[string][]int{}
	for rank, a := range roll {
		doing := "waiting in " + a.Phase
		if a.Moving {
			doing = "still working on " + a.Phase
		}
		if ranks[doing] == nil {
			doings = append(doings, doing)
		}
		ranks[doing] = append(ranks[doing], rank)
	}
	slices.SortStableFunc(doings, func(a, b string) int { return cmp.Compare(len(ranks[a]), len(ranks[b])) })
	if last := len(doings) - 1; last == 0 || len(ranks[doings[last]]) > len(ranks[doings[last-1]]) {
		doings = doings[:last]
	}
	for _, doing := range doings[:min(len(doings), maxCauses)] {
		findings = append(findings, nameOn(roll, ranks[doing])+" "+doing)
	}
	return findings
}

func nameOn(roll []liveness.Answer, ranks []int) string {
	return Name(ranks, func(rank int) string { return roll[rank].Host })
}
