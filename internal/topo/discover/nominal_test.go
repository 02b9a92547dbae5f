package discover

import (
	"fmt"
	"slices"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxh100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/gpus"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"

	"gocomm/internal/topo"
)

const (
	sxm      = "NVIDIA H100 80GB HBM3"
	pcieCard = "NVIDIA H100 PCIe"
	h100MBps = 26562
)

func machine(name string, count int, linksOf func(gpu int) []link) *server.Server {
	return wire(dgxh100.NewWithGPUs(gpus.Multiple(count, gpus.Config{Name: name, CudaMajor: 9})...), 5, linksOf)
}

// except gives the first GPUs other links.
func except(usual func(int) []link, first ...[]link) func(int) []link {
	return func(gpu int) []link {
		if gpu < len(first) {
			return first[gpu]
		}
		return usual(gpu)
	}
}

func switched(active int) []link { return append(toSwitch(active, h100MBps), inactive(18-active)...) }

func bridge(peer, active int) []link {
	return append(toGPU(peer, active, h100MBps), inactive(18-active)...)
}

func inPairs(gpu int) []link { return bridge(gpu^1, 12) }

func allToAll(gpu int) []link {
	return slices.Concat(toGPU(gpu^1, 6, h100MBps), toGPU(gpu^2, 6, h100MBps), toGPU(gpu^3, 6, h100MBps))
}

func messages(faults [][]topo.Fault) (all []string) {
	for host, own := range faults {
		for _, f := range own {
			all = append(all, fmt.Sprintf("%d: %s", host, f.Message))
		}
	}
	return all
}

func TestGPUsThatDifferByDesignAreSound(t *testing.T) {
	halfAMesh := func(gpu int) []link {
		return [][]link{
			slices.Concat(toGPU(1, 1, 25781), toGPU(2, 1, 25781), toGPU(3, 2, 25781), inactive(2)),
			slices.Concat(toGPU(0, 1, 25781), toGPU(3, 1, 25781), toGPU(2, 2, 25781), inactive(2)),
			slices.Concat(toGPU(0, 1, 25781), toGPU(1, 2, 25781), toGPU(3, 2, 25781), inactive(1)),
			slices.Concat(toGPU(1, 1, 25781), toGPU(0, 2, 25781), toGPU(2, 2, 25781), inactive(1)),
		}[gpu]
	}
	partitioned := h100With(inactive(18))
	mockGPU(partitioned, 3).MigMode = nvml.DEVICE_MIG_ENABLE
	narrowSlot := machine(pcieCard, 4, each(inactive(18)))
	mockGPU(narrowSlot, 3).GetMaxPcieLinkWidthFunc = func() (int, nvml.Return) { return 8, nvml.SUCCESS }
	lone, four := machine(sxm, 1, each(inactive(18))), machine(sxm, 4, allToAll)
	for name, cluster := range map[string][]*server.Server{
		"a switch":                     {h100(), h100()},
		"a cube mesh":                  {cubeMesh(), cubeMesh()},
		"half of a cube mesh":          {machine("Tesla V100-SXM2-16GB", 4, halfAMesh)},
		"half of a board of four":      {machine(sxm, 2, func(gpu int) []link { return bridge(gpu^1, 6) })},
		"an export model":              {machine("NVIDIA H800", 8, each(switched(8))), h100()},
		"no bridges":                   {machine(pcieCard, 8, each(inactive(18)))},
		"bridged pairs":                {machine(pcieCard, 8, inPairs)},
		"a pair and a third card":      {machine("NVIDIA RTX A6000", 3, except(each(inactive(4)), toGPU(1, 4, 14062), toGPU(0, 4, 14062)))},
		"one host of two with bridges": {machine(pcieCard, 4, inPairs), machine(pcieCard, 4, each(inactive(18)))},
		"a lone GPU in a VM":           {lone, lone, h100(), h100()},
		"MIG":                          {partitioned, h100()},
		"links asleep":                 {h100With(slices.Repeat([]link{{state: nvml.NVLINK_STATE_SLEEP}}, 18)), h100()},
		"a narrower slot":              {narrowSlot, narrowSlot},
		"boards of four and of eight":  {four, four, h100(), h100(), h100()},
	} {
		var nodes []topo.Node
		for _, s := range cluster {
			nodes = append(nodes, newTree(t).discover(s))
		}
		nominal, faults := topo.Nominal(nodes)
		expect(t, name, messages(faults), nil)
		expect(t, name, nominal, nodes)
	}
}

