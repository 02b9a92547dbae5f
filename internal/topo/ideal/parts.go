package ideal

import "gocomm/internal/topo"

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
