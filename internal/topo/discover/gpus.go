package discover

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"gocomm/internal/topo"
)

// library and device are the parts of NVML in use. Calling a function that the loaded driver lacks
// ends the process, so all but the oldest are looked up first.
type library interface {
	Init() nvml.Return
	Shutdown() nvml.Return
	Extensions() nvml.ExtendedInterface
	SystemGetDriverVersion() (string, nvml.Return)
	DeviceGetCount() (int, nvml.Return)
	DeviceGetHandleByIndex(int) (nvml.Device, nvml.Return)
}

type device interface {
	GetName() (string, nvml.Return)
	GetUUID() (string, nvml.Return)
	GetSerial() (string, nvml.Return)
	GetVbiosVersion() (string, nvml.Return)
	GetPciInfo() (nvml.PciInfo, nvml.Return)
	GetMaxPcieLinkGeneration() (int, nvml.Return)
	GetMaxPcieLinkWidth() (int, nvml.Return)
	GetMigMode() (int, int, nvml.Return)
	GetFieldValues([]nvml.FieldValue) nvml.Return
	GetNvLinkState(int) (nvml.EnableState, nvml.Return)
	GetNvLinkRemoteDeviceType(int) (nvml.IntNvLinkDeviceType, nvml.Return)
	GetNvLinkRemotePciInfo(int) (nvml.PciInfo, nvml.Return)
	GetGpuFabricInfo() (nvml.GpuFabricInfo, nvml.Return)
	GetGpuFabricInfoV() nvml.GpuFabricInfoHandler
}

type gpuReader struct {
	device
	symbols nvml.ExtendedInterface
}

func (r gpuReader) has(symbol string) bool { return r.symbols.LookupSymbol(symbol) == nil }

// text returns "" if the driver or the GPU does not have it.
func (r gpuReader) text(symbol string, get func() (string, nvml.Return)) string {
	if !r.has(symbol) {
		return ""
	}
	if text, status := get(); status == nvml.SUCCESS {
		return text
	}
	return ""
}

func (n *node) readGPUs(sys sysfs, lib library) {
	devices := sys.at("bus/pci/devices")
	n.Unread = n.askNVML(lib)
	installed := gpusOnTheBus(devices)
	if len(n.Unread) == 0 {
		n.HiddenGPUs = max(0, len(installed)-max(len(n.GPUs), accessibleGPUs(sys.at("../dev"))))
	} else {
		n.addUnlisted(installed)
	}
	for i := range n.GPUs {
		n.GPUs[i].Place = placeOf(devices.follow(n.GPUs[i].BusID))
	}
}

func (n *node) askNVML(lib library) (unread []string) {
	if status := lib.Init(); status != nvml.SUCCESS {
		return []string{"NVML: " + explain(status)}
	}
	defer func() { _ = lib.Shutdown() }()
	if version, status := lib.SystemGetDriverVersion(); status == nvml.SUCCESS {
		n.DriverVersion = version
	}
	count, status := lib.DeviceGetCount()
	if status != nvml.SUCCESS {
		return []string{"the list of GPUs: " + explain(status)}
	}
	for i := range count {
		handle, status := lib.DeviceGetHandleByIndex(i)
		if status == nvml.SUCCESS {
			status = n.addGPU(gpuReader{handle, lib.Extensions()})
		}
		if status == nvml.ERROR_GPU_IS_LOST || status == nvml.ERROR_UNKNOWN {
			n.FailedGPUs = append(n.FailedGPUs, i)
		}
		if status != nvml.SUCCESS {
			unread = append(unread, fmt.Sprintf("GPU %d: %s", i, explain(status)))
		}
	}
	return unread
}