func TestFaultyGPUsKeepTheirIdeal(t *testing.T) {
	const unlisted = "a model that is in no table"
	full := machine(unlisted, 2, each(switched(18)))
	narrow := h100()
	mockGPU(narrow, 1).GetMaxPcieLinkWidthFunc = func() (int, nvml.Return) { return 8, nvml.SUCCESS }
	cards, olderLink := machine(pcieCard, 2, each()), machine(pcieCard, 2, each())
	mockGPU(olderLink, 1).GetMaxPcieLinkGenerationFunc = func() (int, nvml.Return) { return 3, nvml.SUCCESS }
	lost := h100()
	mockGPU(lost, 7).GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{}, nvml.ERROR_GPU_IS_LOST }
	seven, bridged := machine(sxm, 7, each(switched(18))), machine(pcieCard, 2, inPairs)
	for name, c := range map[string]struct {
		cluster []*server.Server
		faults  int
		first   string
		gbps    float64
	}{
		"one link":            {[]*server.Server{h100With(switched(17))}, 1, "GPU 0000:3a:00.0 has 17 of its 18 NVLinks active", 450},
		"all links of one":    {[]*server.Server{machine(unlisted, 2, except(each(switched(18)), switched(0)))}, 1, "GPU 0000:0a:00.0 has 0 of its 18 NVLinks active", 450},
		"a switch":            {[]*server.Server{machine(sxm, 8, each(switched(14)))}, 8, "GPU 0000:0a:00.0 has 14 of its 18 NVLinks active", 450},
		"a whole board":       {[]*server.Server{machine(sxm, 8, each(switched(0)))}, 8, "GPU 0000:0a:00.0 has 0 of its 18 NVLinks active", 0},
		"a host among peers":  {[]*server.Server{machine(unlisted, 2, each(switched(0))), full}, 2, "GPU 0000:0a:00.0 has 0 of its 18 NVLinks active", 450},
		"slow links":          {[]*server.Server{h100With(toSwitch(18, 12500))}, 1, "GPU 0000:3a:00.0 has NVLinks at 12.5 GB/s, where others of its model have 25", 450},
		"one bridge of three": {[]*server.Server{machine(pcieCard, 4, except(inPairs, bridge(1, 8), bridge(0, 8)))}, 2, "GPU 0000:0a:00.0 has 8 of its 12 NVLinks active", 300},
		"the peers' bridges":  {[]*server.Server{machine(pcieCard, 2, each(inactive(18))), bridged, bridged}, 2, "GPU 0000:0a:00.0 has 0 of its 12 NVLinks active", 300},
		"lanes":               {[]*server.Server{narrow}, 1, "GPU 0000:1a:00.0 has PCIe gen 5 x8, 31.51 GB/s, where others of its model have gen 5 x16, 63.02 GB/s", 450},
		"generation":          {[]*server.Server{olderLink, cards}, 1, "GPU 0000:1a:00.0 has PCIe gen 3 x16, 15.75 GB/s, where others of its model have gen 5 x16, 63.02 GB/s", 63.02},
		"a GPU off the bus":   {[]*server.Server{lost}, 1, "GPU 7 does not answer NVML", 450},
		"most hosts lack one": {[]*server.Server{seven, seven, h100()}, 2, "the GPU count is 7, where its peers have 8", 450},
	} {
		var nodes []topo.Node
		for _, s := range c.cluster {
			nodes = append(nodes, newTree(t).discover(s))
		}
		nominal, faults := topo.Nominal(nodes)
		all := append(messages(faults), "")
		expect(t, name, len(all)-1, c.faults)
		expect(t, name, all[0], "0: "+c.first)
		expect(t, name, nominal[0].Intra(ids(0, 1, 2, 3)[:min(len(nodes[0].GPUs), 2)]).GBps, c.gbps)
	}
}

func TestAGPUThatACgroupHidesIsNotMissing(t *testing.T) {
	s, seven := newTree(t).eightGPUs(), machine(sxm, 7, each(switched(18)))
	_, faults := topo.Nominal([]topo.Node{s.discover(seven), s.discover(h100())})
	expect(t, "hidden", messages(faults), nil)
	for gpu := range 8 {
		s.write("../dev", fmt.Sprint("nvidia", gpu, "="))
	}
	_, faults = topo.Nominal([]topo.Node{s.discover(seven), s.discover(h100())})
	expect(t, "failed to start", messages(faults), []string{"0: the GPU count is 7, where its peers have 8"})
}

func (s tree) port(name string, attributes ...string) {
	s.write("class/infiniband/"+name+"/ports/1", attributes...)
}

// railed gives the first GPUs a 400 Gb/s port each.
func (s tree) railed(count int) {
	for i := range count {
		s.rdma(fmt.Sprint("mlx5_", i), s.card(i, 0), "InfiniBand", 400)
	}
}

