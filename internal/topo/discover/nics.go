package discover

import (
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/topo"
)

// readNICs chooses as NCCL does: RDMA ports if any is usable, and otherwise network interfaces.
func (n *node) readNICs(sys sysfs, settings map[string]string) {
	rdma, interfaces := readRDMAPorts(sys.at("class/infiniband")), readInterfaces(sys.at("class/net"))
	if len(rdma)+len(interfaces) == 0 {
		n.Unread = append(n.Unread, "NICs: sysfs lists none")
	}
	widenToBonds(rdma, interfaces)
	chooseRDMA(rdma, settings)
	overRDMA := slices.ContainsFunc(rdma, (*port).usable)
	// An interface on an RDMA port is worth listing only where it is used in that port's place.
	interfaces = slices.DeleteFunc(interfaces, func(p *port) bool {
		return (overRDMA || !p.usable()) && slices.ContainsFunc(rdma, p.overlaps)
	})
	if overRDMA {
		for _, p := range interfaces {
			p.leaveOut("RDMA is used instead")
		}
	} else {
		chooseInterfaces(interfaces, settings)
	}
	for _, p := range slices.Concat(rdma, interfaces) {
		if p.usable() || !p.Virtual { // a container host has hundreds of virtual devices
			n.NICs = append(n.NICs, p.NIC)
		}
	}
}

func chooseRDMA(ports []*port, settings map[string]string) {
	hcas := parseFilter(settings, "NCCL_IB_HCA")
	disabled, _ := strconv.ParseInt(settings["NCCL_IB_DISABLE"], 0, 64)
	for _, p := range ports {
		switch {
		case strings.EqualFold(settings["NCCL_NET"], "Socket"):
			p.leaveOut("NCCL_NET is Socket")
		case p.Link == topo.EFA: // its plugin reads no NCCL_IB_* setting
		case disabled != 0:
			p.leaveOut("NCCL_IB_DISABLE is set")
		default:
			hcas.apply(p)
		}
	}
	countEachOnce(ports)
	keepFabric(ports)
}

func chooseInterfaces(ports []*port, settings map[string]string) {
	names := parseFilter(settings, "NCCL_SOCKET_IFNAME")
	for _, p := range ports {
		names.apply(p)
	}
	countEachOnce(ports)
	keepFabric(ports)
	if slices.ContainsFunc(ports, func(p *port) bool { return p.usable() && p.bus != "" }) {
		for _, p := range ports {
			if p.Virtual && p.bus == "" && !p.named {
				p.leaveOut("it has no device")
			}
		}
	}
}

func countEachOnce(ports []*port) {
	for i, p := range ports {
		if slices.ContainsFunc(ports[:i], func(earlier *port) bool { return earlier.usable() && earlier.overlaps(p) }) {
			p.leaveOut("its port is counted already")
		}
	}
}

type kind struct {
	link string
	gbps float64
}

// keepFabric leaves out management and storage NICs. The fabric is the kind of port that has the most
// bandwidth in all: speed alone would not do, as a management port can be as fast as any other.
func keepFabric(ports []*port) {
	var fabric kind
	totals := map[kind]float64{}
	for _, p := range ports {
		if p.usable() && p.GBps != nil {
			k := kind{p.Link, *p.GBps}
			totals[k] += k.gbps
			if totals[k] > totals[fabric] || totals[k] == totals[fabric] && k.gbps > fabric.gbps {
				fabric = k
			}
		}
	}
	if len(totals) == 0 {
		return
	}
	for _, p := range ports {
		if !p.named && !p.mayBelongTo(fabric) {
			p.leaveOut(topo.BesideFabric)
		}
	}
}

// mayBelongTo keeps a port of unreadable speed, so that the groups near it get no ideal rather than
// a wrong one. On USB, such a port is the link to the management controller.
func (p *port) mayBelongTo(fabric kind) bool {
	if p.GBps == nil {
		return !p.Virtual && p.bus != "usb" && (p.Link == fabric.link || p.Link == "")
	}
	return *p.GBps > fabric.gbps || fabric == kind{p.Link, *p.GBps}
}
