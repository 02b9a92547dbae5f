// Package discover reads this host's GPUs, links and NICs from NVML and sysfs.
package discover

import (
	"cmp"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gocomm/internal/topo"
)

// node is a topo.Node that is being read.
type node struct{ topo.Node }

// Host reads this host, given its NCCL_* settings. What it cannot read stays unknown.
func Host(settings map[string]string, withGPUs bool) topo.Node {
	if !withGPUs {
		return read("/sys", nil, settings)
	}
	return read("/sys", nvml.New(), settings)
}

func read(sys sysfs, lib library, settings map[string]string) topo.Node {
	n := node{topo.Node{GPUs: []topo.GPU{}, NICs: []topo.NIC{}}}
	if lib != nil {
		n.readGPUs(sys, lib)
	}
	if settings["NCCL_MNNVL_ENABLE"] == "0" || settings["NCCL_CUMEM_ENABLE"] == "0" || settings["NCCL_P2P_DISABLE"] == "1" {
		n.Fabric = "" // NCCL then goes between hosts through the NICs
	}
	n.readNICs(sys, settings)
	n.findNarrowLinks(sys.at("bus/pci/devices"))
	n.applyTopologyFile(cmp.Or(settings["NCCL_TOPO_FILE"], string(sys.at(virtualTopology))))
	return n.Node
}

// maxLanes is the widest real link. sysfs gives 63 or 255 for a width that is unknown.
const maxLanes = 32

func placeOf(device sysfs) topo.Place {
	var p topo.Place
	if device == "" {
		return p
	}
	for part := range strings.SplitSeq(string(device), "/") {
		if id, ok := topo.ParseBusID(part); ok {
			p.PCIPath = append(p.PCIPath, id)
		}
	}
	if node, ok := device.number("numa_node"); ok && node >= 0 {
		p.NUMANode = &node
	}
	if lanes, _ := device.number("current_link_width"); lanes <= maxLanes {
		p.CurrentLanes = lanes
	}
	return p
}
