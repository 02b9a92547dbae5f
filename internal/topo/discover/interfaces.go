package discover

import (
	"slices"
	"strings"

	"gocomm/internal/topo"
)

// readInterfaces returns the network interfaces that carry traffic themselves. A bond stands for its
// working members, and a VLAN or a bridge is another name for what is under it.
func readInterfaces(class sysfs) []*port {
	const loopback = "772"
	var ports []*port
	for _, name := range class.names("") {
		dir := class.at(name)
		switch {
		case dir.text("type") == loopback:
		case dir.follow("bonding") != "":
			ports = append(ports, readBond(class, name)...)
		case dir.follow("master/bonding") == "" && len(dir.names("lower_")) == 0 && len(dir.names("")) > 0:
			ports = append(ports, readInterface(class, name))
		}
	}
	return ports
}

func readInterface(class sysfs, name string) *port {
	const ipOverInfiniBand, megabitsPerGB = "32", 8000
	dir := class.at(name)
	p := &port{NIC: topo.NIC{Name: name, Link: topo.Ethernet}, names: withUppers(class, name), number: anyPort}
	if dir.text("type") == ipOverInfiniBand {
		p.Link = topo.IPoIB
	}
	// A driver that does not track its link says "unknown".
	if slices.Contains([]string{"up", "unknown", ""}, dir.text("operstate")) {
		p.GBps = parseGBps(dir.text("speed"), megabitsPerGB)
	} else {
		p.leaveOut(topo.Down)
	}
	fromZero, _ := dir.number("dev_port")
	p.attach(dir.follow("device"), fromZero+1)
	return p
}

// readBond returns the bond, then its members that are down. It adds up the members' speeds, since
// the bond's own would hide that they are virtual.
func readBond(class sysfs, name string) []*port {
	bond, settings := readInterface(class, name), class.at(name, "bonding")
	bond.Virtual = false
	ports := []*port{bond}
	var working []*port
	for _, memberName := range strings.Fields(settings.text("slaves")) {
		member := readInterface(class, memberName)
		bond.connectors = append(bond.connectors, member.connectors...)
		switch {
		case !member.usable():
			ports = append(ports, member)
		case class.at(memberName).text("bonding_slave/state") != "backup":
			working = append(working, member)
		}
	}
	if len(working) == 0 {
		bond.leaveOut(topo.Down)
		return ports
	}
	if strings.HasPrefix(settings.text("mode"), "broadcast") { // every member sends the same packets
		working = working[:1]
	}
	bond.BondedPorts, bond.GBps = len(working), totalGBps(working)
	bond.Place, bond.bus = working[0].Place, working[0].bus
	for _, member := range working {
		bond.Place = bond.SharedWith(member.Place)
		bond.Virtual = bond.Virtual || member.Virtual
	}
	return ports
}

func totalGBps(ports []*port) *float64 {
	var total float64
	for _, p := range ports {
		if p.GBps == nil {
			return nil
		}
		total += *p.GBps
	}
	return &total
}

// withUppers returns name, and the names of the interfaces stacked on it.
func withUppers(class sysfs, name string) []string {
	names := []string{name}
	for i := 0; i < len(names); i++ {
		for _, upper := range class.at(names[i]).names("upper_") {
			if !slices.Contains(names, upper) {
				names = append(names, upper)
			}
		}
	}
	return names
}
