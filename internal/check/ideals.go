package check

import (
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
	bound := ideal.LinksOf(parts, r.Links).Ideal(routine.AllReduce, "")
	if bound.Unknown == "" && !r.onGPUs() { // a sum on CPUs need not keep up with the link
		return &results.Ideal{BusBW: bound.GBps, Link: bound.Link}
	}
	return expectation(bound)
}

func (r *runner) transferIdeal(hosts diagnose.Match, local int) *results.Ideal {
	a, b := r.nominal[hosts[0]], r.nominal[hosts[1]]
	domain := r.record.Hosts[hosts[0]].Domain
	switch {
	case domain != "" && domain == r.record.Hosts[hosts[1]].Domain: // they do not use their NICs
		return nil
	case r.Links.Inter > 0 && r.onGPUs():
		ranks := max(len(r.hosts[hosts[0]].Ranks), len(r.hosts[hosts[1]].Ranks))
		return expectation(topo.Capacity{GBps: r.Links.Inter / float64(ranks), Link: "--inter-bw"})
	case r.Links.Inter > 0:
		return expectation(topo.Capacity{GBps: r.Links.Inter, Link: "--inter-bw"})
	}
	return expectation(ideal.Weaker(a.OneNIC(r.gpus(hosts[0])[local]), b.OneNIC(r.gpus(hosts[1])[local])))
}

// expectation holds only NVLink, RDMA and what the user gave to a share of the ideal. What PCIe and
// plain Ethernet attain depends on the host.
func expectation(bound topo.Capacity) *results.Ideal {
	if bound.Unknown != "" {
		return nil
	}
	i := &results.Ideal{BusBW: bound.GBps, Link: bound.Link}
	switch {
	case i.Link == topo.NVLink:
		i.Usual, i.Binding = usualOnNVLink, true
	case topo.IsRDMA(i.Link), strings.HasPrefix(i.Link, "--"):
		i.Usual, i.Binding = usualOnNetwork, true
	}
	return i
}
