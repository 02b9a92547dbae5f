package topo

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func busID(gpu int) string { return fmt.Sprintf("0000:%xa:00.0", gpu) }

// alone is the network bandwidth of a group that has the node to itself.
func alone(n Node, ranks ...string) Capacity { return n.Inter([][]string{ranks}, 0) }

func drawPlace(t *rapid.T) Place {
	return Place{
		PCIPath:  rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 0, 3).Draw(t, "path"),
		NUMANode: rapid.Ptr(rapid.IntRange(0, 2), true).Draw(t, "NUMA node"),
	}
}

func drawNode(t *rapid.T) (n Node, totalGBps float64) {
	for gpu := range rapid.IntRange(1, 8).Draw(t, "GPUs") {
		n.GPUs = append(n.GPUs, GPU{BusID: busID(gpu), Place: drawPlace(t)})
	}
	for i := range rapid.IntRange(0, 10).Draw(t, "NICs") {
		gbps := rapid.Float64Range(0.1, 100).Draw(t, "speed")
		nic := NIC{Name: fmt.Sprint(i), GBps: &gbps, Place: drawPlace(t), LeftOut: Down}
		if rapid.Bool().Draw(t, "usable") {
			nic.LeftOut, totalGBps = "", totalGBps+gbps
		}
		n.NICs = append(n.NICs, nic)
	}
	return n, totalGBps
}

const rounding = 1e-6

func TestNoCapacityIsGivenOutTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, total := drawNode(t)
		rank := rapid.OneOf(rapid.Just(""), rapid.Map(rapid.IntRange(0, 7), busID)) // the node may not list them all
		groups := rapid.SliceOfN(rapid.SliceOfN(rank, 1, 4), 1, 8).Draw(t, "groups")
		var sum float64
		for i := range groups {
			share := n.Inter(groups, i).GBps
			sum += share
			if most := alone(n, groups[i]...).GBps; share > most+rounding || total > 0 && share <= 0 {
				t.Fatalf("group %d gets %g among the others, and %g alone", i, share, most)
			}
		}
		if merged := alone(n, slices.Concat(groups...)...).GBps; sum > total+rounding || math.Abs(sum-merged) > rounding {
			t.Fatalf("the groups get %g, and %g as one group, of %g", sum, merged, total)
		}
	})
}

func TestATransferCountsOnOneNIC(t *testing.T) {
	rate := 12.5
	n := Node{NICs: []NIC{{Link: EFA, GBps: &rate}, {Link: EFA, GBps: &rate}}}
	if got := n.OneNIC(""); got != (Capacity{GBps: rate, Link: EFA}) {
		t.Errorf("got %+v", got)
	}
}
