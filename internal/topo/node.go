// Package topo describes a node's GPUs, links and NICs, and works out the bandwidth that a group of
// ranks has. It reads no hardware: package discover does.
package topo

import (
	"cmp"
	"reflect"
	"slices"
)

// The kinds of link.
const (
	NVLink     = "NVLink"
	PCIe       = "PCIe"
	InfiniBand = "InfiniBand"
	IPoIB      = "IPoIB"
	RoCE       = "RoCE"
	EFA        = "EFA"
	Ethernet   = "Ethernet"
)

// Node is one host's hardware. It holds all that its methods need, so they work on any host.
type Node struct {
	GPUs          []GPU  `json:"gpus"`
	NICs          []NIC  `json:"nics"`
	DriverVersion string `json:"driver_version,omitempty"`
	// Fabric identifies the multi-node NVLink domain: hosts with the same one share NVLink. It is
	// empty for an ordinary node.
	Fabric      string       `json:"fabric,omitempty"`
	NarrowLinks []NarrowLink `json:"narrow_links,omitempty"`
	// HiddenGPUs are installed, but a device cgroup or a container keeps them from this job.
	HiddenGPUs int `json:"hidden_gpus,omitempty"`
	// FailedGPUs are NVML's indexes of those that no longer answer.
	FailedGPUs []int `json:"failed_gpus,omitempty"`
	// Unread says what could not be read.
	Unread []string `json:"unread,omitempty"`
}

// GPU is one physical GPU, whether or not CUDA shows it to this job.
type GPU struct {
	BusID  string `json:"bus_id"`
	Name   string `json:"name,omitempty"`
	UUID   string `json:"uuid,omitempty"`
	Serial string `json:"serial,omitempty"`
	VBIOS  string `json:"vbios,omitempty"`
	Place
	PCIeGeneration *int `json:"pcie_generation"`
	PCIeLanes      *int `json:"pcie_lanes"`
	// NVLinks are the active links: empty if there are none, and nil if they could not be read.
	NVLinks         []NVLinks `json:"nvlinks"`
	InactiveNVLinks int       `json:"inactive_nvlinks,omitempty"`
	SleepingNVLinks int       `json:"sleeping_nvlinks,omitempty"`
	// MIG means that the GPU is partitioned, which turns its NVLinks off.
	MIG bool `json:"mig,omitempty"`
	// C2C means that it reaches its CPU and the NICs over NVLink-C2C, as on Grace, and not over PCIe.
	C2C bool `json:"c2c,omitempty"`
}

// NVLinks are a GPU's links that have the same far end and speed.
type NVLinks struct {
	Count int `json:"count"`
	// Peer is "switch", "cpu", a GPU's bus id, or empty if unknown.
	Peer     string   `json:"peer,omitempty"`
	GBpsEach *float64 `json:"gbps_each"`
}

// The values of NVLinks.Peer that are not a GPU.
const (
	SwitchPeer = "switch"
	CPUPeer    = "cpu"
)

// NIC is one network port, or a bond of several.
type NIC struct {
	Name string `json:"name"`
	Link string `json:"link,omitempty"`
	// Model is the card's board id, or else its PCI device id.
	Model    string `json:"model,omitempty"`
	Firmware string `json:"firmware,omitempty"`
	// GBps is one way, in 10^9 bytes per second.
	GBps *float64 `json:"gbps"`
	Place
	Virtual     bool `json:"virtual,omitempty"`
	BondedPorts int  `json:"bonded_ports,omitempty"`
	// LeftOut says why the NIC does not count, and is empty if it does.
	LeftOut string `json:"left_out,omitempty"`
	// Excluded means that it would not count even if it were up and fast.
	Excluded bool `json:"excluded,omitempty"`
	// GUID is an InfiniBand adapter's node GUID, as ibnetdiscover spells it.
	GUID string `json:"guid,omitempty"`
	// Cable is "present" or "absent" for an RDMA port that is down, and empty if sysfs does not show which.
	Cable string `json:"cable,omitempty"`
}

// Capacity is a one-way bandwidth in 10^9 bytes per second, or the reason why it is unknown.
type Capacity struct {
	GBps    float64
	Link    string
	Unknown string
}

// NarrowLink is a PCIe device that runs on fewer lanes than both it and its slot have.
type NarrowLink struct {
	Device    string `json:"device"`
	Lanes     int    `json:"lanes"`
	SlotLanes int    `json:"slot_lanes"`
}

// RDMAPorts returns the names of the RDMA ports that are up, whether or not a setting leaves them out.
// A container may show only their IP interfaces.
func (n Node) RDMAPorts() (names []string) {
	for _, nic := range n.NICs {
		if (IsRDMA(nic.Link) || nic.Link == IPoIB) && nic.GBps != nil {
			names = append(names, nic.Name)
		}
	}
	return names
}

// AddGPUs adds those that another process of the host sees, where a device cgroup hides them from this one.
func (n *Node) AddGPUs(other Node) {
	for _, g := range other.GPUs {
		if g.Name == "" || hasGPU(n.GPUs, g.BusID) {
			continue
		}
		n.GPUs, n.HiddenGPUs = append(n.GPUs, g), max(0, n.HiddenGPUs-1)
		n.NarrowLinks = append(n.NarrowLinks, filtered(other.NarrowLinks, func(l NarrowLink) bool { return l.Device == "GPU "+g.BusID })...)
	}
	slices.SortStableFunc(n.GPUs, func(a, b GPU) int { return cmp.Compare(a.BusID, b.BusID) })
}

// IsRDMA reports whether the Link of a NIC or a Capacity is InfiniBand, RoCE or EFA.
func IsRDMA(link string) bool { return link == InfiniBand || link == RoCE || link == EFA }

// AddLink adds one link to a GPU's, and may change them in place.
func AddLink(links []NVLinks, peer string, gbps *float64) []NVLinks {
	for i, like := range links {
		if like.Peer == peer && reflect.DeepEqual(like.GBpsEach, gbps) {
			links[i].Count++
			return links
		}
	}
	return append(links, NVLinks{Count: 1, Peer: peer, GBpsEach: gbps})
}

// The values of NIC.LeftOut that a fault can cause.
const (
	Down         = "down"
	BesideFabric = "beside a faster fabric"
)

// The values of NIC.Cable.
const (
	CablePresent = "present"
	CableAbsent  = "absent"
)
