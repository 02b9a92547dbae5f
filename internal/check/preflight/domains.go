package preflight

import (
	"slices"

	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/topo"
)

// Domains reports the hosts that have joined no NVLink domain, where most with their GPUs have. Their
// transfers use NICs, and so pass for sound ones between domains.
func Domains(hosts []survey.Host) []results.Finding {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h survey.Host) bool { return len(h.GPUs) == 0 })
	lead := map[string]int{} // of those that have joined, by GPU model
	for _, h := range hosts {
		if h.Fabric != "" {
			lead[h.GPUs[0].Name]++
		} else {
			lead[h.GPUs[0].Name]--
		}
	}
	var n findingSet
	for _, h := range hosts {
		if h.Fabric == "" && lead[h.GPUs[0].Name] >= 0 {
			n.add(results.Error, topo.DegradedNVLink, results.Hardware, h.Name, "the GPUs have joined no NVLink domain, though those of the other hosts have",
				"exclude it, and look at the fabric state in nvidia-smi -q, and at the fabric manager's log")
		}
	}
	return n.List()
}
