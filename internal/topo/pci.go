package topo

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// Place is where a device is attached.
type Place struct {
	// PCIPath holds the bus ids from the root port down to the device.
	PCIPath  []string `json:"pci_path,omitempty"`
	NUMANode *int     `json:"numa_node"`
	// CurrentLanes is the width that the device's PCIe link runs at, or 0 if that is unknown.
	CurrentLanes int `json:"current_pcie_lanes,omitempty"`
}

// SharedWith returns the part of the machine that holds both places.
func (p Place) SharedWith(other Place) Place {
	var shared Place
	for i, id := range p.PCIPath {
		if i == len(other.PCIPath) || id != other.PCIPath[i] {
			break
		}
		shared.PCIPath = append(shared.PCIPath, id)
	}
	if p.NUMANode != nil && other.NUMANode != nil && *p.NUMANode == *other.NUMANode {
		shared.NUMANode = p.NUMANode
	}
	return shared
}

// nearness is 0 across NUMA nodes, 1 within one, and more for each PCI bridge in common. A common
// host bridge counts for nothing, since a virtual machine may put every device on one.
func (p Place) nearness(other Place) int {
	shared := p.SharedWith(other)
	if len(shared.PCIPath) == 0 && shared.NUMANode == nil {
		return 0
	}
	return 1 + len(shared.PCIPath)
}

func (p Place) sharesSwitchWith(other Place) bool { return len(p.SharedWith(other).PCIPath) > 0 }

var busIDPattern = regexp.MustCompile(`^([[:xdigit:]]{1,8}):([[:xdigit:]]{1,2}):([[:xdigit:]]{1,2})\.([0-7])$`)

// ParseBusID returns sysfs's spelling. CUDA's is upper case, and NVML's has a wider domain.
func ParseBusID(text string) (string, bool) {
	match := busIDPattern.FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	var numbers []any
	for _, digits := range match[1:] {
		n, _ := strconv.ParseUint(digits, 16, 32)
		numbers = append(numbers, n)
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", numbers...), true
}

// FindGPU finds a GPU by any spelling of its bus id.
func (n Node) FindGPU(busID string) (GPU, bool) {
	id, _ := ParseBusID(busID)
	i := slices.IndexFunc(n.GPUs, func(g GPU) bool { return g.BusID == id })
	if i < 0 {
		return GPU{}, false
	}
	return n.GPUs[i], true
}

// pcieGBps is the line rate less its coding: 8b/10b, then 128b/130b, then 242 bytes of a 256-byte flit.
func (g GPU) pcieGBps() (float64, bool) {
	if g.PCIeGeneration == nil || g.PCIeLanes == nil {
		return 0, false
	}
	generation, lanes := *g.PCIeGeneration, float64(*g.PCIeLanes)
	switch {
	case generation < 3:
		return lanes * float64(generation) / 4, true
	case generation < 6:
		return math.Ldexp(lanes, generation-3) * 128 / 130, true
	default:
		return math.Ldexp(lanes, generation-3) * 242 / 256, true
	}
}
