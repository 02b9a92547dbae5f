package preflight

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/words"
)

var nextSteps = map[string]string{
	topo.MissingGPU:     "exclude it, and look at dmesg for Xid errors, and at lspci",
	topo.DegradedNVLink: "exclude it, and look at nvidia-smi nvlink -s, and at the fabric manager's log or the bridges",
	topo.DegradedPCIe:   "exclude it, and reseat the card or its riser",
	topo.DegradedNIC:    "exclude it, and look at the NIC's cable and switch port; NCCL_IB_HCA leaves out a port that is not meant for GPUs",
}

// addFaults makes one finding of each code and kind of part, since a failed switch affects every GPU of a host.
func (n *findingSet) addFaults(h survey.Host, faults []topo.Fault) {
	const maxShown = 2
	for _, code := range []string{topo.MissingGPU, topo.DegradedNVLink, topo.DegradedPCIe, topo.DegradedNIC} {
		for _, kind := range []string{results.GPUPart, results.NICPart} {
			var messages, devices []string
			for _, f := range faults {
				if f.Code == code && partKind(f) == kind {
					messages, devices = append(messages, f.Message), append(devices, f.Device)
				}
			}
			if len(messages) > maxShown {
				messages = append(messages[:maxShown], fmt.Sprintf("and %d more", len(messages)-maxShown))
			}
			if messages != nil {
				n.Add(h.Name, results.Finding{
					Code: code, Severity: results.Error, Category: results.Hardware, Message: strings.Join(messages, "; "), NextStep: nextSteps[code],
					Part: results.Part{Kind: kind, Name: words.Join(slices.Compact(slices.Sorted(slices.Values(devices))))},
				})
			}
		}
	}
}

func partKind(f topo.Fault) string {
	if _, isBusID := topo.ParseBusID(f.Device); isBusID || f.Code == topo.MissingGPU {
		return results.GPUPart
	}
	return results.NICPart
}

// addCoverage reports what the check could not cover.
func (n *findingSet) addCoverage(h survey.Host, onGPUs bool) {
	if h.TimedOut {
		n.warn(results.Unjudged, results.Hardware, h.Name, "the hardware could not be read in time",
			"see whether nvidia-smi answers there; if it is only slow, raise --timeout")
		return
	}
	tested := map[string]bool{}
	for _, r := range h.Ranks {
		if onGPUs && r.GPU != nil {
			tested[*r.GPU] = true
		}
	}
	if unread := unreadLinks(h, tested); unread != nil {
		n.warn(results.Unjudged, results.Hardware, h.Name, "the NVLinks of GPU "+words.List(unread)+" could not be read",
			"see what gocomm topo and nvidia-smi nvlink -s say there")
	}
	if installed := len(h.GPUs) + h.HiddenGPUs; len(tested) < installed {
		n.add(results.Info, "untested-gpus", results.Coverage, h.Name,
			fmt.Sprintf("no rank tested %d of %s", installed-len(tested), words.Count(installed, "GPU")), "start one rank for each GPU, on the nccl backend")
	}
}

// unreadLinks returns the tested GPUs whose ideal bandwidth is unknown. A lone GPU needs none.
func unreadLinks(h survey.Host, tested map[string]bool) (busIDs []string) {
	for id := range tested {
		if len(tested) > 1 && !h.KnowsNVLinks(id) {
			busIDs = append(busIDs, strings.ToLower(id))
		}
	}
	slices.Sort(busIDs)
	return busIDs
}
