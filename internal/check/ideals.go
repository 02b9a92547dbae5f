package check

import (
	"slices"
	"strings"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/coll/routine"
	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/topo/ideal"
)

// The percentages of the ideal that healthy hardware attains in public nccl-tests logs, at the low end.
const (
	usualOnNVLink  = 75
	usualOnNetwork = 73
)

// usualOfRing is the percentage of its own ideal that a ring between hosts attains.
const usualOfRing = 90

// gpus returns the bus ids of a host's ranks, with "" on host memory.
func (r *runner) gpus(host int) []string {
	ids := make([]string, len(r.hosts[host].Ranks))
	for local, rank := range r.hosts[host].Ranks {
		if rank.GPU != nil && r.onGPUs() {
			ids[local] = *rank.GPU
		}
	}
	return ids
}

func (r *runner) allReduceIdeal(hosts []int) *results.Ideal {
	parts := make([]ideal.Part, len(hosts))
	for i, host := range hosts {
		parts[i] = ideal.Part{Node: r.nominal[host], GPUs: r.gpus(host)}
	}
	links := ideal.LinksOf(parts, r.Links)
	bound := links.Ideal(routine.AllReduce, "")
	// A sum on CPUs need not keep up with the link, nor need GPUs that reach it through one.
	if !r.onGPUs() || len(hosts) > 1 && r.Links.Inter == 0 && slices.ContainsFunc(parts, hostSetsSpeed) {
		return forReference(bound)
	}
	i := expectation(bound)
	if i != nil && len(hosts) > 1 { // NCCL may well choose a ring
		i.Usual = min(i.Usual, usualOfRing*links.Ideal(routine.AllReduce, "Ring").GBps/bound.GBps)
	}
	return i
}

// hostSetsSpeed reports whether a host's data has to cross a CPU or PCIe on its way to the network.
func hostSetsSpeed(p ideal.Part) bool {
	return p.Node.CrossesCPU(p.GPUs...) || p.Node.Intra(p.GPUs).Link == topo.PCIe
}

func (r *runner) transferIdeal(hosts diagnose.Match, local int) *results.Ideal {
	a, b := r.nominal[hosts[0]], r.nominal[hosts[1]]
	gpuA, gpuB := r.gpus(hosts[0])[local], r.gpus(hosts[1])[local]
	if domain := r.record.Hosts[hosts[0]].Domain; domain != "" && domain == r.record.Hosts[hosts[1]].Domain { // they do not use their NICs
		if r.Links.Intra > 0 {
			return withFloor(topo.Capacity{GBps: r.Links.Intra, Link: "--intra-bw"})
		}
		return withFloor(ideal.Weaker(a.ToSwitch(gpuA), b.ToSwitch(gpuB)))
	}
	bound := ideal.Weaker(a.OneNIC(gpuA), b.OneNIC(gpuB))
	if r.Links.Inter > 0 {
		bound = topo.Capacity{GBps: r.Links.Inter, Link: "--inter-bw"}
		if r.onGPUs() {
			bound.GBps /= float64(max(len(r.hosts[hosts[0]].Ranks), len(r.hosts[hosts[1]].Ranks)))
		}
		bound = a.CapByPCIe(b.CapByPCIe(bound, gpuB), gpuA)
	}
	switch {
	case a.CrossesCPU(gpuA) || b.CrossesCPU(gpuB):
		return forReference(bound)
	case bound.Link == topo.PCIe && len(a.RDMAPorts()) > 0: // GPUDirect RDMA comes near the rate of one PCIe link
		return withFloor(bound)
	default:
		return expectation(bound)
	}
}

// forReference returns an ideal that nothing is held to.
func forReference(bound topo.Capacity) *results.Ideal {
	if bound.Unknown != "" {
		return nil
	}
	return &results.Ideal{BusBW: bound.GBps, Link: bound.Link}
}

// withFloor returns an ideal whose usual efficiency is not known. Far below it is still a fault.
func withFloor(bound topo.Capacity) *results.Ideal {
	i := forReference(bound)
	if i != nil {
		i.Binding = true
	}
	return i
}

// expectation holds only NVLink, RDMA and what the user gave to a share of the ideal. What PCIe and
// plain Ethernet attain depends on the host.
func expectation(bound topo.Capacity) *results.Ideal {
	i := forReference(bound)
	switch {
	case i == nil:
	case i.Link == topo.NVLink:
		i.Usual, i.Binding = usualOnNVLink, true
	case topo.IsRDMA(i.Link), strings.HasPrefix(i.Link, "--"):
		i.Usual, i.Binding = usualOnNetwork, true
	}
	return i
}
