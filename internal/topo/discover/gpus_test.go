package discover

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxb200"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxh100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/gpus"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"

	"gocomm/internal/topo"
)

func h100() *server.Server { return wire(dgxh100.New(), 5, each(toSwitch(18, 26562))) }

// h100With gives GPU 3 other links.
func h100With(odd ...[]link) *server.Server {
	return wire(dgxh100.New(), 5, func(gpu int) []link {
		if gpu == 3 {
			return slices.Concat(odd...)
		}
		return toSwitch(18, 26562)
	})
}

func cubeMesh() *server.Server {
	// Each GPU's two single and two double connections.
	peers := [8][4]int{{1, 2, 3, 4}, {0, 3, 2, 5}, {0, 6, 1, 3}, {1, 7, 0, 2}, {5, 6, 0, 7}, {4, 7, 1, 6}, {2, 4, 5, 7}, {3, 5, 4, 6}}
	v100 := gpus.Config{Name: "Tesla V100-SXM2-32GB", CudaMajor: 7}
	return wire(dgxh100.NewWithGPUs(gpus.Multiple(8, v100)...), 3, func(gpu int) (links []link) {
		for i, peer := range peers[gpu] {
			links = append(links, toGPU(peer, 1+i/2, 25781)...)
		}
		return links
	})
}

func TestBandwidthBetweenGPUs(t *testing.T) {
	bridged := wire(dgxh100.New(), 5, func(gpu int) []link { return append(toGPU(gpu^1, 12, 26562), inactive(6)...) })
	fourWay := wire(dgxh100.NewWithGPUs(gpus.Multiple(4, gpus.H100_SXM5_80GB)...), 5, func(gpu int) []link {
		return slices.Concat(toGPU(gpu^1, 6, 26562), toGPU(gpu^2, 6, 26562), toGPU(gpu^3, 6, 26562))
	})
	oneLinkDown := h100With(toSwitch(17, 26562), inactive(1))
	asleep := []link{{state: nvml.NVLINK_STATE_SLEEP}}
	hidden := []link{{nvml.NVLINK_STATE_ACTIVE, 26562, nvml.NVLINK_DEVICE_TYPE_UNKNOWN, placeholder}}
	toNowhere := []link{{nvml.NVLINK_STATE_ACTIVE, 26562, nvml.NVLINK_DEVICE_TYPE_UNKNOWN, ""}}
	overNVLink := func(gbps float64) topo.Capacity { return topo.Capacity{GBps: gbps, Link: "NVLink"} }
	overPCIe := func(gbps float64) topo.Capacity { return topo.Capacity{GBps: gbps, Link: "PCIe"} }
	for name, c := range map[string]struct {
		machine *server.Server
		group   []string
		want    topo.Capacity
	}{
		"V100 cube mesh":            {cubeMesh(), allEight, overNVLink(150)},
		"V100, one face":            {cubeMesh(), ids(0, 1, 2, 3), overNVLink(100)},
		"V100, a single link":       {cubeMesh(), ids(0, 1), overNVLink(25)},
		"V100, a double link":       {cubeMesh(), ids(0, 4), overNVLink(50)},
		"V100, not neighbours":      {cubeMesh(), ids(0, 5), overPCIe(15.75)},
		"A100":                      {wire(dgxa100.New(), 4, each(toSwitch(12, 25000))), allEight, overNVLink(300)},
		"H100":                      {h100(), allEight, overNVLink(450)},
		"H100, two on a switch":     {h100(), ids(2, 7), overNVLink(450)},
		"H100, speed rounded up":    {h100With(toSwitch(16, 26563)), allEight, overNVLink(400)},
		"H100, hidden switches":     {h100With(slices.Repeat(hidden, 18)), allEight, overNVLink(450)},
		"H100, four wired directly": {fourWay, ids(0, 1, 2, 3), overNVLink(450)},
		"H100, two of those four":   {fourWay, ids(0, 2), overNVLink(150)},
		"H800":                      {wire(dgxh100.New(), 5, each(toSwitch(8, 26562))), allEight, overNVLink(200)},
		"B200":                      {wire(dgxb200.New(), 5, each(toSwitch(18, 53125))), allEight, overNVLink(900)},
		"a bridged pair":            {bridged, ids(2, 3), overNVLink(300)},
		"two bridged pairs":         {bridged, ids(0, 1, 2, 3), overPCIe(63.02)},
		"PCIe 2":                    {wire(dgxa100.New(), 2, each()), allEight, overPCIe(8)},
		"PCIe 4":                    {wire(dgxa100.New(), 4, each()), allEight, overPCIe(31.51)},
		"PCIe 6":                    {wire(dgxb200.New(), 6, each()), allEight, overPCIe(121)},
		"no bridge fitted":          {wire(dgxa100.New(), 4, each(inactive(12))), ids(0, 1), overPCIe(31.51)},
		"a link down":               {oneLinkDown, allEight, overNVLink(425)},
		"a link down elsewhere":     {oneLinkDown, ids(0, 1), overNVLink(450)},
		"a link asleep":             {h100With(toSwitch(17, 26562), asleep), allEight, topo.Capacity{Unknown: "NVLinks were asleep"}},
		"no far end":                {h100With(toNowhere), allEight, topo.Capacity{Unknown: "an NVLink's far end is unknown"}},
		"no NVLink speed":           {h100With(toSwitch(18, 0)), allEight, topo.Capacity{Link: "NVLink", Unknown: "NVLink speed is not reported"}},
		"no PCIe speed":             {wire(dgxa100.New(), 0, each()), allEight, topo.Capacity{Link: "PCIe", Unknown: "PCIe speed is not reported"}},
		"one GPU":                   {h100(), ids(0), topo.Capacity{Unknown: "fewer than two GPUs"}},
		"a shared GPU":              {h100(), []string{cudaID(1), nvmlID(1)}, topo.Capacity{Unknown: "ranks share a GPU"}},
		"an unlisted GPU":           {h100(), ids(0, 9), topo.Capacity{Unknown: "NVML does not list a GPU"}},
		"host memory":               {h100(), []string{"", ""}, topo.Capacity{Unknown: "host memory has no link rate"}},
	} {
		expect(t, name, newTree(t).discover(c.machine).Intra(c.group), c.want)
	}
}

