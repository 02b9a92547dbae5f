package topo

import (
	"slices"
	"strings"
)

func repairPCIe(peers []*host) {
	gpus := gpusOf(peers...)
	for _, sameModel := range groupBy(gpus, hostGPU.model) {
		lanes := highest(sameModel, func(g hostGPU) int { return g.CurrentLanes })
		for _, g := range sameModel {
			if g.host.reportNarrow("GPU "+g.BusID, lanes) && g.PCIeLanes != nil {
				g.PCIeLanes = &lanes
			}
		}
		// Slots for cards may differ by design, but the GPUs of one board have the same link.
		for _, board := range groupBy(filtered(sameModel, hostGPU.onSwitch), func(g hostGPU) *host { return g.host }) {
			best := highest(board, hostGPU.pcieRate)
			repairSlots(board, *board[slices.IndexFunc(board, func(g hostGPU) bool { return g.pcieRate() == best })].GPU)
		}
	}
	for _, sameSlot := range groupBy(gpus, hostGPU.slot) {
		repairSlots(sameSlot, *topThird(sameSlot, hostGPU.pcieRate).GPU)
	}
	lanes := map[string]int{} // by model
	for _, h := range peers {
		for _, nic := range h.rails {
			lanes[nic.Model] = max(lanes[nic.Model], nic.CurrentLanes)
		}
	}
	for _, h := range peers {
		for _, nic := range h.rails {
			h.reportNarrow(nic.Name, lanes[nic.Model])
		}
	}
}

// reportNarrow reports a device that has fewer lanes than both its slot and others of its model.
func (h *host) reportNarrow(name string, others int) bool {
	i := slices.IndexFunc(h.NarrowLinks, func(l NarrowLink) bool { return l.Device == name && l.Lanes < others })
	if i < 0 {
		return false
	}
	h.report(DegradedPCIe, strings.TrimPrefix(name, "GPU "), "%s runs on %d PCIe lanes, where others of its model have %d", name, h.NarrowLinks[i].Lanes, others)
	h.NarrowLinks = slices.Concat(h.NarrowLinks[:i], h.NarrowLinks[i+1:])
	return true
}

func repairSlots(gpus []hostGPU, healthy GPU) {
	wanted, _ := healthy.pcieGBps()
	for _, g := range gpus {
		if rate, known := g.pcieGBps(); known && rate < wanted {
			g.host.report(DegradedPCIe, g.BusID, "GPU %s has PCIe %s, where others of its model have %s", g.BusID, g.describePCIe(), healthy.describePCIe())
			g.PCIeGeneration, g.PCIeLanes = healthy.PCIeGeneration, healthy.PCIeLanes
		}
	}
}

func (g hostGPU) pcieRate() float64 {
	rate, _ := g.pcieGBps()
	return rate
}
