package topo

import (
	"math"
	"slices"
)

// Inter returns the network bandwidth of groups[i]. Each group holds the bus ids of its ranks on this
// node, with "" for a rank on host memory, and all of them use the network at once.
//
// A rank spreads its traffic evenly over its nearest NICs, and a NIC is divided in proportion to the
// traffic that it is offered. So no capacity is given out twice.
func (n Node) Inter(groups [][]string, i int) Capacity {
	nics := n.UsableNICs()
	if len(nics) == 0 {
		return Capacity{Unknown: "no usable NIC"}
	}
	if i < 0 || i >= len(groups) || len(groups[i]) == 0 {
		return Capacity{Unknown: "the group has no rank on this node"}
	}
	own, all := n.traffic(groups[i], nics), n.traffic(slices.Concat(groups...), nics)
	var c Capacity
	for k, nic := range nics {
		switch {
		case own[k] == 0:
		case nic.Virtual:
			return Capacity{Link: nic.Link, Unknown: "a virtual NIC's speed is unknown"}
		case nic.GBps == nil:
			return Capacity{Link: nic.Link, Unknown: "a NIC's speed could not be read"}
		default:
			c.GBps += *nic.GBps * own[k] / all[k]
			c.Link = nic.Link
		}
	}
	c.GBps = math.Round(c.GBps*1e9) / 1e9 // so that equal shares compare equal, however they were summed
	return c
}

// UsableNICs returns those that are not left out.
func (n Node) UsableNICs() []NIC {
	return slices.DeleteFunc(slices.Clone(n.NICs), func(nic NIC) bool { return nic.LeftOut != "" })
}

// traffic returns how many ranks' worth each NIC is offered.
func (n Node) traffic(ranks []string, nics []NIC) []float64 {
	offered := make([]float64, len(nics))
	for _, id := range ranks {
		g, _ := n.FindGPU(id) // without a place, every NIC is as near as any other
		nearest := g.nearest(nics)
		for _, k := range nearest {
			offered[k] += 1 / float64(len(nearest))
		}
	}
	return offered
}

func (p Place) nearest(nics []NIC) (indexes []int) {
	best := 0
	for k, nic := range nics {
		nearness := p.nearness(nic.Place)
		if nearness > best {
			best, indexes = nearness, nil
		}
		if nearness == best {
			indexes = append(indexes, k)
		}
	}
	return indexes
}

// OneNIC returns what a single transfer from a rank can count on: one of the NICs nearest to its GPU,
// which is "" on host memory. EFA's plugin joins a GPU's ports into one device, so there they all count.
func (n Node) OneNIC(gpu string) Capacity {
	c := n.Inter([][]string{{gpu}}, 0)
	if c.Unknown != "" {
		return c
	}
	g, found := n.FindGPU(gpu)
	nics := n.UsableNICs()
	nearest := g.nearest(nics)
	shares := len(nearest)
	if found && c.Link == EFA {
		neighbours := filtered(n.GPUs, func(other GPU) bool { return slices.Equal(other.nearest(nics), nearest) })
		shares = min(shares, len(neighbours))
	}
	c.GBps /= float64(shares)
	return n.CapByPCIe(c, gpu)
}

// CapByPCIe lowers a network bandwidth to what the PCIe links of the GPUs that use it carry together.
func (n Node) CapByPCIe(c Capacity, gpus ...string) Capacity {
	var total float64
	for _, id := range gpus {
		g, _ := n.FindGPU(id)
		rate, known := g.pcieGBps()
		if !known || g.C2C || g.linksTo(CPUPeer) {
			return c
		}
		total += rate
	}
	if c.Unknown != "" || c.GBps <= total {
		return c
	}
	return Capacity{GBps: total, Link: PCIe}
}

// CrossesCPU reports whether a group of GPUs has to cross a CPU to reach one of the NICs that it uses. NCCL
// then does without GPUDirect RDMA, and the host sets the speed. A GPU with no NIC on its PCIe switch relays
// through one that has, but only within the group. A GPU whose place is unknown is taken to be beside its NIC.
func (n Node) CrossesCPU(gpus ...string) bool {
	nics := n.UsableNICs()
	for k, offered := range n.traffic(gpus, nics) {
		direct := func(id string) bool {
			g, _ := n.FindGPU(id)
			return g.C2C || len(g.PCIPath) == 0 || g.sharesSwitchWith(nics[k].Place)
		}
		if offered > 0 && !slices.ContainsFunc(gpus, direct) {
			return true
		}
	}
	return false
}

// NearestNICs returns those that a rank may use. Its GPU is "" on host memory.
func (n Node) NearestNICs(gpu string) (nearest []NIC) {
	g, _ := n.FindGPU(gpu)
	nics := n.UsableNICs()
	for _, k := range g.nearest(nics) {
		nearest = append(nearest, nics[k])
	}
	return nearest
}

// OwnNICs reports whether each of some GPUs has a PCIe switch with one NIC to itself, so that they can all send at once.
func (n Node) OwnNICs(gpus []string) bool {
	taken := map[string]bool{}
	for _, id := range gpus {
		g, _ := n.FindGPU(id)
		nics := n.NearestNICs(id)
		if len(nics) != 1 || taken[nics[0].Name] || len(g.SharedWith(nics[0].Place).PCIPath) == 0 {
			return false
		}
		taken[nics[0].Name] = true
	}
	return true
}
