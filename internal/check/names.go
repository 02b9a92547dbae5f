package check

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"gocomm/internal/job"
	"gocomm/internal/measure/survey"
	"gocomm/internal/topo/fabric"
)

// nameHosts gives rank 0's hosts the names to report, and returns their leaves as far as SLURM says. All ranks call it.
func nameHosts(j *job.Job, hosts []survey.Host) ([]fabric.Leaf, error) {
	type fromScheduler struct {
		Name string
		fabric.Leaf
	}
	name := os.Getenv("SLURMD_NODENAME")
	leaf := fabric.FromSLURM(os.Getenv("SLURM_TOPOLOGY_ADDR"), os.Getenv("SLURM_TOPOLOGY_ADDR_PATTERN"), name)
	byRank, err := job.Gather(j, fromScheduler{cmp.Or(os.Getenv("GOCOMM_NODE_NAME"), name), leaf})
	if err != nil {
		return nil, err
	}
	var hostnames, nodeNames []string
	var leaves []fabric.Leaf
	for _, h := range hosts {
		first := byRank[h.Ranks[0].Rank]
		hostnames, nodeNames, leaves = append(hostnames, h.Name), append(nodeNames, first.Name), append(leaves, first.Leaf)
	}
	names := distinctNames(hostnames, nodeNames)
	for i, name := range names {
		hosts[i].Name = name
	}
	if !slices.Equal(names, nodeNames) { // a launcher has copied one node's variables to others
		clear(leaves)
	}
	return leaves, nil
}

// distinctNames prefers the scheduler's names for the nodes, unless a launcher has copied one to other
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
