package preflight

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/topo"
)

func alike(n int) (hosts []survey.Host) {
	for i := range n {
		name := fmt.Sprint("h", i)
		hosts = append(hosts, survey.Host{
			Name: name, Ranks: []survey.Rank{{CPUs: fmt.Sprint(i, "-63")}}, NCCLSettings: map[string]string{"NCCL_HOSTID": name, "NCCL_IB_DISABLE": "0"},
			Node: topo.Node{DriverVersion: "550", NICs: []topo.NIC{{Name: "mlx5_0", Link: "InfiniBand", GBps: results.Some(50.0)}}},
		})
	}
	return hosts
}

func same(t *testing.T, findings []results.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, strings.Join([]string{f.Category, f.Code, f.Message}, " | "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheOddHostOutIsTheOneNamed(t *testing.T) {
	hosts := alike(5)
	same(t, Inspect(hosts, true))
	hosts[0].DriverVersion = "535"
	hosts[1].NICs[0].GBps = results.Some(25.0)
	hosts[2].NCCLSettings["NCCL_P2P_DISABLE"] = "1"
	hosts[3].NarrowLinks = []topo.NarrowLink{{Device: "mlx5_0", Lanes: 8, SlotLanes: 16}}
	hosts[3].Ranks[0].OneCore, hosts[4].Ranks[0].OneCore = true, true
	same(t, Inspect(hosts, true),
		"hardware | degraded-nic | on h1, mlx5_0 runs at 200 Gb/s, where its peers' ports run at 400 Gb/s",
		"configuration | differing-software | on h0, Driver: 535, where the others have 550",
		"configuration | differing-setting | on h2, NCCL_P2P_DISABLE: 1, where the others have none",
		"hardware | differing-hardware | on h1, NICs: 1 × InfiniBand 200 Gb/s (mlx5_0), where the others have 1 × InfiniBand 400 Gb/s (mlx5_0)",
		"configuration | costly-setting | on h2, NCCL_P2P_DISABLE=1 keeps GPUs from using NVLink or PCIe directly",
		"hardware | narrow-pcie | on h3, mlx5_0 runs on 8 PCIe lanes of its slot's 16",
		"configuration | one-core | on h3, h4, ranks are bound to one core each, which a library's helper threads must then share")
}

func TestSocketsAreFlaggedOnlyBesideRDMAPorts(t *testing.T) {
	hosts, on, off := alike(5), results.Some(true), results.Some(false)
	hosts[1].NICs[0].Link = "Ethernet"
	hosts[2].NICs[0].LeftOut = "NCCL_IB_DISABLE is set"
	same(t, Transports(hosts, []results.CheckHost{
		{Transport: "IB", GPUDirect: on}, {Transport: "Socket", GPUDirect: off}, {Transport: "Socket", GPUDirect: off}, {Transport: "IB", GPUDirect: off}, {},
	}),
		"configuration | sockets-despite-rdma | on h2, NCCL uses sockets, though there are RDMA ports: mlx5_0",
		"configuration | no-gpudirect | on h3, NCCL uses IB without GPUDirect RDMA, so data passes through host memory")
}
