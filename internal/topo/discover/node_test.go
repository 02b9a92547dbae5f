package discover

import (
	"encoding/json"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"

	"gocomm/internal/topo"
)

func ailingMachine(t *testing.T) tree {
	s := newTree(t).eightGPUs().rails(400)
	s.rdmaDown("mlx5_6")
	s.rdma("mlx5_8", s.card(8, 0), "Ethernet", 100)
	s.containers()
	return s
}

func TestFactsFoldLikeDevices(t *testing.T) {
	s := ailingMachine(t)
	s.net("enx0a1b2c3d4e5f", s.card(9, 0), 1000)
	expect(t, "facts", s.discover(h100With(toSwitch(17, 26562), inactive(1))).Facts(), []topo.Fact{
		{Name: "GPUs", Value: "8 × NVIDIA H100 80GB HBM3"},
		{Name: "NVLink", Value: "7 × 18 links to a switch, 450 GB/s"},
		{Name: "NVLink", Value: "1 × 17 links to a switch, 425 GB/s, 1 inactive (0000:3a:00.0)"},
		{Name: "PCIe", Value: "8 × gen 5 x16, 63.02 GB/s"},
		{Name: "NICs", Value: "7 × InfiniBand 400 Gb/s (mlx5_0 mlx5_1 mlx5_2 mlx5_3 mlx5_4 mlx5_5 mlx5_7)"},
		{Name: "Left out", Value: "1 × InfiniBand: down (mlx5_6)"},
		{Name: "Left out", Value: "1 × RoCE 100 Gb/s: beside a faster fabric (mlx5_8)"},
		{Name: "Left out", Value: "1 × Ethernet 1 Gb/s: RDMA is used instead (enx*)"},
		{Name: "Driver", Value: "550.54.15"},
	})
	expect(t, "a mesh", s.discover(cubeMesh()).Facts()[1], topo.Fact{Name: "NVLink", Value: "8 × 6 links to 4 GPUs, 150 GB/s"})
}

func TestContainersDoNotSetANodeApart(t *testing.T) {
	s := newTree(t)
	s.containers()
	want := []topo.Fact{{Name: "NICs", Value: "virtual Ethernet, speed unknown"}}
	expect(t, "before", s.discover(nil).Facts(), want)
	s.net("veth2", "", 10_000)
	s.net("veth3", "", 10_000, "operstate=down")
	expect(t, "after", s.discover(nil).Facts(), want)
}

func TestANodeSurvivesJSON(t *testing.T) {
	s := ailingMachine(t)
	lost := h100()
	lost.Devices = lost.Devices[:7]
	lost.DeviceGetCountFunc = h100().DeviceGetCountFunc
	for name, n := range map[string]topo.Node{
		"a switch":    s.discover(h100()),
		"a mesh":      s.discover(cubeMesh()),
		"no links":    s.discover(wire(dgxa100.New(), 4, each())),
		"a lost GPU":  s.discover(lost),
		"no hardware": newTree(t).discover(nil),
		"this host":   Host(nil, true),
	} {
		text, err := json.Marshal(n)
		s.must(err)
		var back topo.Node
		s.must(json.Unmarshal(text, &back))
		expect(t, name, back, n)
	}
}
