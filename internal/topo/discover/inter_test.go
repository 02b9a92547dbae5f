package discover

import (
	"slices"
	"testing"

	"gocomm/internal/topo"
)

func eachGPU() [][]string { return slices.Collect(slices.Chunk(allEight, 1)) }

func TestGroupsGetTheirNearestNICs(t *testing.T) {
	s := newTree(t).eightGPUs().rails(400)
	n := s.discover(h100())
	expect(t, "the node", shares(n, allEight), []float64{400})
	expect(t, "two GPUs alone", shares(n, ids(0, 1)), []float64{100})
	expect(t, "rails", shares(n, eachGPU()...), slices.Repeat([]float64{50}, 8))
	expect(t, "host memory", shares(n, []string{""}, []string{"", "", ""}), []float64{100, 300})
	expect(t, "no ranks", alone(n), topo.Capacity{Unknown: "the group has no rank on this node"})

	s.rdmaDown("mlx5_1")
	n = s.discover(h100())
	expect(t, "the node, a port down", shares(n, allEight), []float64{350})
	expect(t, "rails, a port down", shares(n, eachGPU()...), []float64{37.5, 37.5, 37.5, 37.5, 50, 50, 50, 50})

	n = s.discover(h100(), "NCCL_IB_HCA=mlx5_0")
	expect(t, "rails on one NIC", shares(n, eachGPU()...), slices.Repeat([]float64{6.25}, 8))
}

func shares(n topo.Node, groups ...[]string) (gbps []float64) {
	for i := range groups {
		gbps = append(gbps, n.Inter(groups, i).GBps)
	}
	return gbps
}
