package check

import (
	"fmt"
	"os"
	"slices"

	"gocomm/internal/job"
	"gocomm/internal/measure/survey"
)

// nameHosts gives rank 0's hosts the names to report. All ranks call it.
func nameHosts(j *job.Job, hosts []survey.Host) error {
	byRank, err := job.Gather(j, os.Getenv("SLURMD_NODENAME"))
	var hostnames, nodeNames []string
	for _, h := range hosts {
		if err == nil {
			hostnames, nodeNames = append(hostnames, h.Name), append(nodeNames, byRank[h.Ranks[0].Rank])
		}
	}
	for i, name := range distinctNames(hostnames, nodeNames) {
		hosts[i].Name = name
	}
	return err
}

// distinctNames prefers SLURM's names, which sbatch takes, unless a launcher has copied one to other
// hosts. Hosts that share a hostname, as containers may, get their place in the job added to it.
func distinctNames(hostnames, nodeNames []string) []string {
	if distinct := slices.Compact(slices.Sorted(slices.Values(nodeNames))); len(distinct) == len(nodeNames) && !slices.Contains(nodeNames, "") {
		return nodeNames
	}
	holders := map[string]int{}
	for _, name := range hostnames {
		holders[name]++
	}
	names := slices.Clone(hostnames)
	for i, name := range names {
		if holders[name] > 1 {
			names[i] = fmt.Sprintf("%s#%d", name, i+1)
		}
	}
	return names
}
