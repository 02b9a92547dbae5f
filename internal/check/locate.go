package check

import (
	"maps"
	"slices"
	"strings"

	"gocomm/internal/backend"
	"gocomm/internal/check/diagnose"
	"gocomm/internal/check/preflight"
	"gocomm/internal/fault"
	"gocomm/internal/measure/survey"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
	"gocomm/internal/topo"
	"gocomm/internal/topo/fabric"
	"gocomm/internal/words"
)

// listHosts puts the hosts in the record, with their places from SLURM, from NVML and from the topology file.
func (r *runner) listHosts(leaves []fabric.Leaf) error {
	hosts := make([]results.CheckHost, len(r.hosts))
	for i, h := range r.hosts {
		hosts[i] = results.CheckHost{Name: h.Name, Location: fabric.Location{Leaf: leaves[i], Domain: h.Fabric, Rails: r.railsOf(i)}}
		hosts[i].Inventory = h.Inventory(r.nominal[i])
		for _, rank := range h.Ranks {
			hosts[i].Ranks = append(hosts[i].Ranks, rank.Rank)
		}
	}
	if r.Topology != nil {
		if err := locate(r.Topology, hosts); err != nil {
			return err
		}
	}
	if r.onGPUs() && !slices.ContainsFunc(r.hosts, avoidsNVLink) {
		r.doc.Inspection = append(r.doc.Inspection, preflight.Domains(r.hosts)...)
	} else {
		dropDomains(hosts)
	}
	switches := map[string]bool{}
	r.railsAtOnce = true
	for i := range hosts {
		h := &hosts[i]
		h.Compact()
		if leaf := h.Rail(0).Switch; leaf != "" {
			switches[leaf] = true
		}
		r.railsAtOnce = r.railsAtOnce && r.hosts[i].OwnNICs(r.gpus(i))
	}
	r.record.Hosts, r.railsAtOnce = hosts, r.railsAtOnce && len(switches) > 1
	return nil
}

// railsOf returns each local rank's GPU and NICs. GPUs that share several NICs are given their GUIDs in turn.
func (r *runner) railsOf(host int) (rails []fabric.Rail) {
	turns := map[string]int{}
	gpus := r.gpus(host)
	for local, gpu := range gpus {
		rail := fabric.Rail{LocalRank: local}
		if slices.Index(gpus, gpu) == local { // or an earlier rank's sound GPU would be blamed for a rank that has none
			rail.GPU = strings.ToLower(gpu)
		}
		if nics := r.nominal[host].NearestNICs(gpu); len(nics) > 0 && topo.IsRDMA(nics[0].Link) {
			var names []string
			for _, nic := range nics {
				names = append(names, nic.Name)
			}
			rail.NIC = strings.Join(names, "+")
			rail.GUID = nics[turns[rail.NIC]%len(nics)].GUID
			turns[rail.NIC]++
		}
		if r.nominal[host].CrossesCPU(gpu) {
			rail.Via = fabric.ViaCPU
		}
		rails = append(rails, rail)
	}
	return rails
}

// locate gives the hosts their places in a topology. What it says of switches, or of NVLink domains,
// replaces all that was known of them, since two sources do not use the same names.
func locate(t *fabric.Topology, hosts []results.CheckHost) error {
	located := make([]fabric.Location, len(hosts))
	anySwitch, anyDomain := false, false
	for i, h := range hosts {
		located[i] = t.Locate(h.Name, h.Rails)
		anySwitch, anyDomain = anySwitch || located[i].HasSwitch(), anyDomain || located[i].Domain != ""
	}
	if !anySwitch && !anyDomain {
		var names []string
		for _, h := range hosts {
			names = append(names, h.Name)
		}
		return fault.Usage.Errorf("--topology matches none of the hosts. They are %s, and the file has %s", words.List(names), words.List(t.Hosts()))
	}
	for i := range hosts {
		h := &hosts[i]
		if anySwitch {
			h.Leaf, h.Rails = located[i].Leaf, located[i].Rails
		}
		if anyDomain {
			h.Domain = located[i].Domain
		}
		h.Compact()
	}
	return nil
}

// locateSaved is locate for a check whose pairs are all that is known of its rails and its NVLink.
func locateSaved(t *fabric.Topology, c *results.Check) error {
	byName := map[string]*results.CheckHost{}
	for i, h := range c.Hosts {
		byName[h.Name] = &c.Hosts[i]
	}
	for i, byRail := 0, t.HasRails(); byRail && i < len(c.Pairs); i++ {
		p := &c.Pairs[i]
		byName[*p.A].AddRail(p.LocalRank)
		byName[*p.B].AddRail(p.LocalRank)
	}
	if err := locate(t, c.Hosts); err != nil {
		return err
	}
	if c.Backend == backend.MPI {
		dropDomains(c.Hosts)
	}
	if !t.Blocks || slices.ContainsFunc(c.Hosts, func(h results.CheckHost) bool { return h.Domain != "" }) {
		return nil
	}
	// SLURM's blocks are NVLink domains on some clusters, and leaves on others. The speed within them tells which.
	within := map[string][]float64{}
	for _, p := range c.Pairs {
		if block := byName[*p.A].Switch; block != "" && block == byName[*p.B].Switch && p.BusBW != nil && !p.IsDiagonal() {
			within[block] = append(within[block], *p.BusBW)
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(within)), func(all []float64) bool { return stats.MedianHigh(all) > diagnose.FasterThanNICs }) {
		for _, h := range byName {
			h.Domain = h.Switch
		}
	}
	return nil
}

// avoidsNVLink reports whether a setting sends a host's traffic through its NICs, whatever its domain.
func avoidsNVLink(h survey.Host) bool {
	settings := h.NCCLSettings
	return settings["NCCL_MNNVL_ENABLE"] == "0" || settings["NCCL_CUMEM_ENABLE"] == "0" || settings["NCCL_P2P_DISABLE"] == "1"
}

func dropDomains(hosts []results.CheckHost) {
	for i := range hosts {
		hosts[i].Domain = ""
	}
}
