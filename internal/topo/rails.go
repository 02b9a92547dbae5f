package topo

import (
	"cmp"
	"fmt"
	"slices"
)

// railSet is the ports of one link layer that are nearest to some GPUs, the best first.
type railSet struct {
	ports []*NIC
	gpus  []Place
}

// railSets includes the ports that are down or slow. A host without GPUs has one set.
func (h *host) railSets(link string) (sets []railSet) {
	var ports []*NIC
	var nics []NIC
	for i, nic := range h.NICs {
		if nic.Link == link && !nic.Excluded && !nic.Virtual && (nic.cabled() || nic.LeftOut == Down) {
			ports, nics = append(ports, &h.NICs[i]), append(nics, nic)
		}
	}
	if len(ports) == 0 {
		return nil
	}
	places := make([]Place, max(1, len(h.GPUs)))
	for i, g := range h.GPUs {
		places[i] = g.Place
	}
	for _, gpus := range groupBy(places, func(p Place) string { return fmt.Sprint(p.nearest(nics)) }) {
		set := railSet{gpus: gpus}
		for _, k := range gpus[0].nearest(nics) {
			set.ports = append(set.ports, ports[k])
		}
		slices.SortStableFunc(set.ports, bestFirst)
		sets = append(sets, set)
	}
	return sets
}

func bestFirst(a, b *NIC) int {
	cables := []string{CablePresent, "", CableAbsent}
	return cmp.Or(cmp.Compare(b.rate(), a.rate()), slices.Index(cables, a.Cable)-slices.Index(cables, b.Cable))
}

func (nic *NIC) rate() float64 { return orZero(nic.GBps) }

func (nic *NIC) cabled() bool { return nic.GBps != nil || nic.Cable == CablePresent }

func (s railSet) cabledPorts() int { return len(filtered(s.ports, (*NIC).cabled)) }

func (s railSet) rate() float64 { return s.ports[0].rate() }

func (s railSet) nearness() int { return s.gpus[0].nearness(s.ports[0].Place) }

// onPCIeSwitch reports whether the ports share a PCIe switch with their GPUs.
func (s railSet) onPCIeSwitch() bool { return s.nearness() > 1 }

// fabricLink returns the link layer in use, unless that only stands in for RDMA ports that have failed.
func (h *host) fabricLink() string {
	inUse := ""
	if usable := h.UsableNICs(); len(usable) > 0 {
		inUse = usable[0].Link
	}
	served := func(link string) (gpus int) {
		for _, set := range h.railSets(link) {
			if IsRDMA(link) && set.cabledPorts() > 0 && (set.onPCIeSwitch() || !IsRDMA(inUse)) {
				gpus += len(set.gpus)
			}
		}
		return gpus
	}
	return slices.MaxFunc([]string{inUse, InfiniBand, RoCE, EFA}, func(a, b string) int { return served(a) - served(b) })
}

// fullRate returns the rate of a healthy port. A set with more ports than most may hold a faster one for storage.
func fullRate(sets []railSet) float64 {
	usual := mode(sets, railSet.cabledPorts)
	plain := filtered(sets, func(s railSet) bool { return s.cabledPorts() <= usual })
	return cmp.Or(highest(plain, railSet.rate), highest(sets, railSet.rate))
}
