package ideal

import (
	"slices"

	"gocomm/internal/coll/groups"
	"gocomm/internal/job"
	"gocomm/internal/topo"
)

// Overrides are the bandwidths that the user gave, in GB/s. 0 leaves one to discovery.
type Overrides struct{ Intra, Inter float64 }

// Hardware is what the job's links would be without their faults. Only rank 0's has the hosts.
type Hardware struct {
	overrides Overrides
	hosts     groups.Hosts
	// gpus holds each rank's bus id, or "" on host memory.
	gpus  []string
	nodes []topo.Node
}

// Discover reads the hardware, once for each host. All ranks call it, with their GPU's bus id if they
// have one, and their NCCL_* settings.
func Discover(j *job.Job, gpu string, settings map[string]string, overrides Overrides) (*Hardware, error) {
	type report struct {
		GPU  string
		Node *topo.Node
	}
	own := report{GPU: gpu}
	needsGPUs, needsNICs := gpu != "" && overrides.Intra == 0, j.Hosts > 1 && overrides.Inter == 0
	if j.LocalRank == 0 && (needsGPUs || needsNICs) {
		if gpu == "" {
			settings = nil // MPI does not read them
		}
		node := topo.Discover(settings, gpu != "")
		own.Node = &node
	}
	reports, err := job.Gather(j, own)
	h := &Hardware{overrides: overrides, hosts: j.HostOf}
	if err != nil || j.Rank != 0 {
		return h, err
	}
	nodes := make([]topo.Node, j.Hosts)
	for rank, r := range reports {
		h.gpus = append(h.gpus, r.GPU)
		if r.Node != nil {
			nodes[j.HostOf[rank]] = *r.Node
		}
	}
	h.nodes, _ = topo.Nominal(nodes)
	return h, nil
}

// Links returns the links of each group of a layout on rank 0, and nil on the others.
func (h *Hardware) Links(layout groups.Layout) []Links {
	if h.nodes == nil {
		return nil
	}
	members := make([][]member, len(h.nodes))
	for group, ranks := range layout {
		gpus := map[int][]string{}
		for _, rank := range ranks {
			gpus[h.hosts[rank]] = append(gpus[h.hosts[rank]], h.gpus[rank])
		}
		for host := range gpus {
			members[host] = append(members[host], member{group, gpus[host], len(gpus) > 1})
		}
	}
	links := make([]Links, len(layout))
	for host, node := range h.nodes {
		for i, s := range shares(node, members[host], h.overrides) {
			l := &links[members[host][i].group]
			l.shares = append(l.shares, s)
		}
	}
	return links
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
	HostMemory   bool
	Fabric       string
}

// shares returns one for each member.
func shares(node topo.Node, members []member, overrides Overrides) (all []share) {
	var crossing [][]string // the GPUs of the members that use the network
	var crossingShares []int
	for i, m := range members {
		if m.usesNetwork {
			crossing, crossingShares = append(crossing, m.gpus), append(crossingShares, i)
		}
		s := share{Ranks: len(m.gpus), Intra: topo.Capacity{GBps: overrides.Intra, Link: "--intra-bw"}}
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
			s.Inter, s.Fabric = node.Inter(crossing, i), node.Fabric
		}
	}
	return all
}
