// Package preflight finds what is wrong with hosts without timing anything.
package preflight

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/words"
)

type findingSet struct{ results.FindingSet }

func (n *findingSet) warn(code, category, host, message, next string) {
	n.add(results.Warning, code, category, host, message, next)
}

func (n *findingSet) add(severity, code, category, host, message, next string) {
	n.Add(host, results.Finding{Code: code, Severity: severity, Category: category, Message: message, NextStep: next})
}

// Inspect looks at the hosts before anything is measured. NCCL's settings matter only onGPUs.
func Inspect(hosts []survey.Host, onGPUs bool) []results.Finding {
	var n findingSet
	nominal, faults := survey.Nominal(hosts)
	for i, h := range hosts {
		n.addFaults(h, faults[i])
		n.addCoverage(h, onGPUs)
	}
	for _, d := range survey.Differences(slices.DeleteFunc(slices.Clone(hosts), func(h survey.Host) bool { return h.TimedOut })) {
		code, category, next := "differing-software", results.Configuration, "install the same versions on all hosts"
		if strings.HasPrefix(d.Name, "NCCL_") {
			code, next = "differing-setting", "give all ranks the same settings; Open MPI passes a variable on only with -x"
		} else if slices.Contains([]string{"GPUs", "NVLink", "PCIe", "NICs", "Left out", "Not read"}, d.Name) {
			code, category, next = "differing-hardware", results.Hardware, "run gocomm topo on the hosts to compare their hardware"
		}
		for _, host := range d.Hosts {
			n.warn(code, category, host, fmt.Sprintf("%s: %s, where the others have %s", d.Name, d.Value, d.Usual), next)
		}
	}
	for i, h := range hosts {
		for _, link := range nominal[i].NarrowLinks { // those that are not reported as faults
			n.warn("narrow-pcie", results.Hardware, h.Name,
				fmt.Sprintf("%s runs on %d PCIe lanes of its slot's %d", link.Device, link.Lanes, link.SlotLanes), "reseat the card or its riser")
		}
		for _, f := range h.SettingFindings(onGPUs, len(hosts) > 1, len(h.RDMAPorts()) == 0) {
			n.Add(h.Name, f)
		}
	}
	return n.List()
}

// Transports checks the transports that NCCL chose. measured has the same hosts, in the same order.
func Transports(hosts []survey.Host, measured []results.CheckHost) []results.Finding {
	var n findingSet
	for i, h := range hosts {
		switch m, ports := measured[i], h.RDMAPorts(); {
		case m.Transport == "":
		case m.Transport == "Socket" && len(ports) > 0:
			n.warn("sockets-despite-rdma", results.Configuration, h.Name, "NCCL uses sockets, though there are RDMA ports: "+words.List(ports),
				"look at NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET; a container needs /dev/infiniband and libibverbs, and EFA its plugin")
		case m.Transport != "Socket" && !*m.GPUDirect:
			n.warn("no-gpudirect", results.Configuration, h.Name, "NCCL uses "+m.Transport+" without GPUDirect RDMA, so data passes through host memory",
				"load nvidia-peermem or use a driver with DMA-BUF, and look at NCCL_NET_GDR_LEVEL")
		}
	}
	return n.List()
}
