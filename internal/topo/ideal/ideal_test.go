package ideal

import (
	"math"
	"strings"
	"testing"

	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/topo"
)

func hosts(n, gpusEach int) (parts []Part) {
	for range n {
		parts = append(parts, Part{GPUs: strings.Fields(strings.Repeat("gpu ", gpusEach))})
	}
	return parts
}

func TestTheIdealIsSetByTheWeakerLink(t *testing.T) {
	for name, c := range map[string]struct {
		parts []Part
		given Overrides
		want  topo.Capacity
	}{
		"one host":     {hosts(1, 8), Overrides{Intra: 450}, topo.Capacity{GBps: 450, Link: "--intra-bw"}},
		"fast network": {hosts(2, 8), Overrides{450, 400}, topo.Capacity{GBps: 450 * 15.0 / 14, Link: "--intra-bw"}},
		"slow network": {hosts(2, 8), Overrides{450, 50}, topo.Capacity{GBps: 50 * 15.0 / 8, Link: "--inter-bw"}},
		"one GPU each": {hosts(4, 1), Overrides{Inter: 25}, topo.Capacity{GBps: 25, Link: "--inter-bw"}},
	} {
		got := LinksOf(c.parts, c.given).Ideal(routine.AllReduce, "")
		if math.Abs(got.GBps-c.want.GBps) > 1e-9 || got.Link != c.want.Link || got.Unknown != "" {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAnUnknownIdealSaysWhy(t *testing.T) {
	sharedFabric := Links{[]share{{Ranks: 4, Fabric: "rack"}, {Ranks: 4, Fabric: "rack"}}}
	for want, got := range map[string]topo.Capacity{
		"give --intra-bw":        LinksOf(hosts(2, 8), Overrides{Inter: 50}).Ideal(routine.AllReduce, ""),
		"give --inter-bw":        LinksOf(hosts(2, 8), Overrides{Intra: 450}).Ideal(routine.AllReduce, ""),
		"host memory":            LinksOf([]Part{{GPUs: []string{"", ""}}}, Overrides{}).Ideal(routine.AllReduce, ""),
		"only for equal nodes":   LinksOf(append(hosts(1, 6), hosts(1, 2)...), Overrides{450, 50}).Ideal(routine.AllToAll, ""),
		"share an NVLink fabric": sharedFabric.Ideal(routine.AllReduce, ""),
	} {
		if got.GBps != 0 || !strings.Contains(got.Unknown, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestGroupsThatRunAtOnceShareAHostsNetwork(t *testing.T) {
	h := Hardware{Overrides{450, 100}, groups.Hosts{0, 0, 1, 1}, []string{"a", "b", "a", "b"}, make([]topo.Node, 2)}
	for want, layout := range map[float64]groups.Layout{50: {{0, 2}, {1, 3}}, 100: {{0, 2}}, 450: {{0, 1}, {2, 3}}} {
		links := h.Links(layout)
		for i := range layout {
			if got := links[i].Ideal(routine.AllReduce, ""); got.GBps != want {
				t.Errorf("group %d of %v: got %+v, want %g", i, layout, got, want)
			}
		}
	}
}
