package topo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fault is a part that is worse than its siblings on the host, or than the same part of the host's peers.
type Fault struct {
	Code string
	// Device is a GPU's bus id or a NIC's name, and is empty for a part that is missing.
	Device  string
	Message string
}

// The codes of faults.
const (
	MissingGPU     = "missing-gpu"
	DegradedNVLink = "degraded-nvlink"
	DegradedPCIe   = "degraded-pcie"
	DegradedNIC    = "degraded-nic"
)

// Nominal returns a job's nodes as they would be with their faulty links repaired, and the faults of
// each. Ideals come from these nodes, so that broken hardware cannot lower its own.
func Nominal(nodes []Node) (nominal []Node, faults [][]Fault) {
	hosts := make([]*host, len(nodes))
	for i, n := range nodes {
		n.GPUs, n.NICs = slices.Clone(n.GPUs), slices.Clone(n.NICs)
		hosts[i] = &host{Node: n, gpuCount: len(n.GPUs) + n.HiddenGPUs}
	}
	for _, sameModel := range groupBy(hosts, (*host).gpuModels) {
		findMissingGPUs(sameModel)
		for _, peers := range groupBy(sameModel, func(h *host) int { return h.gpuCount }) {
			repairNVLinks(peers)
			repairNICs(peers)
			repairPCIe(peers)
		}
	}
	for _, h := range hosts {
		nominal, faults = append(nominal, h.Node), append(faults, h.faults)
	}
	return nominal, faults
}

// host is a node whose faults are being found and, on this copy, repaired.
type host struct {
	Node
	// gpuCount includes the GPUs that are hidden or missing.
	gpuCount int
	// rails are the ports of its fabric that serve GPUs.
	rails  []*NIC
	faults []Fault
}

func (h *host) report(code, device, format string, args ...any) {
	h.faults = append(h.faults, Fault{code, device, fmt.Sprintf(format, args...)})
}

func (h *host) gpuModels() string {
	var names []string
	for _, g := range h.GPUs {
		if g.Name != "" {
			names = append(names, g.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// findMissingGPUs must tell a host that lost GPUs from a smaller kind of host.
func findMissingGPUs(sameModel []*host) {
	kinds := groupBy(sameModel, func(h *host) int { return h.gpuCount })
	slices.SortFunc(kinds, func(a, b []*host) int { return b[0].gpuCount - a[0].gpuCount })
	for i, kind := range slices.Backward(kinds) {
		for _, h := range kind {
			for _, index := range h.FailedGPUs {
				h.report(MissingGPU, "", "GPU %d does not answer NVML", index)
			}
			for _, larger := range kinds[:i] {
				if h.gpuModels() != "" && h.lostGPUsOf(larger, len(kind)) {
					h.report(MissingGPU, "", "the GPU count is %d, where its peers have %d", h.gpuCount, larger[0].gpuCount)
					h.gpuCount = larger[0].gpuCount
					break
				}
			}
		}
	}
}

// lostGPUsOf reports whether the host is one of a larger kind. alike is how many hosts have as few GPUs as it.
func (h *host) lostGPUsOf(larger []*host, alike int) bool {
	peer := larger[0]
	sameLayout := len(h.NICs) == len(peer.NICs) && !slices.ContainsFunc(h.GPUs, func(g GPU) bool { return !hasGPU(peer.GPUs, g.BusID) })
	if 2*h.gpuCount > peer.gpuCount {
		return sameLayout || alike < len(larger)
	}
	return sameLayout && alike == 1 && len(larger) > 1
}

// hostGPU is a GPU and its host.
type hostGPU struct {
	*GPU
	host *host
}

// gpusOf returns the GPUs that NVML described.
func gpusOf(hosts ...*host) (all []hostGPU) {
	for _, h := range hosts {
		for i := range h.GPUs {
			if h.GPUs[i].Name != "" {
				all = append(all, hostGPU{&h.GPUs[i], h})
			}
		}
	}
	return all
}

func (d hostGPU) model() string { return d.Name }

// slot identifies a GPU model in one PCI slot, to compare it across hosts.
func (d hostGPU) slot() [2]string { return [2]string{d.Name, d.BusID} }

// groupBy keeps the order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, known := index[k]; !known {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

func filtered[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// highest returns the greatest value, or 0.
func highest[T any, V cmp.Ordered](items []T, value func(T) V) (best V) {
	for _, item := range items {
		best = max(best, value(item))
	}
	return best
}

// topThird returns the item whose value a third of them reach. Faults on most hosts do not pull it
// down, and a few better hosts do not make faults of the rest.
func topThird[T any, V cmp.Ordered](items []T, value func(T) V) T {
	sorted := slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(value(b), value(a)) })
	return sorted[(len(sorted)-1)/3]
}

// mode returns the most common value above 0, or 0. A tie goes to the lesser.
func mode[T any](items []T, value func(T) int) (common int) {
	counts := map[int]int{}
	for _, item := range items {
		counts[value(item)]++
	}
	delete(counts, 0)
	for _, v := range slices.Sorted(maps.Keys(counts)) {
		if counts[v] > counts[common] {
			common = v
		}
	}
	return common
}
