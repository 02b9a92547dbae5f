package discover

import (
	"fmt"
	"slices"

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
