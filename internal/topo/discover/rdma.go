package discover

import (
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/topo"
)

func readRDMAPorts(class sysfs) []*port {
	var ports []*port
	for _, name := range class.names("") {
		dir := class.at(name)
		numbers := dir.at("ports").names("")
		if len(numbers) == 0 {
			numbers = []string{"1"} // unreadable, but the GPUs beside it may still depend on it
		}
		for _, number := range numbers {
			p := readRDMAPort(dir, number)
			p.Name = portName(name, number, len(numbers))
			ports = append(ports, p)
		}
	}
	return ports
}

// portName has the port's number only if its device has several.
func portName(device, number string, ports int) string {
	if ports > 1 {
		return device + ":" + number
	}
	return device
}

func readRDMAPort(dir sysfs, number string) *port {
	const amazon, gigabitsPerGB = "0x1d0f", 8
	attributes := dir.at("ports", number)
	p := &port{NIC: topo.NIC{Name: dir.name(), Model: dir.text("board_id"), Firmware: dir.text("fw_ver")}, names: []string{dir.name()}}
	switch layer := attributes.text("link_layer"); {
	case dir.text("device/vendor") == amazon:
		p.Link = topo.EFA
	case layer == "InfiniBand":
		p.Link, p.GUID = topo.InfiniBand, strings.ReplaceAll(dir.text("node_guid"), ":", "")
	case layer == "Ethernet":
		p.Link = topo.RoCE
	case layer != "":
		p.leaveOut("NCCL does not use its link layer")
	}
	switch state := attributes.text("state"); {
	case strings.HasSuffix(state, " ACTIVE"):
		rate, _, _ := strings.Cut(attributes.text("rate"), " ")
		p.GBps = parseGBps(rate, gigabitsPerGB)
	case state != "":
		p.leaveOut(topo.Down)
		p.Cable = cableOf(dir, attributes)
	}
	p.number, _ = strconv.Atoi(number)
	p.attach(dir.follow("device"), p.number)
	return p
}

// cableOf takes a port that has a physical link, or has had one since boot, to be cabled. One that is
// Polling may have no cable or a dead one.
func cableOf(dir, attributes sysfs) string {
	drops, _ := attributes.number("counters/link_downed")
	if interfaces := dir.at("device/net").names(""); len(interfaces) == 1 { // RoCE has no link_downed
		ups, _ := dir.at("device/net", interfaces[0]).number("carrier_up_count")
		drops += ups
	}
	_, physical, _ := strings.Cut(attributes.text("phys_state"), ": ")
	switch {
	case drops > 0, slices.Contains([]string{"LinkUp", "LinkErrorRecovery", "PortConfigurationTraining"}, physical):
		return topo.CablePresent
	case physical == "Disabled":
		return topo.CableAbsent
	default:
		return ""
	}
}

// widenToBonds gives a bond's speed to the one RDMA device that stands for all its members, whose
// own rate is that of one member.
func widenToBonds(rdma, interfaces []*port) {
	for _, bond := range interfaces {
		if bond.BondedPorts == 0 || bond.GBps == nil || !bond.onOneCard() {
			continue
		}
		var over []*port
		for _, p := range rdma {
			if p.overlaps(bond) {
				over = append(over, p)
			}
		}
		if slices.ContainsFunc(over, func(p *port) bool { return !p.overlaps(over[0]) }) {
			continue // each member kept its own device
		}
		for _, p := range over { // the device and its virtual functions
			if p.Link == topo.RoCE && p.usable() {
				p.GBps, p.BondedPorts = bond.GBps, bond.BondedPorts
			}
		}
	}
}

// onOneCard reports whether the connectors' devices differ only in their PCI function.
func (p *port) onOneCard() bool {
	card := func(c connector) string { return strings.TrimRight(string(c.device), "01234567") }
	return !slices.ContainsFunc(p.connectors, func(c connector) bool { return card(c) != card(p.connectors[0]) })
}
