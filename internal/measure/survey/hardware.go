package survey

import (
	"gocomm/internal/job"
	"gocomm/internal/topo"
	"gocomm/internal/topo/discover"
	"gocomm/internal/topo/ideal"
)

// Hardware reads what the ideal needs. All ranks call it, with their GPU's bus id
// if they have one, and their NCCL_* settings.
func Hardware(j *job.Job, gpu string, settings map[string]string, overrides ideal.Overrides) (*ideal.Hardware, error) {
	type report struct {
		GPU  string
		Node *topo.Node
	}
	own := report{GPU: gpu}
	needsGPUs, needsNICs := gpu != "" && overrides.Intra == 0, j.Hosts > 1 && overrides.Inter == 0
	if (needsGPUs || needsNICs) && (j.LocalRank == 0 || gpu != "" && seesPartOfHost(j)) {
		if gpu == "" {
			settings = nil // MPI does not read them
		}
		node := discover.Host(settings, gpu != "")
		own.Node = &node
	}
	reports, err := job.Gather(j, own)
	h := &ideal.Hardware{Overrides: overrides, Hosts: j.HostOf}
	if err != nil || j.Rank != 0 {
		return h, err
	}
	nodes := make([]topo.Node, j.Hosts)
	for rank, r := range reports {
		h.GPUs = append(h.GPUs, r.GPU)
		switch node := &nodes[j.HostOf[rank]]; {
		case r.Node == nil:
		case node.GPUs == nil: // the host's first rank
			*node = *r.Node
		default:
			node.AddGPUs(*r.Node)
		}
	}
	h.Nodes, _ = topo.Nominal(nodes)
	return h, nil
}
