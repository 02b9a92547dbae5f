package bw

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func near(got, want float64) bool { return math.Abs(got/want-1) < 1e-12 }

func TestBandwidthMatchesTheReference(t *testing.T) { matchReference(t, "testdata/bandwidth.json") }

func TestBandwidthMatchesTheReferenceOnSharedData(t *testing.T) {
	const all = "../../shared/data/reference/bandwidth.json"
	if _, err := os.Stat(all); err != nil {
		t.Skip("needs ../shared")
	}
	matchReference(t, all)
}

// The files hold values computed by Fixstars AIBooster's NCCL benchmark.
func matchReference(t *testing.T, path string) {
	var cases []struct {
		Op           string
		World        int
		Bytes        int64
		PerNode      int     `json:"gpus_per_node"`
		Intra        float64 `json:"nvlink_gb_s"`
		Inter        float64 `json:"node_nic_gb_s"`
		Time         float64 `json:"time_us"`
		AlgBW        float64 `json:"algbw_gb_s"`
		BusBW        float64 `json:"busbw_gb_s"`
		Ideal        float64 `json:"ideal_gb_s"`
		EfficiencyPC float64 `json:"efficiency_pct"`
	}
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &cases); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for _, c := range cases {
		algorithm := Algorithm(c.Bytes, c.Time)
		bus, _ := Bus(c.Op, algorithm, c.World)
		limits, err := Cluster{c.World, max(c.World/c.PerNode, 1), c.Intra, c.Inter}.Limits(c.Op)
		ideal := limits.Ideal()
		if err != nil || !near(algorithm, c.AlgBW) || !near(bus, c.BusBW) || !near(ideal, c.Ideal) || !near(100*bus/ideal, c.EfficiencyPC) {
			t.Errorf("%+v: got %v, %v and %v, %v", c, algorithm, bus, ideal, err)
		}
	}
}

func TestIdealOfEachFlow(t *testing.T) {
	for _, c := range []struct {
		routine string
		Cluster
		want float64
	}{
		{"allreduce", Cluster{16, 2, 450, 400}, 450 * 15.0 / 14},
		{"allreduce", Cluster{16, 2, 450, 100}, 187.5},
		{"allgather", Cluster{4, 4, 0, 50}, 50},
		{"broadcast", Cluster{16, 2, 450, 400}, 400},
		{"reduce", Cluster{16, 2, 300, 400}, 300},
		{"broadcast", Cluster{2, 2, 1, 50}, 50},
		{"alltoall", Cluster{16, 2, 450, 400}, 93.75},
		{"alltoall", Cluster{8, 1, 450, 0}, 450},
		{"alltoall", Cluster{4, 4, 0, 50}, 50},
		{"allreduce", Cluster{4, 2, math.Inf(1), 10}, 15},
	} {
		if got, err := c.Limits(c.routine); err != nil || !near(got.Ideal(), c.want) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestNoIdealComesWithItsReason(t *testing.T) {
	for want, c := range map[string]struct {
		routine string
		Cluster
	}{
		"single ranks": {"gather", Cluster{8, 1, 450, 0}}, "one rank": {"allreduce", Cluster{1, 1, 450, 0}},
		"equal nodes": {"alltoall", Cluster{9, 2, 1, 1}}, "within a node": {"reduce", Cluster{4, 2, math.NaN(), 1}},
		"between nodes": {"reduce", Cluster{4, 2, 1, 0}}, "cannot span": {"reduce", Cluster{2, 3, 1, 1}},
	} {
		if _, err := c.Limits(c.routine); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", c, err, want)
		}
	}
}

func TestIdealIsFiniteAndAlltoallNeverBeatsARing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Cluster{Nodes: rapid.IntRange(2, 1000).Draw(t, "nodes")}
		c.Ranks = c.Nodes * rapid.IntRange(1, 72).Draw(t, "per node")
		c.Intra, c.Inter = rapid.Float64Range(0.01, 2000).Draw(t, "intra"), rapid.Float64Range(0.01, 2000).Draw(t, "inter")
		ideal := func(routine string) float64 {
			limits, err := c.Limits(routine)
			if err != nil || !(limits.Ideal() > 0 && limits.Ideal() <= 2*c.Inter) {
				t.Fatalf("%s: %v, %v", routine, limits, err)
			}
			return limits.Ideal()
		}
		if ring := ideal("allreduce") * (1 + 1e-12); ideal("alltoall") > ring || ideal("broadcast") > ring {
			t.Fatalf("a ring reaches only %v", ring)
		}
	})
}

func TestARingCarriesNoMoreThanOneNodesNICs(t *testing.T) {
	two, three := Cluster{16, 2, 450, 200}, Cluster{24, 3, 450, 200}
	for _, c := range []struct {
		Cluster
		routine, algorithm string
		want               float64
	}{
		{two, "allgather", "", 200}, {two, "reducescatter", "Tree,Ring", 200}, {two, "allgather", "CollNetDirect", 375},
		{three, "allreduce", "", 287.5}, {three, "allreduce", "RING", 200}, {two, "alltoall", "Ring", 200 * 15.0 / 64},
		{Cluster{8, 1, 450, 0}, "allgather", "", 450},
	} {
		if got, err := c.NCCLLimits(c.routine, c.algorithm); err != nil || !near(got.Ideal(), c.want) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}
