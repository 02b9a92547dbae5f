// Package ideal finds the bus bandwidth that the hardware would allow a group of ranks.
package ideal

import (
	"slices"

	"gocomm/internal/coll/groups"
	"gocomm/internal/topo"
)

// Overrides are the bandwidths that the user gave, in GB/s. 0 leaves one to discovery.
type Overrides struct{ Intra, Inter float64 }

// Hardware is what a job's links would be without their faults.
type Hardware struct {
	Overrides Overrides
	Hosts     groups.Hosts
	// GPUs holds each rank's bus id, or "" on host memory.
	GPUs []string
	// Nodes is nil on every rank but the first.
	Nodes []topo.Node
}

// Links returns the links of each group of a layout on rank 0, and nil on the others.
func (h *Hardware) Links(layout groups.Layout) []Links {
	if h.Nodes == nil {
		return nil
	}
	members := make([][]member, len(h.Nodes))
	for group, ranks := range layout {
		gpus := map[int][]string{}
		for _, rank := range ranks {
			gpus[h.Hosts[rank]] = append(gpus[h.Hosts[rank]], h.GPUs[rank])
		}
		for host := range gpus {
			members[host] = append(members[host], member{group, gpus[host], len(gpus) > 1})
		}
	}
	links := make([]Links, len(layout))
	for host, node := range h.Nodes {
		for i, s := range shares(node, members[host], h.Overrides) {
			l := &links[members[host][i].group]
			l.shares = append(l.shares, s)
		}
	}
	return links
}

// Part is one host's share of a group: its nominal hardware, and each rank's bus id, or "" on host memory.
type Part struct {
	Node topo.Node
	GPUs []string
}

// LinksOf returns the links of a group that has its hosts to itself, from hardware already read.
func LinksOf(parts []Part, overrides Overrides) (l Links) {
	for _, p := range parts {
		l.shares = append(l.shares, shares(p.Node, []member{{gpus: p.GPUs, usesNetwork: len(parts) > 1}}, overrides)...)
	}
	return l
}

// member is a group's ranks on one host.
type member struct {
	group       int
	gpus        []string
	usesNetwork bool
}

// share is what one host gives one group.
type share struct {
	Ranks        int
	Intra, Inter topo.Capacity
	OnGPUs       bool
	// HostMemory means that the ranks have no GPU, and no link rate was given for them.
	HostMemory bool
	Fabric     string
}

// shares returns one for each member.
func shares(node topo.Node, members []member, overrides Overrides) (all []share) {
	var crossing [][]string // the GPUs of the members that use the network
	var crossingShares []int
	for i, m := range members {
		if m.usesNetwork {
			crossing, crossingShares = append(crossing, m.gpus), append(crossingShares, i)
		}
		s := share{Ranks: len(m.gpus), OnGPUs: m.gpus[0] != "", Intra: topo.Capacity{GBps: overrides.Intra, Link: "--intra-bw"}}
		if overrides.Intra == 0 {
			s.Intra, s.HostMemory = node.Intra(m.gpus), m.gpus[0] == ""
		}
		all = append(all, s)
	}
	users := len(slices.Concat(crossing...))
	for i, k := range crossingShares {
		s := &all[k]
		s.Inter = topo.Capacity{GBps: overrides.Inter * (float64(s.Ranks) / float64(users)), Link: "--inter-bw"}
		if overrides.Inter == 0 {
			s.Inter, s.Fabric = node.CapByPCIe(node.Inter(crossing, i), crossing[i]...), node.Fabric
		}
	}
	return all
}
