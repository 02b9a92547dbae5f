package discover

import (
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gocomm/internal/topo"
)

func (n *node) findNarrowLinks(devices sysfs) {
	examine := func(name string, p topo.Place) {
		if len(p.PCIPath) < 2 {
			return
		}
		slot, device := devices.at(p.PCIPath[len(p.PCIPath)-2]), devices.at(p.PCIPath[len(p.PCIPath)-1])
		lanes, _ := device.number("current_link_width")
		own, _ := device.number("max_link_width")
		offered, _ := slot.number("max_link_width")
		if possible := min(own, offered); 0 < lanes && lanes < possible && max(own, offered) <= maxLanes {
			n.NarrowLinks = append(n.NarrowLinks, topo.NarrowLink{Device: name, Lanes: lanes, SlotLanes: possible})
		}
	}
	for _, g := range n.GPUs {
		examine("GPU "+g.BusID, g.Place)
	}
	for _, nic := range n.UsableNICs() {
		examine(nic.Name, nic.Place)
	}
}

// OneCore reports whether CPUs are all threads of one core, on a machine that has others.
func OneCore(cpus []int) bool { return oneCore("/sys", cpus) }

func oneCore(sys sysfs, cpus []int) bool {
	dir := sys.at("devices/system/cpu")
	threads := func(cpu int) string { return dir.text(fmt.Sprintf("cpu%d/topology/thread_siblings_list", cpu)) }
	core := threads(cpus[0])
	return core != "" && !slices.ContainsFunc(cpus, func(cpu int) bool { return threads(cpu) != core }) &&
		(len(cpus) == 1 && dir.text("online") != "0" || dir.text("online") != core)
}

// The counters that do not rise on a healthy link.
var (
	portErrors = []string{
		"symbol_error", "link_downed", "link_error_recovery", "local_link_integrity_errors", "port_rcv_errors",
		"port_rcv_remote_physical_errors", "port_xmit_discards", "excessive_buffer_overrun_errors",
	}
	nvLinkErrors = map[string]uint32{
		"replays": nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, "recoveries": nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY,
		"CRC errors": nvml.FI_DEV_NVLINK_ERROR_DL_CRC,
		// NVLink 5 has these instead.
		"receive errors": nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, "recovery events": nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS,
	}
)

// ErrorCounters returns the readable error counters of this host's InfiniBand ports and NVLinks, by name.
func ErrorCounters(withGPUs bool) map[string]int {
	counters := portCounters("/sys")
	if withGPUs {
		addNVLinkCounters(counters, nvml.New())
	}
	return counters
}

func portCounters(sys sysfs) map[string]int {
	counters, class := map[string]int{}, sys.at("class/infiniband")
	for _, device := range class.names("") {
		for _, port := range class.at(device, "ports").names("") {
			for _, name := range portErrors {
				if count, ok := class.at(device, "ports", port, "counters").number(name); ok {
					counters[fmt.Sprintf("%s:%s %s", device, port, name)] = count
				}
			}
		}
	}
	return counters
}

func addNVLinkCounters(counters map[string]int, lib library) {
	if lib.Init() != nvml.SUCCESS {
		return
	}
	defer func() { _ = lib.Shutdown() }()
	count, _ := lib.DeviceGetCount()
	for i := range count {
		handle, status := lib.DeviceGetHandleByIndex(i)
		if status != nvml.SUCCESS {
			continue
		}
		r := gpuReader{handle, lib.Extensions()}
		for link := range nvml.NVLINK_MAX_LINKS {
			for name, field := range nvLinkErrors {
				if errors, ok := r.field(field, link); ok {
					counters[fmt.Sprintf("GPU %d NVLink %d %s", i, link, name)] = errors
				}
			}
		}
	}
}
