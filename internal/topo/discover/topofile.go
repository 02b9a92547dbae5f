package discover

import (
	"bytes"
	"encoding/xml"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"

	"gocomm/internal/topo"
)

const (
	// virtualTopology is nvidia-topologyd's file, from /sys. NCCL reads it if NCCL_TOPO_FILE is not set.
	virtualTopology = "../var/run/nvidia-topologyd/virtualTopology.xml"
	// maxTopologyBytes is far more than a real file has, and bounds the work on a wrong one.
	maxTopologyBytes = 1 << 20
	maxPCIDepth      = 16
)

// pciElement is a bridge or a device in NCCL's topology file.
type pciElement struct {
	BusID    string       `xml:"busid,attr"`
	Children []pciElement `xml:"pci"`
}

// applyTopologyFile places the devices as NCCL's topology file does, in a virtual machine that hides its PCIe
// switches. Where sysfs shows them it is believed, so that a wrong file cannot lower the ideal.
func (n *node) applyTopologyFile(path string) {
	if len(n.GPUs) == 0 || n.showsSwitches() {
		return
	}
	places := readTopologyFile(path)
	move := func(p *topo.Place) {
		if len(p.PCIPath) == 0 {
			return
		}
		if listed, found := places[p.PCIPath[len(p.PCIPath)-1]]; found {
			p.PCIPath, p.NUMANode = listed.PCIPath, listed.NUMANode
		}
	}
	for i := range n.GPUs {
		move(&n.GPUs[i].Place)
	}
	for i := range n.NICs {
		move(&n.NICs[i].Place)
	}
}

func (n *node) showsSwitches() bool {
	return slices.ContainsFunc(n.GPUs, func(g topo.GPU) bool {
		return slices.ContainsFunc(n.NICs, func(nic topo.NIC) bool { return len(g.SharedWith(nic.Place).PCIPath) > 0 })
	})
}

// readTopologyFile returns the places by bus id. A file that cannot be read has none: NCCL reports what is wrong with it.
func readTopologyFile(path string) map[string]topo.Place {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe would block
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	var system struct {
		CPUs []struct {
			NUMAID   string       `xml:"numaid,attr"`
			Children []pciElement `xml:"pci"`
		} `xml:"cpu"`
	}
	text, err := io.ReadAll(io.LimitReader(file, maxTopologyBytes))
	if err != nil {
		return nil
	}
	// NCCL takes what XML forbids: "--" inside a comment, and a bare "&".
	decoder := xml.NewDecoder(bytes.NewReader(regexp.MustCompile(`(?s)<!--.*?-->`).ReplaceAll(text, nil)))
	decoder.Strict = false
	if decoder.Decode(&system) != nil {
		return nil
	}
	places := map[string]topo.Place{}
	for _, cpu := range system.CPUs {
		var root topo.Place
		if id, err := strconv.Atoi(cpu.NUMAID); err == nil && id >= 0 {
			root.NUMANode = &id
		}
		addPlaces(places, root, cpu.Children)
	}
	return places
}

func addPlaces(places map[string]topo.Place, parent topo.Place, elements []pciElement) {
	for _, e := range elements {
		if id, valid := topo.ParseBusID(e.BusID); valid && len(parent.PCIPath) < maxPCIDepth {
			places[id] = topo.Place{PCIPath: append(slices.Clip(parent.PCIPath), id), NUMANode: parent.NUMANode}
			addPlaces(places, places[id], e.Children)
		}
	}
}
