// Package bw is the arithmetic of a bandwidth benchmark: message sizes, sweeps over them,
// algorithm and bus bandwidth as nccl-tests defines them, and the most that a cluster's links allow.
//
// Sizes are in bytes, times in microseconds and bandwidths in 10⁹ bytes per second.
package bw

import (
	"fmt"

	"gocomm/internal/coll/routine"
)

// Algorithm returns the algorithm bandwidth of a call: the size of its larger buffer over its time.
func Algorithm(bytes int64, microseconds float64) float64 {
	return float64(bytes) / microseconds / 1e3
}

// Bus turns the algorithm bandwidth of a routine, such as "allreduce", into bus bandwidth: a value
// that does not depend on the number of ranks, and so can be compared with the speed of a link.
func Bus(routineName string, algorithm float64, ranks int) (float64, error) {
	r, err := routine.ParseUneven(routineName)
	if err != nil {
		return 0, err
	}
	if ranks < 1 {
		return 0, fmt.Errorf("bus bandwidth needs at least one rank, not %d", ranks)
	}
	return algorithm * r.BusFactor(ranks), nil
}