func TestMissingNVMLLeavesTheNetworkKnown(t *testing.T) {
	missing := nvml.New(nvml.WithLibraryPath(filepath.Join(t.TempDir(), "libnvidia-ml.so.1")))
	n := newTree(t).eightGPUs().rails(400).discover(missing)
	expect(t, "unread", n.Unread, []string{"NVML: libnvidia-ml.so.1 was not found"})
	expect(t, "between GPUs", n.Intra(allEight), topo.Capacity{Unknown: "NVML is not available"})
	expect(t, "one GPU's network", alone(n, cudaID(5)), topo.Capacity{GBps: 50, Link: "InfiniBand"})
}

func TestAnUnreadableGPUCostsOnlyItsOwnFigure(t *testing.T) {
	s := wire(dgxa100.New(), 4, each(toSwitch(12, 25000)))
	mockGPU(s, 2).GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{}, nvml.ERROR_GPU_IS_LOST }
	readState := mockGPU(s, 4).GetNvLinkStateFunc
	mockGPU(s, 4).GetNvLinkStateFunc = func(l int) (nvml.EnableState, nvml.Return) {
		if l == 11 {
			return 0, nvml.ERROR_UNKNOWN
		}
		return readState(l)
	}
	n := newTree(t).eightGPUs().rails(200).discover(s)
	expect(t, "unread", n.Unread, []string{"GPU 2: it has fallen off the bus"})
	for _, gpu := range []int{2, 4} {
		expect(t, fmt.Sprint("with GPU ", gpu), n.Intra(ids(0, gpu)), topo.Capacity{Unknown: "a GPU's NVLinks could not be read"})
		expect(t, fmt.Sprint("the network of GPU ", gpu), alone(n, cudaID(gpu)).GBps, 25)
	}
	expect(t, "the others", n.Intra(ids(0, 1, 7)).GBps, 300)
	expect(t, "shutdowns", len(s.ShutdownCalls()), 1)
}

// A mock panics on a function that it lacks, where a real driver would end the process.
func TestAnOldDriverIsAskedOnlyWhatItHas(t *testing.T) {
	s := cubeMesh()
	s.LookupSymbolFunc = func(symbol string) error {
		if strings.HasPrefix(symbol, "nvmlDeviceGetGpuFabricInfo") || symbol == "nvmlDeviceGetNvLinkRemoteDeviceType" {
			return errors.New("undefined symbol")
		}
		return nil
	}
	for gpu := range s.Devices {
		mockGPU(s, gpu).GetGpuFabricInfoFunc, mockGPU(s, gpu).GetNvLinkRemoteDeviceTypeFunc = nil, nil
	}
	expect(t, "bandwidth", newTree(t).discover(s).Intra(allEight).GBps, 150)
}

func TestOnlyAJoinedClusterIsAFabric(t *testing.T) {
	const done = nvml.GPU_FABRIC_STATE_COMPLETED
	cluster := [16]uint8{15: 0xab}
	joined := nvml.GpuFabricInfo{State: done, ClusterUuid: cluster, CliqueId: 7}
	for name, c := range map[string]struct {
		info          nvml.GpuFabricInfo
		setting, want string
	}{
		"a rack":       {info: joined, want: "000000000000000000000000000000ab/7"},
		"a lone board": {info: nvml.GpuFabricInfo{State: done, CliqueId: 7}},
		"joining":      {info: nvml.GpuFabricInfo{State: nvml.GPU_FABRIC_STATE_IN_PROGRESS, ClusterUuid: cluster}},
		"failed":       {info: nvml.GpuFabricInfo{State: done, ClusterUuid: cluster, Status: uint32(nvml.ERROR_UNKNOWN)}},
		"turned off":   {info: joined, setting: "NCCL_MNNVL_ENABLE=0"},
		"no P2P":       {info: joined, setting: "NCCL_P2P_DISABLE=1"},
		"no cuMem":     {info: joined, setting: "NCCL_CUMEM_ENABLE=0"},
	} {
		s := h100()
		for gpu := range s.Devices {
			mockGPU(s, gpu).GetGpuFabricInfoFunc = func() (nvml.GpuFabricInfo, nvml.Return) { return c.info, nvml.SUCCESS }
		}
		expect(t, name, newTree(t).discover(s, c.setting).Fabric, c.want)
	}
}
