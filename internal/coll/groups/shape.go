package groups

import (
	"fmt"
	"slices"

	"gocomm/internal/words"
)

// Shape is a group's number of ranks, and of the nodes that they are on. Either is 0 if it is unknown.
type Shape struct {
	Ranks int `json:"ranks,omitempty"`
	Nodes int `json:"nodes,omitempty"`
}

func (s Shape) String() string {
	ranks, nodes := words.Count(s.Ranks, "rank"), words.Count(s.Nodes, "node")
	switch {
	case s.Nodes == 0:
		return ranks
	case s.Ranks == 0:
		return nodes
	}
	return ranks + " on " + nodes
}

// RanksPerNode is at least 1. It takes a group whose nodes are unknown to be on one.
func (s Shape) RanksPerNode() float64 { return max(float64(s.Ranks)/float64(max(s.Nodes, 1)), 1) }

// Shapes returns those of the groups that divide the job evenly, except for groups of one rank.
func (h Hosts) Shapes() (shapes []Shape, err error) {
	onHost, equal := h.ranksOnEach()
	if !equal {
		return nil, fmt.Errorf("the job's %d hosts have different numbers of ranks", len(onHost))
	}
	for nodes := 1; nodes <= len(onHost); nodes++ {
		for share := 1; share <= len(onHost[0]); share++ {
			if len(onHost)%nodes == 0 && len(onHost[0])%share == 0 && nodes*share > 1 {
				shapes = append(shapes, Shape{nodes * share, nodes})
			}
		}
	}
	return shapes, nil
}

// Fill returns as many groups of a shape as the job has room for. Each takes the same neighbouring
// ranks from neighbouring hosts. The shape's nodes must divide its ranks.
func (h Hosts) Fill(s Shape) (layout Layout) {
	onHost, _ := h.ranksOnEach()
	share := s.Ranks / s.Nodes
	onHost = slices.DeleteFunc(onHost, func(ranks []int) bool { return len(ranks) < share })
	for ; len(onHost) >= s.Nodes; onHost = onHost[s.Nodes:] {
		hosts := onHost[:s.Nodes]
		fewest := len(slices.MinFunc(hosts, func(a, b []int) int { return len(a) - len(b) }))
		for first := 0; first+share <= fewest; first += share {
			var group []int
			for _, ranks := range hosts {
				group = append(group, ranks[first:first+share]...)
			}
			slices.Sort(group)
			layout = append(layout, group)
		}
	}
	return layout
}
