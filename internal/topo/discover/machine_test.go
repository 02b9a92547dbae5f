package discover

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gocomm/internal/topo"
)

// link is one NVLink of a mock GPU.
type link struct {
	state, mbps int
	kind        nvml.IntNvLinkDeviceType
	peer        string
}

const placeholder = "FFFFFFFF:FF:FF.0"

func toSwitch(count, mbps int) []link {
	return slices.Repeat([]link{{nvml.NVLINK_STATE_ACTIVE, mbps, nvml.NVLINK_DEVICE_TYPE_SWITCH, placeholder}}, count)
}

func toGPU(gpu, count, mbps int) []link {
	return slices.Repeat([]link{{nvml.NVLINK_STATE_ACTIVE, mbps, nvml.NVLINK_DEVICE_TYPE_GPU, nvmlID(gpu)}}, count)
}

func inactive(count int) []link { return make([]link, count) }

// A GPU's bus id as sysfs, NVML and CUDA spell it.
func sysfsID(gpu int) string { return fmt.Sprintf("0000:%xa:00.0", gpu) }
func nvmlID(gpu int) string  { return "0000" + cudaID(gpu) }
func cudaID(gpu int) string  { return strings.ToUpper(sysfsID(gpu)) }

func ids(gpus ...int) (busIDs []string) {
	for _, gpu := range gpus {
		busIDs = append(busIDs, cudaID(gpu))
	}
	return busIDs
}

var allEight = ids(0, 1, 2, 3, 4, 5, 6, 7)

func pciInfo(busID string) (info nvml.PciInfo) {
	for i, c := range []byte(busID) {
		info.BusId[i] = int8(c)
	}
	return info
}

func mockGPU(s *server.Server, gpu int) *server.Device { return s.Devices[gpu].(*server.Device) }

// wire gives a mock server's GPUs their slots and links. Before Hopper, a GPU has no per-link fields.
func wire(s *server.Server, pcieGeneration int, linksOf func(gpu int) []link) *server.Server {
	for i := range s.Devices {
		d, links := mockGPU(s, i), linksOf(i)
		d.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return pciInfo(nvmlID(i)), nvml.SUCCESS }
		d.GetSerialFunc = func() (string, nvml.Return) { return fmt.Sprint("165000", i), nvml.SUCCESS }
		d.GetVbiosVersionFunc = func() (string, nvml.Return) { return "", nvml.ERROR_NOT_SUPPORTED }
		d.GetMaxPcieLinkGenerationFunc = func() (int, nvml.Return) { return pcieGeneration, nvml.SUCCESS }
		d.GetMaxPcieLinkWidthFunc = func() (int, nvml.Return) { return 16, nvml.SUCCESS }
		d.GetGpuFabricInfoFunc = func() (nvml.GpuFabricInfo, nvml.Return) { return nvml.GpuFabricInfo{}, nvml.ERROR_NOT_SUPPORTED }
		d.GetNvLinkStateFunc = func(l int) (nvml.EnableState, nvml.Return) {
			if l >= len(links) {
				return 0, nvml.ERROR_INVALID_ARGUMENT
			}
			return nvml.EnableState(links[l].state), nvml.SUCCESS
		}
		d.GetNvLinkRemoteDeviceTypeFunc = func(l int) (nvml.IntNvLinkDeviceType, nvml.Return) { return links[l].kind, nvml.SUCCESS }
		d.GetNvLinkRemotePciInfoFunc = func(l int) (nvml.PciInfo, nvml.Return) { return pciInfo(links[l].peer), nvml.SUCCESS }
		d.GetFieldValuesFunc = func(values []nvml.FieldValue) nvml.Return {
			for k := range values {
				answer(&values[k], links, d.Config.CudaMajor >= 9)
			}
			return nvml.SUCCESS
		}
	}
	return s
}

func answer(field *nvml.FieldValue, links []link, perLink bool) {
	perLink = perLink && int(field.ScopeId) < len(links)
	value := 0xbad // what a reader that ignores the field's status would see
	switch id := field.FieldId; {
	case id == nvml.FI_DEV_NVLINK_GET_STATE && perLink:
		value = links[field.ScopeId].state
	case id == nvml.FI_DEV_NVLINK_GET_SPEED && perLink:
		value = links[field.ScopeId].mbps
	case id == nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON && len(links) > 0:
		value = links[0].mbps
	default:
		field.NvmlReturn = uint32(nvml.ERROR_NOT_SUPPORTED)
	}
	binary.NativeEndian.PutUint32(field.Value[:], uint32(value))
}

func each(links ...[]link) func(int) []link {
	return func(int) []link { return slices.Concat(links...) }
}

// tree builds a sysfs, linked as the kernel links it.
type tree struct {
	t    *testing.T
	root string
}

func newTree(t *testing.T) tree { return tree{t, t.TempDir()} }

