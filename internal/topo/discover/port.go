package discover

import (
	"slices"
	"strconv"

	"gocomm/internal/topo"
)

// port is a NIC, with what it takes to choose among them.
type port struct {
	topo.NIC
	// names are those that a setting can select it by: its own, and any VLAN's or bridge's on it.
	names []string
	// number is the port that a setting can select it by.
	number int
	// connectors are the physical ports behind it. RDMA devices, interfaces and virtual functions
	// are all views of these.
	connectors []connector
	// named is set if a setting names it in full.
	named bool
	// bus is the kind that its device is on, and is empty for a veth or the like.
	bus string
}

type connector struct {
	device sysfs
	number int
}

// attach fills in what the device behind an RDMA device or an interface tells.
func (p *port) attach(device sysfs, number int) {
	p.Place = placeOf(device)
	if p.Model == "" && device != "" {
		p.Model = device.text("device")
	}
	if subsystem := device.follow("subsystem"); subsystem != "" {
		p.bus = subsystem.name()
	}
	p.Virtual = p.isVirtual(device)
	if p.Virtual {
		p.GBps = nil
		return
	}
	if physical := device.follow("physfn"); physical != "" {
		device = physical
	}
	p.connectors = []connector{{device, number}}
}

// isVirtual reports whether the device is emulated, so that its reported speed means nothing.
func (p *port) isVirtual(device sysfs) bool {
	return device == "" || slices.Contains([]string{"virtio", "vmbus", "xen"}, p.bus) ||
		device.follow("driver").name() == "vmxnet3"
}

func (p *port) overlaps(other *port) bool {
	return slices.ContainsFunc(p.connectors, func(s connector) bool { return slices.Contains(other.connectors, s) })
}

func (p *port) usable() bool { return p.LeftOut == "" }

// leaveOut keeps the first reason that it is given.
func (p *port) leaveOut(reason string) {
	if reason != topo.Down && reason != topo.BesideFabric {
		p.Excluded = true
	}
	if p.usable() {
		p.LeftOut = reason
	}
}

// parseGBps converts a bit rate, given how many of its unit make a GB/s.
func parseGBps(text string, perGBps float64) *float64 {
	rate, err := strconv.ParseFloat(text, 64)
	if limit := 1e5 * perGBps; err != nil || !(rate > 0 && rate < limit) {
		return nil
	}
	rate /= perGBps
	return &rate
}
