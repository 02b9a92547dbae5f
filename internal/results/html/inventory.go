package html

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// inventory lists a check's hosts, the suspects first.
type inventory struct {
	File  string
	Hosts folded[hostInventory]
}

type hostInventory struct {
	Name, Summary string
	Suspect, Open bool
	Tables        [][][]string
}

func newInventory(c *results.Check, file string) inventory {
	isSuspect := map[string]bool{}
	for _, s := range c.Suspects {
		isSuspect[s.Host] = true
	}
	var suspects, others []hostInventory
	for _, h := range c.Hosts {
		if h.Inventory == nil {
			continue
		}
		host := newHostInventory(h)
		host.Suspect = isSuspect[h.Name]
		host.Open = host.Suspect && len(suspects) < maxOpen || len(c.Hosts) == 1
		if host.Suspect {
			suspects = append(suspects, host)
		} else {
			others = append(others, host)
		}
	}
	return inventory{file, fold(slices.Concat(suspects, others))}
}

func newHostInventory(h results.CheckHost) hostInventory {
	in := h.Inventory
	transport := h.Transport
	if h.GPUDirect != nil && *h.GPUDirect {
		transport += " with GPUDirect RDMA"
	}
	host := hostInventory{Name: h.Name, Summary: words.Join([]string{
		words.Count(len(in.GPUs), "GPU"), words.Count(len(in.NICs), "NIC"), labelled("driver", in.Driver), labelled("CUDA", in.Versions.CUDA),
		labelled("NCCL", in.Versions.NCCL), labelled("over", transport), labelled("switch", h.Switch),
	})}
	gpus := [][]string{{"GPU", "PCI address", "serial", "UUID", "VBIOS", "NVLinks"}}
	for _, g := range in.GPUs {
		links := ""
		if g.NVLinks != nil {
			links = fmt.Sprint(*g.NVLinks)
		}
		gpus = append(gpus, cellsOrNA(g.Name, g.BusID, g.Serial, g.UUID, g.VBIOS, links))
	}
	nics := [][]string{{"NIC", "PCI address", "model", "firmware", "GUID", "link", "rate", "use"}}
	for _, nic := range in.NICs {
		rate := ""
		if nic.Down {
			rate = "down"
		} else if nic.Gigabits != nil {
			rate = fmt.Sprintf("%g Gb/s", *nic.Gigabits)
		}
		use := cmp.Or(labelled("left out:", nic.LeftOut), "for the job")
		nics = append(nics, cellsOrNA(nic.Name, nic.BusID, nic.Model, nic.Firmware, nic.GUID, nic.Link, rate, use))
	}
	host.Tables = slices.DeleteFunc([][][]string{gpus, nics}, func(table [][]string) bool { return len(table) == 1 })
	return host
}

func cellsOrNA(cells ...string) []string {
	for i, cell := range cells {
		cells[i] = cmp.Or(cell, "n/a")
	}
	return cells
}
