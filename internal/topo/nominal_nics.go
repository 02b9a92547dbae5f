package topo

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

func repairNICs(peers []*host) {
	for _, h := range peers {
		h.repairRails()
	}
	railed := filtered(peers, func(h *host) bool { return len(h.rails) > 0 })
	for _, users := range groupBy(railed, (*host).card) {
		repairByPeers(peers, users)
	}
}

// repairRails finds the host's rails, and compares them with each other. Each set of GPUs should have as
// many ports at the full rate as the others. What it has beyond those is for storage or management.
func (h *host) repairRails() {
	link := h.fabricLink()
	sets := h.railSets(link)
	rate := fullRate(sets)
	isFull := func(nic *NIC) bool { return nic.GBps != nil && *nic.GBps >= rate }
	fullPorts := func(s railSet) int { return len(filtered(s.ports, isFull)) }
	usual, maxFull := mode(sets, fullPorts), highest(sets, fullPorts)
	majorityIsFull := 2*len(filtered(sets, func(s railSet) bool { return fullPorts(s) == maxFull })) > len(sets) && len(sets) > 1 && maxFull > 0
	full := filtered(portsOf(sets), isFull)

	sameModel := func(nic *NIC) bool {
		return slices.ContainsFunc(full, func(other *NIC) bool { return other.Model == nic.Model })
	}
	// With faults in every set, the ports that all sets have cabled still show the design.
	cabled := func(s railSet) int {
		return len(filtered(s.ports, func(nic *NIC) bool { return nic.cabled() && sameModel(nic) }))
	}
	everywhere := math.MaxInt
	for _, set := range sets {
		everywhere = min(everywhere, cabled(set))
	}
	isSibling := func(nic *NIC, set railSet) bool {
		byPlace := set.onPCIeSwitch() && majorityIsFull
		switch {
		case !IsRDMA(link), link == RoCE && !set.onPCIeSwitch() && len(full) < 2: // a card's other port may be for management
			return false
		case nic.cabled():
			return sameModel(nic) || byPlace || len(full) == 0
		default:
			return byPlace && nic.Cable != CableAbsent
		}
	}
	for _, set := range sets {
		wanted := max(usual, min(maxFull, len(set.gpus)), min(everywhere, max(maxFull, len(set.gpus))))
		if len(sets) == 1 || maxFull == 0 {
			wanted = max(usual, len(set.gpus))
		}
		for _, nic := range set.ports[:min(wanted, len(set.ports))] {
			if !isFull(nic) && isSibling(nic, set) {
				h.repairPort(nic, rate, "its siblings")
			}
			if nic.LeftOut != BesideFabric || isFull(nic) {
				h.addRail(nic)
			}
		}
	}
}

func (h *host) addRail(nic *NIC) {
	if !slices.Contains(h.rails, nic) {
		h.rails = append(h.rails, nic)
	}
}

func portsOf(sets []railSet) (ports []*NIC) {
	for _, set := range sets {
		for _, nic := range set.ports {
			if !slices.Contains(ports, nic) {
				ports = append(ports, nic)
			}
		}
	}
	return ports
}

// repairPort takes a rate of 0 to be unknown.
func (h *host) repairPort(nic *NIC, rate float64, others string) {
	state := "is down"
	if nic.GBps != nil {
		state = fmt.Sprintf("runs at %g Gb/s", *nic.GBps*8)
	}
	if rate > 0 {
		h.report(DegradedNIC, nic.Name, "%s %s, where %s run at %g Gb/s", nic.Name, state, others, rate*8)
		nic.GBps = &rate
	} else {
		h.report(DegradedNIC, nic.Name, "%s is cabled, but down", nic.Name)
	}
	nic.LeftOut = ""
	for i, other := range h.NICs { // undo what discovery chose because of the fault
		switch {
		case other.Link != nic.Link && other.LeftOut == "":
			h.NICs[i].LeftOut = BesideFabric
		case other.Link == nic.Link && other.LeftOut == BesideFabric && other.rate() == rate:
			h.NICs[i].LeftOut = ""
		}
	}
}

