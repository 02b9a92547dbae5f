package discover

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/topo"
)

// design is a kind of host with eight GPUs.
type design struct {
	nvLinks func(gpu int) []topo.NVLinks
	// The NICs are spread evenly over the PCIe switches. With no switch, all devices hang on two NUMA nodes.
	switches, nics int
}

func some[T any](value T) *T { return &value }

func drawDesign(t *rapid.T) design {
	shape := rapid.SampledFrom([][2]int{{8, 8}, {4, 8}, {4, 4}, {8, 32}, {0, 8}, {2, 2}}).Draw(t, "switches and NICs")
	wiring := rapid.SampledFrom([]func(int) []topo.NVLinks{
		func(int) []topo.NVLinks {
			return []topo.NVLinks{{Count: 18, Peer: topo.SwitchPeer, GBpsEach: some(25.0)}}
		},
		func(gpu int) []topo.NVLinks {
			return []topo.NVLinks{{Count: 12, Peer: sysfsID(gpu ^ 1), GBpsEach: some(25.0)}}
		},
		func(gpu int) []topo.NVLinks {
			return []topo.NVLinks{{Count: 2, Peer: sysfsID(gpu ^ 1), GBpsEach: some(25.0)}, {Count: 2, Peer: sysfsID(gpu ^ 2), GBpsEach: some(25.0)}, {Count: 2, Peer: sysfsID(gpu ^ 4), GBpsEach: some(25.0)}}
		},
		func(int) []topo.NVLinks { return []topo.NVLinks{} },
	}).Draw(t, "wiring")
	return design{wiring, shape[0], shape[1]}
}

func (d design) place(i, count int) topo.Place {
	p := topo.Place{NUMANode: some(2 * i / count)}
	if d.switches > 0 {
		p.PCIPath = []string{fmt.Sprint("switch", d.switches*i/count)}
	}
	return p
}

func (d design) build() (n topo.Node) {
	n.DriverVersion = "550"
	for i := range 8 {
		n.GPUs = append(n.GPUs, topo.GPU{BusID: sysfsID(i), Name: "GPU", Place: d.place(i, 8), PCIeGeneration: some(5), PCIeLanes: some(16), NVLinks: d.nvLinks(i)})
	}
	for i := range d.nics {
		n.NICs = append(n.NICs, topo.NIC{Name: fmt.Sprint("mlx5_", i), Link: topo.InfiniBand, GBps: some(50.0), Place: d.place(i, d.nics)})
	}
	n.NICs = append(n.NICs, topo.NIC{Name: "storage", Link: topo.RoCE, GBps: some(12.5), Place: topo.Place{NUMANode: some(0)}})
	return n
}

// discovered leaves out the ports that discovery would.
func discovered(n topo.Node) topo.Node {
	var ports []*port
	for _, nic := range n.NICs {
		ports = append(ports, &port{NIC: nic})
	}
	keepFabric(ports)
	n.NICs = nil
	for _, p := range ports {
		n.NICs = append(n.NICs, p.NIC)
	}
	return n
}

// degrade harms one part, and reports whether it found any. Without peers, it harms only what siblings can show.
func degrade(t *rapid.T, n *topo.Node, hasPeers bool) bool {
	spared, sparedNICs := 1, max(1, len(n.NICs)/8) // those of the first GPU
	if hasPeers {
		spared, sparedNICs = 0, 0
	}
	index := rapid.IntRange(spared, len(n.GPUs)-1).Draw(t, "GPU")
	g, nic := &n.GPUs[index], &n.NICs[rapid.IntRange(sparedNICs, len(n.NICs)-2).Draw(t, "NIC")]
	shows := hasPeers || len(g.NVLinks) > 0 && g.NVLinks[0].Peer == topo.SwitchPeer
	switch harm := rapid.IntRange(0, 6).Draw(t, "harm"); {
	case harm == 0 && shows && len(g.NVLinks) > 0:
		lost := rapid.IntRange(1, g.NVLinks[0].Count).Draw(t, "links")
		g.InactiveNVLinks += lost
		g.NVLinks[0].Count -= lost
		g.NVLinks = slices.DeleteFunc(g.NVLinks, func(l topo.NVLinks) bool { return l.Count == 0 })
	case harm == 1 && len(g.NVLinks) > 0:
		g.NVLinks[0].GBpsEach = some(*g.NVLinks[0].GBpsEach / 2)
	case harm == 2 && shows:
		g.PCIeLanes = some(max(1, *g.PCIeLanes/2))
	case harm == 3 && nic.GBps != nil:
		nic.GBps = some(*nic.GBps / 2)
	case harm == 4:
		nic.GBps, nic.LeftOut, nic.Cable = nil, topo.Down, topo.CablePresent
	case harm == 5 && hasPeers:
		nic.GBps, nic.LeftOut, nic.Cable = nil, topo.Down, topo.CableAbsent
	case harm == 6 && hasPeers && len(n.GPUs) > 2:
		n.GPUs = slices.Delete(n.GPUs, index, index+1)
	default:
		return false
	}
	return true
}

// The efficiency of a given bandwidth can rise only if its ideal falls.
func TestNoHarmLowersAnIdealOrHidesAFault(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawDesign(t)
		harmed, healthy := d.build(), discovered(d.build())
		peers := slices.Repeat([]topo.Node{healthy}, rapid.SampledFrom([]int{0, 2, 5}).Draw(t, "peers"))
		isHarmed := false
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			nominal, faults := topo.Nominal(append([]topo.Node{discovered(harmed)}, peers...))
			if len(faults[0]) > 0 != isHarmed || len(messages(faults[1:])) > 0 {
				t.Fatalf("harmed is %v, and the faults are %q", isHarmed, messages(faults))
			}
			var all []string
			for _, g := range harmed.GPUs {
				all = append(all, g.BusID)
			}
			for _, group := range [][]string{all, all[:2], all[len(all)-2:]} {
				intra, inter := nominal[0].Intra(group), alone(nominal[0], group...)
				if intra.GBps < healthy.Intra(group).GBps || inter.GBps < alone(healthy, group...).GBps {
					t.Fatalf("%v has %v and %v, and had %v and %v", group, intra, inter, healthy.Intra(group), alone(healthy, group...))
				}
			}
			isHarmed = degrade(t, &harmed, len(peers) > 0) || isHarmed
		}
	})
}
