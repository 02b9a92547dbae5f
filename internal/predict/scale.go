package predict

import (
	"math"

	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
)

// scaling turns the time of a call on a measured group into that on another, over the same kind of link.
// docs/predict.md states the model.
type scaling struct {
	steps float64 // multiplies the latency
	load  float64 // multiplies the rest
}

var unscaled = scaling{1, 1}

// newScaling lets a group use one NIC for each of its ranks on a node, up to maxNICs if that is above 0.
func newScaling(r routine.Routine, from, to groups.Shape, maxNICs int) scaling {
	switch {
	case from.Nodes == 0:
		to.Nodes = 0
	case from.Ranks == 0 && to.Ranks == 0:
		from.Ranks, to.Ranks = from.Nodes, to.Nodes
	case from.Ranks == 0:
		from.Ranks = int(to.RanksPerNode()) * from.Nodes
	case to.Ranks == 0:
		to.Ranks = int(from.RanksPerNode()) * to.Nodes
	}
	if from.Ranks < 2 || to.Ranks < 2 {
		return unscaled
	}
	return scaling{steps(r, to) / steps(r, from), load(r, to, maxNICs) / load(r, from, maxNICs)}
}

// steps counts the transfers that a small call makes one after another.
func steps(r routine.Routine, g groups.Shape) float64 {
	switch r {
	case routine.SendRecv:
		return 1
	case routine.AllReduce: // NCCL's tree: a chain within each node, and a binary tree between them
		return 2 * (g.RanksPerNode() - 1 + math.Log2(float64(max(g.Nodes, 1))))
	}
	return float64(g.Ranks - 1)
}

// load is the bytes that cross the busiest link for each byte of the buffer.
func load(r routine.Routine, g groups.Shape, maxNICs int) float64 {
	if g.Nodes <= 1 || r == routine.SendRecv {
		return r.BusFactor(g.Ranks)
	}
	nics := g.RanksPerNode()
	if maxNICs > 0 {
		nics = min(nics, float64(maxNICs))
	}
	remote := 1 - 1/float64(g.Nodes) // the share of a rank's buffer that is for other nodes
	switch r.Flow() {
	case routine.Exchange:
		return remote * g.RanksPerNode() / nics
	case routine.Direct: // all of it goes through the root's NIC
		return remote
	}
	return r.BusFactor(g.Ranks) / nics
}

func (s scaling) apply(time, latency float64) float64 {
	if s == unscaled {
		return time
	}
	latency = min(latency, time)
	return s.steps*latency + s.load*(time-latency)
}