func (s tree) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// write takes attributes as name=value.
func (s tree) write(dir string, attributes ...string) {
	for _, attribute := range attributes {
		name, value, _ := strings.Cut(attribute, "=")
		path := filepath.Join(s.root, dir, name)
		s.must(os.MkdirAll(filepath.Dir(path), 0o755))
		s.must(os.WriteFile(path, []byte(value+"\n"), 0o644))
	}
}

func (s tree) link(from, to string) {
	from, to = filepath.Join(s.root, from), filepath.Join(s.root, to)
	s.must(os.MkdirAll(filepath.Dir(from), 0o755))
	s.must(os.MkdirAll(to, 0o755))
	s.must(os.Symlink(to, from))
}

// spoil makes reading an attribute fail, even for root.
func (s tree) spoil(path string) {
	s.must(os.Remove(filepath.Join(s.root, path)))
	s.must(os.Mkdir(filepath.Join(s.root, path), 0o755))
}

// pci adds a device under one of the machine's PCIe switches, four to a NUMA node.
func (s tree) pci(pcieSwitch int, busID string, attributes ...string) (device string) {
	device = fmt.Sprintf("devices/pci0000:%x0/0000:%[1]x0:01.0/0000:%[1]x1:00.0/%s", pcieSwitch, busID)
	s.write(device, append(attributes, fmt.Sprint("numa_node=", pcieSwitch/4%2))...)
	s.link(device+"/subsystem", "bus/pci")
	s.link("bus/pci/devices/"+busID, device)
	return device
}

// card adds one function of a NIC. Switches from 8 up have no GPU.
func (s tree) card(pcieSwitch, function int) (device string) {
	return s.pci(pcieSwitch, fmt.Sprintf("0000:%xc:00.%d", pcieSwitch, function), "vendor=0x15b3", "class=0x020000")
}

// child adds a device on another bus, behind a PCI device.
func (s tree) child(parent, bus string) (device string) {
	device = parent + "/" + bus + "0"
	s.link(device+"/subsystem", "bus/"+bus)
	return device
}

// eightGPUs puts each GPU under its own switch.
func (s tree) eightGPUs() tree {
	for gpu := range 8 {
		s.pci(gpu, sysfsID(gpu), "vendor=0x10de", "class=0x030200")
	}
	return s
}

func (s tree) class(class, name, device string, attributes ...string) {
	dir := filepath.Join("devices/virtual", class, name)
	if device != "" {
		dir = filepath.Join(device, class, name)
		s.link(dir+"/device", device)
	}
	s.write(dir, attributes...)
	s.link(filepath.Join("class", class, name), dir)
}

func (s tree) rdma(name, device, layer string, gigabits float64) {
	s.class("infiniband", name, device)
	s.rdmaPort(name, 1, layer, gigabits)
}

func (s tree) rdmaPort(name string, number int, layer string, gigabits float64) {
	s.write(fmt.Sprintf("class/infiniband/%s/ports/%d", name, number),
		"state=4: ACTIVE", "link_layer="+layer, fmt.Sprintf("rate=%g Gb/sec (4X NDR)", gigabits))
}

func (s tree) rdmaDown(name string) { s.write("class/infiniband/"+name, "ports/1/state=1: DOWN") }

func (s tree) net(name, device string, megabits int, attributes ...string) {
	usual := []string{"type=1", "operstate=up", "dev_port=0", fmt.Sprint("speed=", megabits)}
	s.class("net", name, device, append(usual, attributes...)...)
}

func (s tree) stack(upper, lower string) {
	s.link("class/net/"+upper+"/lower_"+lower, "class/net/"+lower)
	s.link("class/net/"+lower+"/upper_"+upper, "class/net/"+upper)
}

func (s tree) bond(mode string, members ...string) {
	const name = "bond0"
	s.net(name, "", 999_000, "bonding/mode="+mode, "bonding/slaves="+strings.Join(members, " "))
	s.write("class/net", "bonding_masters="+name)
	for _, member := range members {
		s.stack(name, member)
		s.link("class/net/"+member+"/master", "class/net/"+name)
		s.write("class/net/"+member, "bonding_slave/state=active")
	}
}

// containers adds the devices that any host of containers has.
func (s tree) containers() {
	s.net("lo", "", -1, "type=772", "operstate=unknown")
	s.net("docker0", "", 10_000)
	s.net("veth1", "", 10_000)
	s.stack("docker0", "veth1")
}

// rails gives each GPU an InfiniBand port, which is also an interface.
func (s tree) rails(gigabits float64) tree {
	for i := range 8 {
		device := s.card(i, 0)
		s.rdma(fmt.Sprint("mlx5_", i), device, "InfiniBand", gigabits)
		s.net(fmt.Sprint("ib", i), device, int(gigabits*1000), "type=32")
	}
	return s
}

// discover takes settings as NAME=value.
func (s tree) discover(lib library, settings ...string) topo.Node {
	values := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	return read(sysfs(s.root), lib, values)
}

// alone is the network bandwidth of a group that has the node to itself.
func alone(n topo.Node, ranks ...string) topo.Capacity { return n.Inter([][]string{ranks}, 0) }

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 0.005)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