func TestFaultyNICs(t *testing.T) {
	const isDown, slow = "state=1: DOWN", "rate=200 Gb/sec (4X HDR)"
	type build = func(s tree)
	dgx := func(more build) build {
		return func(s tree) {
			s.railed(8)
			s.rdma("storage", s.card(8, 0), "Ethernet", 100)
			more(s)
		}
	}
	healthy := dgx(func(tree) {})
	ports := func(count int, attributes ...string) build {
		return dgx(func(s tree) {
			for i := range count {
				s.port(fmt.Sprint("mlx5_", i), attributes...)
			}
		})
	}
	extra := func(pcieSwitch int, gigabits float64, attributes ...string) build {
		return dgx(func(s tree) {
			s.rdma("extra", s.card(pcieSwitch, 1), "InfiniBand", gigabits)
			s.port("extra", attributes...)
		})
	}
	olderCards := dgx(func(s tree) {
		for i := range 8 {
			s.write(fmt.Sprint("class/infiniband/mlx5_", i), "board_id=older", "ports/1/"+slow)
		}
	})
	narrow := dgx(func(s tree) {
		for i := range 8 {
			device := fmt.Sprintf("class/infiniband/mlx5_%d/device", i)
			s.write(device, "max_link_width=16", fmt.Sprint("current_link_width=", min(16, 8<<i)))
			s.write(fmt.Sprintf("bus/pci/devices/0000:%x1:00.0", i), "max_link_width=16")
		}
	})
	for name, c := range map[string]struct {
		cluster  []build
		settings []string
		faults   int
		first    string
		gbps     float64
	}{
		"healthy":                     {cluster: []build{healthy, healthy}, gbps: 400},
		"slower storage":              {cluster: []build{extra(8, 100)}, gbps: 400},
		"slower storage beside a GPU": {cluster: []build{extra(2, 100), extra(2, 100, isDown), healthy}, gbps: 400},
		"faster storage beside a GPU": {cluster: []build{extra(2, 800)}, gbps: 500},
		"a card's second port":        {cluster: []build{extra(2, 400, isDown, "phys_state=2: Polling")}, gbps: 400},
		"an uncabled rail":            {cluster: []build{ports(1, isDown, "phys_state=3: Disabled")}, gbps: 350},
		"half cabled":                 {cluster: slices.Repeat([]build{ports(4, isDown, "phys_state=2: Polling")}, 2), gbps: 200},
		"excluded by a setting":       {cluster: []build{ports(1, isDown), healthy}, settings: []string{"NCCL_IB_HCA=^mlx5_0"}, gbps: 350},
		"hosts with older cards":      {cluster: []build{olderCards, healthy, healthy}, gbps: 200},
		"hosts with half as many":     {cluster: []build{func(s tree) { s.railed(4) }, healthy}, gbps: 200},

		"slow":           {[]build{ports(1, slow)}, nil, 1, "mlx5_0 runs at 200 Gb/s, where its siblings run at 400 Gb/s", 400},
		"most are slow":  {[]build{ports(7, slow)}, nil, 7, "mlx5_0 runs at 200 Gb/s, where its siblings run at 400 Gb/s", 400},
		"all are slow":   {[]build{ports(8, slow), healthy}, nil, 8, "mlx5_0 runs at 200 Gb/s, where its peers' ports run at 400 Gb/s", 400},
		"polling":        {[]build{ports(1, isDown, "phys_state=2: Polling")}, nil, 1, "mlx5_0 is down, where its siblings run at 400 Gb/s", 400},
		"up before":      {[]build{ports(6, isDown, "phys_state=3: Disabled", "counters/link_downed=1")}, nil, 6, "mlx5_0 is down, where its siblings run at 400 Gb/s", 400},
		"up on peers":    {[]build{ports(1, isDown, "phys_state=3: Disabled"), healthy}, nil, 1, "mlx5_0 is down, where its peers' ports run at 400 Gb/s", 400},
		"all down":       {[]build{ports(8, isDown), healthy}, nil, 8, "mlx5_0 is down, where its peers' ports run at 400 Gb/s", 400},
		"no subnet":      {[]build{ports(8, "state=2: INIT", "phys_state=5: LinkUp")}, nil, 8, "mlx5_0 is cabled, but down", 0},
		"a missing card": {[]build{func(s tree) { s.railed(7) }, healthy}, nil, 1, "the InfiniBand port count is 7, where its peers have 8", 400},
		"lanes":          {[]build{narrow}, nil, 1, "mlx5_0 runs on 8 PCIe lanes, where others of its model have 16", 400},
	} {
		var nodes []topo.Node
		for _, build := range c.cluster {
			s := newTree(t).eightGPUs()
			build(s)
			nodes = append(nodes, s.discover(h100(), c.settings...))
		}
		nominal, faults := topo.Nominal(nodes)
		all := messages(faults)
		expect(t, name, len(all), c.faults)
		if len(all) > 0 {
			expect(t, name, all[0], "0: "+c.first)
		}
		expect(t, name, alone(nominal[0], allEight...).GBps, c.gbps)
	}
}

func TestEthernetIsComparedOnlyWithPeers(t *testing.T) {
	host := func(megabits int) topo.Node {
		s := newTree(t).eightGPUs()
		s.net("fast", s.pci(8, "0000:8c:00.0", "device=0x101d"), megabits)
		s.net("mgmt", s.pci(8, "0000:8c:00.1", "device=0x101d"), 1000)
		for i := range 4 {
			s.net(fmt.Sprint("eno", i), s.pci(9, fmt.Sprint("0000:9c:00.", i), "device=0x1521"), -1, "operstate=down")
		}
		return s.discover(h100())
	}
	nominal, faults := topo.Nominal([]topo.Node{host(25_000), host(100_000)})
	expect(t, "faults", messages(faults), []string{"0: fast runs at 25 Gb/s, where its peers' ports run at 100 Gb/s"})
	expect(t, "network", alone(nominal[0], allEight...).GBps, 12.5)
}
