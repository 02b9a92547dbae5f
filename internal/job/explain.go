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

const usualCausesOnOneHost = "on one host, the usual causes are PCIe ACS or the IOMMU blocking transfers between GPUs " +
	"(if NCCL_P2P_DISABLE=1 cures it, look at those), a hung GPU, or a call that needs a longer timeout"

// explain adds to the cause of an abort what the poll of all ranks found. A rank's own error explains more
// than the timeout that it gave the others.
func explain(cause error, answers []liveness.Answer) error {
	failed := slices.IndexFunc(answers, func(a liveness.Answer) bool { return a.Failure != nil })
	if failed >= 0 && fault.CodeOf(cause) == fault.Timeout {
		cause = answers[failed].Failure.Err()
	}
	details := missingRanks(answers)
	if len(details) == 0 && failed < 0 && fault.CodeOf(cause) == fault.Timeout {
		causes := usualCauses
		if len(answers) > 1 && !slices.ContainsFunc(answers, func(a liveness.Answer) bool { return a.Host != answers[0].Host }) {
			causes = usualCausesOnOneHost
		}
		details = slices.Concat([]string{"every rank is alive, but the call does not finish"}, outliers(answers), []string{causes})
	}
	if len(details) == 0 {
		return cause
	}
	return fmt.Errorf("%w: %s", cause, strings.Join(details, "; "))
}

func missingRanks(answers []liveness.Answer) (details []string) {
	ranks := map[liveness.State][]int{}
	hosts, answered := map[string]bool{}, map[string]bool{}
	for rank, a := range answers {
		ranks[a.State] = append(ranks[a.State], rank)
		hosts[a.Host] = true
		if a.State != liveness.Unresponsive {
			answered[a.Host] = true
		}
	}
	if exited := ranks[liveness.Exited]; exited != nil {
		details = append(details, nameRanks(answers, exited)+" exited")
	}
	switch unresponsive := ranks[liveness.Unresponsive]; {
	case len(answered) == 1 && len(hosts) > 2: // one fault is likelier than one on every other host
		details = append(details, fmt.Sprintf("%s lost contact with all %s", nameRanks(answers, ranks[liveness.Alive]), words.Count(len(hosts)-1, "other host")))
	case unresponsive != nil:
		details = append(details, nameRanks(answers, unresponsive)+" stopped answering")
	}
	return details
}

// outliers names the ranks that are not doing what most are.
func outliers(answers []liveness.Answer) (details []string) {
	var activities []string
	ranks := map[string][]int{}
	for rank, a := range answers {
		activity := "waiting in " + a.Phase
		if a.Progressing {
			activity = "still working on " + a.Phase
		}
		if ranks[activity] == nil {
			activities = append(activities, activity)
		}
		ranks[activity] = append(ranks[activity], rank)
	}
	slices.SortStableFunc(activities, func(a, b string) int { return cmp.Compare(len(ranks[a]), len(ranks[b])) })
	if last := len(activities) - 1; last == 0 || len(ranks[activities[last]]) > len(ranks[activities[last-1]]) {
		activities = activities[:last]
	}
	for _, activity := range activities[:min(len(activities), maxCauses)] {
		details = append(details, nameRanks(answers, ranks[activity])+" "+activity)
	}
	return details
}

func nameRanks(answers []liveness.Answer, ranks []int) string {
	return Name(ranks, func(rank int) string { return answers[rank].Host })
}
