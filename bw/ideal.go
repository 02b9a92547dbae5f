package bw

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"gocomm/internal/coll/routine"
)

// Cluster describes a group of ranks and its links. Bandwidths are one way.
type Cluster struct {
	Ranks, Nodes int
	// Intra is one rank's bandwidth to the others of its node. One rank per node does not need it.
	Intra float64
	// Inter is one node's bandwidth to the other nodes. One node does not need it.
	Inter float64
}

// Limits are the bus bandwidths that the links within nodes, and those between nodes, would each
// allow. Links that carry nothing allow +Inf.
type Limits struct{ Intra, Inter float64 }

// Ideal returns the ideal bus bandwidth: the lower limit.
func (l Limits) Ideal() float64 { return min(l.Intra, l.Inter) }

// Limits returns what c's links allow a routine, such as "allreduce". It assumes equal nodes, a
// non-blocking fabric, no latency, and no reduction inside switches. The error says why there is no
// ideal, as for gather, scatter and sendrecv.
func (c Cluster) Limits(routineName string) (Limits, error) {
	r, err := routine.ParseUneven(routineName)
	if err == nil {
		err = c.check(r)
	}
	if err != nil {
		return Limits{}, err
	}
	n, q := float64(c.Ranks), float64(c.Nodes)
	// Of the n - 1 transfers that reach every rank, only q - 1 need cross the network.
	l := Limits{Intra: c.Intra * ((n - 1) / (n - q)), Inter: c.Inter * (q * (n - 1) / (n * (q - 1)))}
	switch perNode := n / q; r.Flow() {
	case routine.Chain:
		l = Limits{c.Intra, c.Inter}
	case routine.Exchange:
		l.Inter = c.Inter * ((n - 1) / (perNode * (n - perNode)))
	}
	if c.Ranks == c.Nodes {
		l.Intra = math.Inf(1)
	}
	if c.Nodes == 1 {
		l.Inter = math.Inf(1)
	}
	return l, nil
}

// NCCLLimits is Limits for the algorithm that NCCL runs, given its NCCL_ALGO or "". A ring sends all its
// data through each node's NICs, so its bus bandwidth is at most theirs. An allgather and a reducescatter
// have no tree, so they run on a ring unless the setting says otherwise.
func (c Cluster) NCCLLimits(routineName, algorithm string) (Limits, error) {
	l, err := c.Limits(routineName)
	if err != nil || c.Nodes == 1 {
		return l, err
	}
	r, _ := routine.ParseUneven(routineName) // Limits has accepted it
	algorithm = strings.ToLower(algorithm)
	hasOther := r == routine.AllReduce || strings.HasPrefix(algorithm, "nvls") || strings.HasPrefix(algorithm, "collnet")
	if r.Flow() == routine.Ring && (algorithm == "ring" || !hasOther) {
		l.Inter = c.Inter
	}
	return l, nil
}

func (c Cluster) check(r routine.Routine) error {
	switch {
	case c.Nodes < 1 || c.Ranks < c.Nodes:
		return fmt.Errorf("%d ranks cannot span %d nodes", c.Ranks, c.Nodes)
	case r.Flow() == routine.Direct:
		return fmt.Errorf("%s is bound by the links of single ranks, not by a node's", r)
	case c.Ranks == 1:
		return errors.New("one rank uses no link")
	case r.Flow() == routine.Exchange && c.Ranks%c.Nodes != 0:
		return fmt.Errorf("%s has a formula only for equal nodes", r)
	case c.Ranks > c.Nodes && !(c.Intra > 0):
		return errors.New("the bandwidth within a node is unknown")
	case c.Nodes > 1 && !(c.Inter > 0):
		return errors.New("the bandwidth between nodes is unknown")
	}
	return nil
}