// card is a kind of NIC. Hosts with different ones may differ by design.
type card struct{ link, model string }

func (nic *NIC) card() card { return card{nic.Link, nic.Model} }

func (c card) is(nic *NIC) bool { return nic.card() == c }

// card returns the most common kind among the host's cabled rails.
func (h *host) card() card {
	cabled := func(ports []*NIC) int { return len(filtered(ports, (*NIC).cabled)) }
	return slices.MaxFunc(groupBy(h.rails, (*NIC).card), func(a, b []*NIC) int { return cabled(a) - cabled(b) })[0].card()
}

// repairByPeers compares the hosts that have the card which users have for their rails. It goes by
// counts and rates, since the names of ports shift when a card is missing.
func repairByPeers(peers, users []*host) {
	c := users[0].card()
	installed := func(h *host) int { return len(filtered(h.NICs, func(nic NIC) bool { return c.is(&nic) })) }
	owners := filtered(peers, func(h *host) bool { return installed(h) > 0 })
	rails, upOn := map[*host][]*NIC{}, map[string]int{}
	for _, h := range users {
		rails[h] = slices.SortedStableFunc(slices.Values(filtered(h.rails, c.is)), bestFirst)
		for _, nic := range filtered(rails[h], (*NIC).cabled) {
			upOn[nic.Name]++
		}
	}
	var wanted []float64
	for i := range highest(users, func(h *host) int { return len(rails[h]) }) {
		rate := func(h *host) float64 { return highest(rails[h][min(i, len(rails[h])):], (*NIC).rate) }
		wanted = append(wanted, rate(topThird(owners, rate)))
	}
	wanted = filtered(wanted, func(rate float64) bool { return rate > 0 })
	usual := installed(topThird(owners, installed))
	for _, h := range owners {
		own := filtered(portsOf(h.railSets(c.link)), c.is)
		slices.SortStableFunc(own, func(a, b *NIC) int {
			return cmp.Or(cmp.Compare(b.rate(), a.rate()), upOn[b.Name]-upOn[a.Name])
		})
		missing := 0
		if 2*installed(h) > usual { // with half as many, it is another kind of host
			missing = max(0, min(usual-installed(h), len(wanted)-len(filtered(own, (*NIC).cabled))))
		}
		if h.cabledRails(c.link) >= len(wanted) { // a spare of another model has taken its place
			missing = 0
		}
		h.matchRates(own, wanted[:len(wanted)-missing])
		if missing > 0 {
			h.report(DegradedNIC, "", "the %s port count is %d, where its peers have %d", c.link, installed(h), usual)
			h.addPorts(c, wanted[len(wanted)-missing:])
		}
	}
}

// cabledRails counts the rails of a link layer, whatever their model.
func (h *host) cabledRails(link string) int {
	return len(filtered(h.rails, func(nic *NIC) bool { return nic.Link == link && nic.cabled() }))
}

func (h *host) matchRates(ports []*NIC, wanted []float64) {
	for i, nic := range ports[:min(len(ports), len(wanted))] {
		if nic.rate() < wanted[i] {
			h.repairPort(nic, wanted[i], "its peers' ports")
		}
	}
}

// addPorts adds the missing ports, beside the GPUs that are served worst.
func (h *host) addPorts(c card, rates []float64) {
	for _, rate := range rates {
		sets := h.railSets(c.link)
		if len(sets) == 0 {
			return
		}
		worst := slices.MinFunc(sets, func(a, b railSet) int {
			return cmp.Or(a.nearness()-b.nearness(), len(a.ports)*len(b.gpus)-len(b.ports)*len(a.gpus))
		})
		place := worst.ports[0].Place
		if worst.nearness() < highest(sets, railSet.nearness) {
			place = worst.gpus[0]
		}
		h.NICs = append(h.NICs, NIC{Name: "missing", Link: c.link, Model: c.model, GBps: &rate, Place: place})
	}
}
