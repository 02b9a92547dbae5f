package survey

import (
	"gocomm/internal/results"
	"gocomm/internal/topo"
)

// Inventory lists the host's parts as they are. Its nominal hardware tells which ports are meant for the
// job, since discovery also leaves out a port for being down or slow.
func (h Host) Inventory(nominal topo.Node) *results.Inventory {
	if h.TimedOut && len(h.GPUs)+len(h.NICs) == 0 {
		return nil
	}
	inventory := &results.Inventory{
		GPUs: []results.InventoryGPU{}, HiddenGPUs: h.HiddenGPUs, NICs: []results.InventoryNIC{}, Driver: h.DriverVersion, Versions: h.Versions,
	}
	for _, g := range h.GPUs {
		gpu := results.InventoryGPU{BusID: g.BusID, Name: g.Name, UUID: g.UUID, Serial: g.Serial, VBIOS: g.VBIOS}
		if g.NVLinks != nil {
			gpu.NVLinks = results.Some(g.WorkingNVLinks())
		}
		inventory.GPUs = append(inventory.GPUs, gpu)
	}
	for i, n := range h.NICs {
		nic := results.InventoryNIC{
			Name: n.Name, Link: n.Link, Model: n.Model, Firmware: n.Firmware, GUID: n.GUID, Down: n.LeftOut == topo.Down, LeftOut: nominal.NICs[i].LeftOut,
		}
		if len(n.PCIPath) > 0 {
			nic.BusID = n.PCIPath[len(n.PCIPath)-1]
		}
		if n.GBps != nil {
			nic.Gigabits = results.Some(*n.GBps * 8)
		}
		inventory.NICs = append(inventory.NICs, nic)
	}
	return inventory
}
