package preflight

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
	"gocomm/internal/topo"
)

// loneNode has four GPUs, each beside a 400 Gb/s port, and a slower port for storage.
func loneNode() survey.Host {
	h := survey.Host{Name: "h", Ranks: []survey.Rank{{Rank: 0}, {Rank: 1}}}
	for i := range 4 {
		place := topo.Place{PCIPath: []string{fmt.Sprint("root", i), fmt.Sprint("switch", i), "device"}}
		h.GPUs = append(h.GPUs, topo.GPU{
			BusID: fmt.Sprintf("0000:1%d:00.0", i), Name: "GPU", Place: place, NVLinks: []topo.NVLinks{{Count: 18, Peer: topo.SwitchPeer, GBpsEach: results.Some(25.0)}},
		})
		h.NICs = append(h.NICs, topo.NIC{Name: fmt.Sprint("mlx5_", i), Link: topo.InfiniBand, GBps: results.Some(50.0), Place: place})
	}
	h.NICs = append(h.NICs, topo.NIC{Name: "storage", Link: topo.RoCE, GBps: results.Some(12.5), LeftOut: topo.BesideFabric})
	return h
}

func outcome(c results.Check) string {
	parts := []string{c.Verdict}
	for _, cause := range c.Causes {
		parts = append(parts, cause.Title(len(c.Hosts)))
	}
	return strings.Join(parts, "; ") + " [" + c.Exclude + "]"
}

func TestALoneNodeHasTheSameOutcomeInEveryFormat(t *testing.T) {
	all, strict := results.Thresholds{Expected: results.Expected{GPUs: 4, NICs: 4, NVLinks: 18, NICGigabits: 400}}, results.Thresholds{Strict: true}
	expect := func(e results.Expected) results.Thresholds { return results.Thresholds{Expected: e} }
	sound := func(*survey.Host) {}
	narrow := func(h *survey.Host) { h.NarrowLinks = []topo.NarrowLink{{Device: "mlx5_0", Lanes: 8, SlotLanes: 16}} }
	noP2P := func(h *survey.Host) { h.NCCLSettings = map[string]string{"NCCL_P2P_DISABLE": "1"} }
	for i, c := range []struct {
		change     func(h *survey.Host)
		thresholds results.Thresholds
		want       string
	}{
		{sound, all, "healthy []"},
		{sound, strict, "healthy []"},
		{func(h *survey.Host) { h.GPUs[1].NVLinks[0].Count = 17 }, all, "unhealthy; GPU 0000:11:00.0 of h [h]"},
		{func(h *survey.Host) { h.NICs[2].GBps, h.NICs[2].LeftOut = results.Some(25.0), topo.BesideFabric }, all, "unhealthy; NIC mlx5_2 of h [h]"},
		{func(h *survey.Host) { h.NICs[2].GBps, h.NICs[2].LeftOut = nil, topo.Down }, results.Thresholds{}, "unhealthy; NIC mlx5_2 of h [h]"},
		{sound, expect(results.Expected{GPUs: 5}), "unhealthy; GPU of h [h]"},
		{sound, expect(results.Expected{NICs: 5}), "unhealthy; NIC of h [h]"},
		{sound, expect(results.Expected{NICGigabits: 800}), "unhealthy; NIC mlx5_0, mlx5_1, mlx5_2, mlx5_3 of h [h]"},
		{func(h *survey.Host) { h.GPUs = nil }, expect(results.Expected{NVLinks: 1}), "unhealthy; GPU of h [h]"},
		{func(h *survey.Host) { h.NICs = nil }, expect(results.Expected{NICGigabits: 1}), "unhealthy; NIC of h [h]"},
		{func(h *survey.Host) { h.GPUs, h.HiddenGPUs = h.GPUs[:2], 2 }, all, "inconclusive []"},
		{func(h *survey.Host) { h.GPUs[0].NVLinks = nil }, all, "inconclusive []"},
		{narrow, all, "healthy []"},
		{narrow, strict, "unhealthy; host h [h]"},
		{noP2P, strict, "unhealthy; setting NCCL_P2P_DISABLE, which affects h []"},
		{noP2P, results.Thresholds{Strict: true, MinBusBW: 500}, "unhealthy; setting NCCL_P2P_DISABLE, which affects h []"},
	} {
		h := loneNode()
		c.change(&h)
		nominal, _ := survey.Nominal([]survey.Host{h})
		measured := results.Measurement{BusBW: results.Some(400.0), Round: 1, Details: new(results.Details)}
		check := results.Check{Complete: true, Thresholds: c.thresholds, Inspection: Inspect([]survey.Host{h}, true)}
		check.Thresholds.Tolerance = results.DefaultTolerance
		check.Hosts = []results.CheckHost{{Name: h.Name, Ranks: []int{0, 1}, Inventory: h.Inventory(nominal[0])}}
		check.Within, check.Job = []results.WithinHost{{Host: h.Name, Measurement: measured}}, []results.JobMeasurement{{Ranks: 2, Nodes: 1, Measurement: measured}}
		check = diagnose.Diagnose(check)
		var asJSON, asCSV bytes.Buffer
		if check.WriteJSON(&asJSON) != nil || results.WriteCheckCSV(&asCSV, check) != nil {
			t.Fatal("cannot write the check")
		}
		got := []string{outcome(check)}
		for _, file := range []*bytes.Buffer{&asJSON, &asCSV} {
			read, err := reader.ReadCheck(file)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, outcome(diagnose.Diagnose(*read)))
		}
		if got[0] != c.want || got[1] != c.want || got[2] != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
