package check

import (
	"fmt"
	"math"
	"testing"

	"gocomm/internal/backend"
	"gocomm/internal/backend/gpu"
	"gocomm/internal/check/diagnose"
	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/topo/fabric"
)

type onGPUs struct{ backend.Backend }

func (onGPUs) Info() backend.Info { return backend.Info{Backend: backend.NCCL} }

// cluster has three hosts of eight H100s, each on a PCIe switch of its own. The first GPUs have a NIC beside them.
func cluster(nics int, gbps float64, change func(*topo.GPU)) *runner {
	var h survey.Host
	for i := range 8 {
		id, bridge := fmt.Sprintf("0000:%da:00.0", i), fmt.Sprint("switch", i)
		g := topo.GPU{
			BusID: id, Place: topo.Place{PCIPath: []string{bridge, id}}, PCIeGeneration: results.Some(5), PCIeLanes: results.Some(16),
			NVLinks: []topo.NVLinks{{Count: 18, Peer: topo.SwitchPeer, GBpsEach: results.Some(25.0)}},
		}
		change(&g)
		h.GPUs, h.Ranks = append(h.GPUs, g), append(h.Ranks, survey.Rank{GPU: &id})
		if i < nics {
			h.NICs = append(h.NICs, topo.NIC{Name: bridge, Link: topo.InfiniBand, GBps: &gbps, Place: topo.Place{PCIPath: []string{bridge, "nic"}}})
		}
	}
	r := &runner{backend: onGPUs{}, hosts: []survey.Host{h, h, h}, nominal: []topo.Node{h.Node, h.Node, h.Node}}
	for host := range r.hosts {
		r.record.Hosts = append(r.record.Hosts, results.CheckHost{Name: fmt.Sprint("h", host), Location: fabric.Location{Rails: r.railsOf(host)}})
	}
	return r
}

func unchanged(*topo.GPU) {}

func TestNothingIsHeldToARateThatItCannotReach(t *testing.T) {
	pair, all := diagnose.Match{0, 1}, []int{0, 1, 2}
	oneNIC, given := cluster(1, 50, unchanged), cluster(8, 50, unchanged)
	given.Links.Inter = 8 * 100
	noNVLink := cluster(8, 12.5, func(g *topo.GPU) { g.NVLinks = []topo.NVLinks{} })
	noNVLink.hosts[0].Ranks = noNVLink.hosts[0].Ranks[:2]
	oldSlots := cluster(8, 50, func(g *topo.GPU) { g.PCIeGeneration = results.Some(4) })
	for name, c := range map[string]struct {
		got  *results.Ideal
		want results.Ideal
	}{
		"beside the NIC":      {oneNIC.transferIdeal(pair, 0), results.Ideal{BusBW: 50, Link: topo.InfiniBand, Usual: 73, Binding: true}},
		"far from the NIC":    {oneNIC.transferIdeal(pair, 1), results.Ideal{BusBW: 50, Link: topo.InfiniBand}},
		"a job that relays":   {oneNIC.allReduceIdeal(all), results.Ideal{BusBW: 71.9, Link: topo.InfiniBand, Usual: 62.6, Binding: true}},
		"a job on PCIe":       {noNVLink.allReduceIdeal(all), results.Ideal{BusBW: 35.4, Link: topo.InfiniBand}},
		"a slower PCIe link":  {oldSlots.transferIdeal(pair, 0), results.Ideal{BusBW: 31.5, Link: topo.PCIe, Binding: true}},
		"a given rate beyond": {given.transferIdeal(pair, 0), results.Ideal{BusBW: 63, Link: topo.PCIe, Binding: true}},
	} {
		got := *c.got
		got.BusBW, got.Usual = math.Round(10*got.BusBW)/10, math.Round(10*got.Usual)/10
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestARailIsSlowByDesignOnlyIfItCrossesTheCPU(t *testing.T) {
	for nics, want := range map[int]string{1: results.Healthy, 8: results.Unhealthy} {
		r := cluster(nics, 50, unchanged)
		for _, hosts := range []diagnose.Match{{0, 1}, {1, 2}, {2, 0}} {
			for local, busBW := range []float64{48, 12, 9} {
				m := results.Measurement{BusBW: &busBW, Round: 1, Details: &results.Details{Ideal: r.transferIdeal(hosts, local)}}
				r.record.Pairs = append(r.record.Pairs, results.HostPair{A: &r.record.Hosts[hosts[0]].Name, B: &r.record.Hosts[hosts[1]].Name, LocalRank: local, Measurement: m})
			}
		}
		if got := diagnose.Pass(r.record, results.Thresholds{Tolerance: 10}); got.Verdict != want {
			t.Errorf("with %d NICs: %s: %+v", nics, got.Verdict, got.Findings)
		}
	}
}

func TestOnlyGPUsBesideANICNeedGPUDirect(t *testing.T) {
	for nics, want := range map[int]bool{0: false, 1: true, 2: false} {
		h := cluster(max(nics, 1), 50, unchanged).record.Hosts[0]
		h.Ranks = []int{0, 1, 2}
		if nics == 0 {
			h.Rails[0].Via = fabric.ViaCPU
		}
		if got := hostTransport(h, func(rank int) gpu.Transport { return gpu.Transport{Name: "IB", GPUDirect: rank == 0} }); got.GPUDirect != want {
			t.Errorf("with %d GPUs beside a NIC: %+v", nics, got)
		}
	}
}
