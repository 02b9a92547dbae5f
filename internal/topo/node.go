// Package topo discovers one node's GPUs, links and NICs, and says what bandwidth a group of ranks has.
package topo

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// The kinds of link.
const (
	nvLink     = "NVLink"
	pcie       = "PCIe"
	infiniBand = "InfiniBand"
	ipoIB      = "IPoIB"
	roce       = "RoCE"
	efa        = "EFA"
	ethernet   = "Ethernet"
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
	BusID string `json:"bus_id"`
	Name  string `json:"name,omitempty"`
	Place
	PCIeGeneration *int `json:"pcie_generation"`
	PCIeLanes      *int `json:"pcie_lanes"`
	// NVLinks are the active links: empty if there are none, and nil if they could not be read.
	NVLinks         []NVLinks `json:"nvlinks"`
	InactiveNVLinks int       `json:"inactive_nvlinks,omitempty"`
	SleepingNVLinks int       `json:"sleeping_nvlinks,omitempty"`
	// MIG means that the GPU is partitioned, which turns its NVLinks off.
	MIG bool `json:"mig,omitempty"`
}

// NVLinks are a GPU's links that have the same far end and speed.
type NVLinks struct {
	Count int `json:"count"`
	// Peer is "switch", "cpu", a GPU's bus id, or empty if unknown.
	Peer     string   `json:"peer,omitempty"`
	GBpsEach *float64 `json:"gbps_each"`
}

const (
	switchPeer = "switch"
	cpuPeer    = "cpu"
)

// NIC is one network port, or a bond of several.
type NIC struct {
	Name string `json:"name"`
	Link string `json:"link,omitempty"`
	// Model is the card's board id, or else its PCI device id.
	Model string `json:"model,omitempty"`
	// GBps is one way, in 10^9 bytes per second.
	GBps *float64 `json:"gbps"`
	Place
	Virtual     bool `json:"virtual,omitempty"`
	BondedPorts int  `json:"bonded_ports,omitempty"`
	// LeftOut says why the NIC does not count, and is empty if it does.
	LeftOut string `json:"left_out,omitempty"`
	// Excluded means that it would not count even if it were up and fast.
	Excluded bool `json:"excluded,omitempty"`
	// Cable is "present" or "absent" for an RDMA port that is down, and empty if sysfs does not show which.
	Cable string `json:"cable,omitempty"`
}

// Capacity is a one-way bandwidth in 10^9 bytes per second, or the reason why there is no figure.
type Capacity struct {
	GBps    float64
	Link    string
	Unknown string
}

// Discover reads this host, given its NCCL_* settings. What it cannot read stays unknown.
func Discover(settings map[string]string, withGPUs bool) Node {
	if !withGPUs {
		return discover("/sys", nil, settings)
	}
	return discover("/sys", nvml.New(), settings)
}

func discover(sys sysfs, lib library, settings map[string]string) Node {
	n := Node{GPUs: []GPU{}, NICs: []NIC{}}
	if lib != nil {
		n.readGPUs(sys, lib)
	}
	if settings["NCCL_MNNVL_ENABLE"] == "0" || settings["NCCL_CUMEM_ENABLE"] == "0" {
		n.Fabric = "" // NCCL then goes between hosts through the NICs
	}
	n.readNICs(sys, settings)
	n.findNarrowLinks(sys.at("bus/pci/devices"))
	return n
}