func (n *node) addGPU(r gpuReader) nvml.Return {
	info, status := r.GetPciInfo()
	if status != nvml.SUCCESS {
		return status
	}
	g := topo.GPU{BusID: busIDOf(info)}
	if g.BusID == "" {
		return nvml.ERROR_NOT_SUPPORTED
	}
	if name, status := r.GetName(); status == nvml.SUCCESS {
		g.Name = name
	}
	g.UUID = r.text("nvmlDeviceGetUUID", r.GetUUID)
	g.Serial = r.text("nvmlDeviceGetSerial", r.GetSerial)
	g.VBIOS = r.text("nvmlDeviceGetVbiosVersion", r.GetVbiosVersion)
	// The current generation drops while the GPU is idle. The maximum allows for the slot.
	g.PCIeGeneration = positive(r.GetMaxPcieLinkGeneration())
	g.PCIeLanes = positive(r.GetMaxPcieLinkWidth())
	if r.has("nvmlDeviceGetMigMode") {
		mode, _, status := r.GetMigMode()
		g.MIG = status == nvml.SUCCESS && mode == nvml.DEVICE_MIG_ENABLE
	}
	c2cLinks, _ := r.field(nvml.FI_DEV_C2C_LINK_COUNT, 0)
	g.C2C = c2cLinks > 0
	r.readNVLinks(&g)
	n.GPUs = append(n.GPUs, g)
	if n.Fabric == "" {
		n.Fabric = r.fabric()
	}
	return nvml.SUCCESS
}

// addUnlisted adds the GPUs that NVML did not list, so that their nearest NICs are still known.
func (n *node) addUnlisted(busIDs []string) {
	for _, id := range busIDs {
		if _, listed := n.FindGPU(id); !listed {
			n.GPUs = append(n.GPUs, topo.GPU{BusID: id})
		}
	}
}

func gpusOnTheBus(devices sysfs) (busIDs []string) {
	const nvidia, displayController = "0x10de", "0x03"
	for _, id := range devices.names("") {
		if dir := devices.at(id); dir.text("vendor") == nvidia && strings.HasPrefix(dir.text("class"), displayController) {
			busIDs = append(busIDs, id)
		}
	}
	return busIDs
}

// accessibleGPUs counts the device files that this process may open. NVML omits both a GPU that a cgroup
// hides and one that failed to start, but only the first has no such file.
func accessibleGPUs(dev sysfs) (count int) {
	for _, minor := range dev.names("nvidia") {
		if _, err := strconv.Atoi(minor); err == nil && unix.Access(string(dev.at("nvidia"+minor)), unix.R_OK) == nil {
			count++
		}
	}
	return count
}

// fabric compares as NCCL does. A lone NVSwitch board completes its fabric too, but with a zero UUID.
func (r gpuReader) fabric() string {
	info, status := r.fabricInfo()
	joined := status == nvml.SUCCESS && info.State == nvml.GPU_FABRIC_STATE_COMPLETED && nvml.Return(info.Status) == nvml.SUCCESS
	if !joined || info.ClusterUuid == [len(info.ClusterUuid)]uint8{} {
		return ""
	}
	return fmt.Sprintf("%x/%d", info.ClusterUuid, info.CliqueId)
}

// fabricInfo uses the versioned call where the driver has given up the deprecated one.
func (r gpuReader) fabricInfo() (info nvml.GpuFabricInfo, status nvml.Return) {
	status = nvml.ERROR_FUNCTION_NOT_FOUND
	if r.has("nvmlDeviceGetGpuFabricInfo") {
		info, status = r.GetGpuFabricInfo()
	}
	if status == nvml.SUCCESS || status == nvml.ERROR_NOT_SUPPORTED || !r.has("nvmlDeviceGetGpuFabricInfoV") {
		return info, status
	}
	v2, status := r.GetGpuFabricInfoV().V2()
	return nvml.GpuFabricInfo{ClusterUuid: v2.ClusterUuid, Status: v2.Status, CliqueId: v2.CliqueId, State: v2.State}, status
}

func busIDOf(info nvml.PciInfo) string {
	var text []byte
	for _, c := range info.BusId {
		if c == 0 {
			break
		}
		text = append(text, byte(c))
	}
	id, _ := topo.ParseBusID(string(text))
	return id
}

func positive(value int, status nvml.Return) *int {
	if status != nvml.SUCCESS || value <= 0 {
		return nil
	}
	return &value
}

// explain stands in for Return.Error, which calls into NVML even after Init has failed.
func explain(status nvml.Return) string {
	switch status {
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return "libnvidia-ml.so.1 was not found"
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return "the driver is not loaded"
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return "the library does not match the driver"
	case nvml.ERROR_NO_PERMISSION:
		return "no permission"
	case nvml.ERROR_GPU_IS_LOST:
		return "it has fallen off the bus"
	case nvml.ERROR_NOT_SUPPORTED:
		return "not supported"
	default:
		return fmt.Sprintf("error %d", int(status))
	}
}
