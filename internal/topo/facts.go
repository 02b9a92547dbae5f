package topo

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gocomm/internal/words"
)

// Fact is one line of a node's description. Several may have the same name.
type Fact struct{ Name, Value string }

// Facts describes the node with one line for devices that are alike. Identical nodes have identical facts.
func (n Node) Facts() []Fact {
	var facts []Fact
	add := func(name string, values ...string) {
		for _, value := range values {
			facts = append(facts, Fact{name, value})
		}
	}
	add("GPUs", n.describeGPUs(func(g GPU) string { return cmp.Or(g.Name, "unidentified GPU") })...)
	add("NVLink", n.describeGPUs(GPU.describeNVLinks)...)
	if n.Fabric != "" {
		add("NVLink", "part of a multi-node domain")
	}
	add("PCIe", n.describeGPUs(GPU.describePCIe)...)
	used, leftOut := n.describeNICs()
	add("NICs", used...)
	add("Left out", leftOut...)
	if n.DriverVersion != "" {
		add("Driver", n.DriverVersion)
	}
	add("Not read", n.Unread...)
	return facts
}

// describeGPUs returns a line for each kind of GPU, with the bus id if there is only one of the kind.
func (n Node) describeGPUs(describe func(GPU) string) (lines []string) {
	for _, gpus := range groupBy(n.GPUs, describe) {
		line := fmt.Sprintf("%d × %s", len(gpus), describe(gpus[0]))
		if len(gpus) == 1 && len(n.GPUs) > 1 {
			line += " (" + gpus[0].BusID + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

func (g GPU) describeNVLinks() string {
	if g.NVLinks == nil {
		return "unknown"
	}
	active, total, known := 0, 0.0, true
	for _, links := range g.NVLinks {
		active += links.Count
		known = known && links.GBpsEach != nil
		if known {
			total += float64(links.Count) * *links.GBpsEach
		}
	}
	text := words.Count(active, "link") + " to " + g.describePeers()
	switch {
	case active == 0:
		text = "no active link"
	case known:
		text += fmt.Sprintf(", %.4g GB/s", total)
	default:
		text += ", speed unknown"
	}
	if g.InactiveNVLinks > 0 {
		text += fmt.Sprintf(", %d inactive", g.InactiveNVLinks)
	}
	if g.SleepingNVLinks > 0 {
		text += fmt.Sprintf(", %d asleep", g.SleepingNVLinks)
	}
	return text
}

func (g GPU) describePeers() string {
	named := map[string]string{SwitchPeer: "a switch", CPUPeer: "the CPU", "": "an unknown end"}
	peers := groupBy(g.NVLinks, func(l NVLinks) string { return l.Peer })
	var ends []string
	for _, links := range peers {
		if name, ok := named[links[0].Peer]; ok {
			ends = append(ends, name)
		}
	}
	if gpus := len(peers) - len(ends); gpus > 0 {
		ends = append(ends, words.Count(gpus, "GPU"))
	}
	slices.Sort(ends)
	return strings.Join(ends, " and ")
}

func (g GPU) describePCIe() string {
	gbps, known := g.pcieGBps()
	if !known {
		return "unknown"
	}
	return fmt.Sprintf("gen %d x%d, %.4g GB/s", *g.PCIeGeneration, *g.PCIeLanes, gbps)
}

func (n Node) describeNICs() (used, leftOut []string) {
	for _, nics := range groupBy(n.NICs, NIC.describe) {
		switch text := nics[0].describe(); {
		case nics[0].Virtual: // their number and names change as containers come and go
			used = append(used, text)
		case nics[0].LeftOut == "":
			used = append(used, listNICs(nics, text))
		default:
			leftOut = append(leftOut, listNICs(nics, text))
		}
	}
	if used == nil {
		used = []string{"none usable"}
	}
	return used, leftOut
}

func (nic NIC) describe() string {
	text := cmp.Or(nic.Link, "RDMA")
	if nic.Virtual {
		return "virtual " + text + ", speed unknown"
	}
	if nic.GBps != nil {
		text += fmt.Sprintf(" %g Gb/s", *nic.GBps*8)
	} else if nic.LeftOut == "" {
		text += ", speed unreadable"
	}
	if nic.BondedPorts > 0 {
		text += fmt.Sprintf(", bond of %d", nic.BondedPorts)
	}
	if nic.LeftOut != "" {
		text += ": " + nic.LeftOut
	}
	return text
}

// macAddress ends some interfaces' names, and would set every node apart.
var macAddress = regexp.MustCompile(`[0-9a-f]{12}$`)

// listNICs names as many of the NICs as fit on the line.
func listNICs(nics []NIC, text string) string {
	const width = 76
	line := fmt.Sprintf("%d × %s (", len(nics), text)
	for i, nic := range nics {
		name := macAddress.ReplaceAllString(nic.Name, "*")
		if i > 0 {
			line += " "
			if len(line)+len(name) > width {
				return line + "…)"
			}
		}
		line += name
	}
	return line + ")"
}
