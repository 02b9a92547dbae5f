package topo

import (
	"math"
	"slices"
)

// Intra returns the bandwidth of the slowest of two or more GPUs, given by bus id, to the others.
func (n Node) Intra(gpus []string) Capacity {
	members, unknown := n.members(gpus)
	if unknown != "" {
		return Capacity{Unknown: unknown}
	}
	if joinedByNVLink(members) {
		return slowest(members, NVLink, func(g GPU) (float64, bool) { return g.nvLinkGBps(members) })
	}
	return slowest(members, PCIe, GPU.pcieGBps)
}

// ToSwitch returns a GPU's bandwidth to the NVSwitches, which is what it has to other hosts of its NVLink domain.
func (n Node) ToSwitch(gpu string) Capacity {
	g, _ := n.FindGPU(gpu)
	return slowest([]GPU{g}, NVLink, func(g GPU) (float64, bool) { return g.nvLinkGBps(nil) })
}

// members returns the GPUs if their wiring is known, and otherwise why it is not.
func (n Node) members(ids []string) (members []GPU, unknown string) {
	if len(ids) < 2 {
		return nil, "fewer than two GPUs"
	}
	for _, id := range ids {
		g, found := n.FindGPU(id)
		switch {
		case id == "":
			return nil, "host memory has no link rate"
		case found && hasGPU(members, g.BusID):
			return nil, "ranks share a GPU"
		case g.NVLinks == nil && n.DriverVersion == "":
			return nil, "NVML is not available"
		case !found:
			return nil, "NVML does not list a GPU"
		case g.NVLinks == nil:
			return nil, "a GPU's NVLinks could not be read"
		case g.SleepingNVLinks > 0:
			return nil, "NVLinks were asleep"
		case g.linksTo(""):
			return nil, "an NVLink's far end is unknown"
		}
		members = append(members, g)
	}
	return members, ""
}

func joinedByNVLink(members []GPU) bool {
	reached := []GPU{members[0]}
	for i := 0; i < len(reached); i++ {
		from := reached[i]
		for _, to := range members {
			adjacent := from.linksTo(to.BusID) || from.linksTo(SwitchPeer) && to.linksTo(SwitchPeer)
			if adjacent && !hasGPU(reached, to.BusID) {
				reached = append(reached, to)
			}
		}
	}
	return len(reached) == len(members)
}

func (g GPU) nvLinkGBps(members []GPU) (total float64, known bool) {
	for _, links := range g.NVLinks {
		if links.Peer != SwitchPeer && !hasGPU(members, links.Peer) {
			continue
		}
		if links.GBpsEach == nil {
			return 0, false
		}
		total += float64(links.Count) * *links.GBpsEach
	}
	return total, total > 0
}

func slowest(members []GPU, link string, gbps func(GPU) (float64, bool)) Capacity {
	least := math.Inf(1)
	for _, g := range members {
		rate, known := gbps(g)
		if !known {
			return Capacity{Link: link, Unknown: link + " speed is not reported"}
		}
		least = min(least, rate)
	}
	return Capacity{GBps: least, Link: link}
}

func (g GPU) linksTo(peer string) bool {
	return slices.ContainsFunc(g.NVLinks, func(l NVLinks) bool { return l.Peer == peer })
}

func hasGPU(gpus []GPU, busID string) bool {
	return slices.ContainsFunc(gpus, func(g GPU) bool { return g.BusID == busID })
}

// KnowsNVLinks reports whether the state of a GPU's NVLinks, if it has any, could be read.
func (n Node) KnowsNVLinks(busID string) bool {
	g, _ := n.FindGPU(busID)
	return g.NVLinks != nil
}
