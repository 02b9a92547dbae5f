package topo

import (
	"regexp"
	"slices"
)

// fullyWired matches the models that come on boards of four or more, with every link connected.
var fullyWired = regexp.MustCompile(`A100-SXM|H100 80GB HBM3|\bH200$|\bG?B[23]00\b`)

func repairNVLinks(peers []*host) {
	readable := filtered(gpusOf(peers...), func(g hostGPU) bool { return g.NVLinks != nil && !g.MIG })
	for _, sameSlot := range groupBy(readable, hostGPU.slot) {
		repairBySlot(sameSlot)
	}
	for _, sameModel := range groupBy(readable, hostGPU.model) {
		toSwitch := highest(filtered(sameModel, hostGPU.onSwitch), hostGPU.WorkingNVLinks)
		speed := highest(sameModel, hostGPU.linkGBps)
		for _, siblings := range groupBy(sameModel, func(g hostGPU) *host { return g.host }) {
			repairSiblings(siblings, toSwitch, speed)
		}
		for _, g := range sameModel {
			g.repairLinkSpeed(speed)
		}
	}
}

// repairBySlot gives a directly wired GPU the links that its peers have in the same slot.
func repairBySlot(gpus []hostGPU) {
	peer := *topThird(gpus, hostGPU.WorkingNVLinks).GPU
	if peer.linksTo(SwitchPeer) || len(peer.NVLinks) == 0 {
		return
	}
	wanted := peer.WorkingNVLinks()
	majorityIsWired := 2*len(filtered(gpus, hostGPU.wired)) > len(gpus) // bridges are optional
	for _, g := range gpus {
		if g.WorkingNVLinks() < wanted && (g.wired() || majorityIsWired && g.host.gpuCount > 1) {
			g.reportLinks(wanted)
			g.NVLinks, g.InactiveNVLinks = peer.NVLinks, peer.InactiveNVLinks
		}
	}
}

// repairSiblings takes one host's GPUs of one model, and the most links that any such GPU has to a switch.
func repairSiblings(gpus []hostGPU, toSwitch int, speed float64) {
	const smallestBoard = 4
	wired := filtered(gpus, hostGPU.wired)
	direct := slices.ContainsFunc(wired, func(g hostGPU) bool { return len(g.NVLinks) > 0 }) && !slices.ContainsFunc(wired, hostGPU.onSwitch)
	wanted := toSwitch
	switch {
	case len(gpus) >= smallestBoard && fullyWired.MatchString(gpus[0].Name):
		wanted = max(wanted, highest(gpus, func(g hostGPU) int { return g.WorkingNVLinks() + g.InactiveNVLinks }))
	case direct:
		gpus, wanted = wired, directLinks(wired) // a card with no link at all has no bridge
	case len(wired) == 0 && gpus[0].host.gpuCount == 1: // as in a virtual machine
		return
	}
	short := func(g hostGPU) bool { return g.WorkingNVLinks() < wanted }
	for _, g := range filtered(gpus, short) {
		g.reportLinks(wanted)
	}
	for _, g := range gpus {
		for short(g) {
			if direct {
				g.rejoin(filtered(gpus, func(other hostGPU) bool { return other != g && short(other) }), speed)
			} else {
				g.restoreLink(SwitchPeer, speed)
			}
		}
	}
}

// directLinks returns how many links each of these GPUs should have, or 0 where they may differ by design,
// as in the part of a cube mesh that a virtual machine is given.
func directLinks(gpus []hostGPU) int {
	inPairs := !slices.ContainsFunc(gpus, func(g hostGPU) bool {
		return len(groupBy(g.NVLinks, func(l NVLinks) string { return l.Peer })) > 1
	})
	if inPairs || slices.ContainsFunc(gpus, func(g hostGPU) bool { return g.InactiveNVLinks == 0 }) {
		return highest(gpus, hostGPU.WorkingNVLinks)
	}
	return 0
}

// rejoin restores one direct link. NVML gives an inactive link no far end, so it is taken to be a GPU
// that lacks links too: the one to which this has the fewest.
func (g hostGPU) rejoin(short []hostGPU, speed float64) {
	if len(short) == 0 {
		g.restoreLink(slices.Concat(g.NVLinks, []NVLinks{{}})[0].Peer, speed)
		return
	}
	linksTo := func(other hostGPU) int {
		return countLinks(filtered(g.NVLinks, func(l NVLinks) bool { return l.Peer == other.BusID }))
	}
	if partners := filtered(short, func(other hostGPU) bool { return linksTo(other) > 0 }); len(partners) > 0 && len(g.NVLinks) == 1 {
		short = partners // a bridged pair stays a pair
	}
	other := slices.MinFunc(short, func(a, b hostGPU) int { return linksTo(a) - linksTo(b) })
	g.restoreLink(other.BusID, speed)
	other.restoreLink(g.BusID, speed)
}

// restoreLink takes a speed of 0 to be unknown.
func (g hostGPU) restoreLink(peer string, speed float64) {
	var gbps *float64
	if speed > 0 {
		gbps = &speed
	}
	g.NVLinks = AddLink(slices.Clone(g.NVLinks), peer, gbps)
	g.InactiveNVLinks = max(0, g.InactiveNVLinks-1)
}

func (g hostGPU) repairLinkSpeed(speed float64) {
	for i, links := range g.NVLinks {
		if links.GBpsEach != nil && *links.GBpsEach < speed {
			g.host.report(DegradedNVLink, g.BusID, "GPU %s has NVLinks at %g GB/s, where others of its model have %g", g.BusID, *links.GBpsEach, speed)
			g.NVLinks = slices.Clone(g.NVLinks)
			g.NVLinks[i].GBpsEach = &speed
		}
	}
}

func (g hostGPU) reportLinks(wanted int) {
	g.host.report(DegradedNVLink, g.BusID, "GPU %s has %d of its %d NVLinks active", g.BusID, g.WorkingNVLinks(), wanted)
}

// WorkingNVLinks includes those that sleep to save power.
func (g GPU) WorkingNVLinks() int { return countLinks(g.NVLinks) + g.SleepingNVLinks }

func (g hostGPU) wired() bool { return g.WorkingNVLinks() > 0 }

func (g hostGPU) onSwitch() bool { return g.linksTo(SwitchPeer) }

func (g hostGPU) linkGBps() float64 {
	return highest(g.NVLinks, func(l NVLinks) float64 { return orZero(l.GBpsEach) })
}

func countLinks(links []NVLinks) (count int) {
	for _, l := range links {
		count += l.Count
	}
	return count
}

func orZero(gbps *float64) float64 {
	if gbps == nil {
		return 0
	}
	return *gbps
}
