package survey

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/job"
	"gocomm/internal/results"
)

// These override a choice of NCCL's. Many healthy clusters need them, but a wrong value looks like bad hardware.
var (
	overridesAnywhere = []string{
		"NCCL_TOPO_FILE", "NCCL_GRAPH_FILE", "NCCL_TUNER_PLUGIN", "NCCL_TUNER_CONFIG_FILE", "NCCL_PROTO", "NCCL_P2P_LEVEL",
		"NCCL_P2P_USE_CUDA_MEMCPY", "NCCL_NVB_DISABLE", "NCCL_NTHREADS", "NCCL_BUFFSIZE", "NCCL_MAX_NCHANNELS", "NCCL_MAX_NRINGS",
		"NCCL_MAX_CTAS", "NCCL_MAX_P2P_NCHANNELS", "NCCL_P2P_NVL_CHUNKSIZE", "NCCL_P2P_PCI_CHUNKSIZE", "NCCL_IGNORE_CPU_AFFINITY",
	}
	overridesBetweenHosts = []string{
		"NCCL_NET", "NCCL_NET_PLUGIN", "NCCL_NET_GDR_LEVEL", "NCCL_NET_GDR_READ", "NCCL_DMABUF_ENABLE", "NCCL_NETDEVS_POLICY",
		"NCCL_CROSS_NIC", "NCCL_NCHANNELS_PER_NET_PEER", "NCCL_P2P_NET_CHUNKSIZE", "NCCL_MNNVL_ENABLE", "NCCL_CUMEM_ENABLE",
		"NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_TC", "NCCL_IB_SL", "NCCL_IB_QPS_PER_CONNECTION", "NCCL_IB_ADAPTIVE_ROUTING",
		"NCCL_IB_PCI_RELAXED_ORDERING", "NCCL_IB_MERGE_NICS",
	}
	overridesOnSockets = []string{"NCCL_SOCKET_IFNAME", "NCCL_SOCKET_NTHREADS", "NCCL_NSOCKS_PERTHREAD"}
)

// SettingFindings returns what in the host's launch and settings can make healthy hardware slow.
func (h Host) SettingFindings(onGPUs, betweenHosts, onSockets bool) (findings []results.Finding) {
	add := func(severity, code, variables, message, next string) {
		findings = append(findings, results.Finding{
			Code: code, Severity: severity, Category: results.Configuration, Message: message, NextStep: next,
			Part: results.Part{Kind: results.SettingPart, Name: variables},
		})
	}
	if slices.ContainsFunc(h.Ranks, func(r Rank) bool { return r.OneCore }) {
		add(results.Warning, "one-core", "", "ranks are bound to one core each, which a library's helper threads must then share",
			"launch with mpirun --bind-to none, or give srun more --cpus-per-task")
	}
	if !onGPUs {
		return findings
	}
	relevant := overridesAnywhere
	if betweenHosts {
		relevant = slices.Concat(relevant, overridesBetweenHosts)
	}
	if betweenHosts && onSockets {
		relevant = slices.Concat(relevant, overridesOnSockets)
	}
	var names, overrides []string
	for _, name := range slices.Sorted(maps.Keys(h.NCCLSettings)) {
		value := h.NCCLSettings[name]
		if cost := costOf(name, value); cost != "" {
			add(results.Warning, results.CostlySetting, name, fmt.Sprintf("%s=%s %s", name, value, cost),
				"unset it, in the environment or nccl.conf, unless this cluster needs it")
		} else if value != "" && slices.Contains(relevant, name) {
			names, overrides = append(names, name), append(overrides, name+"="+value)
		}
	}
	if overrides != nil {
		add(results.Info, results.OverridingSetting, strings.Join(names, ", "),
			"NCCL's own choices are overridden by "+strings.Join(overrides, ", ")+"; a wrong value makes healthy hardware slow",
			"rule this out before you exclude a slow host: verify each value, or check again without it")
	}
	return findings
}

// SettingWarnings returns, on rank 0, a line for each such finding in a job on GPUs. All ranks call it. It reads no hardware.
func SettingWarnings(j *job.Job, settings map[string]string) (lines []string, err error) {
	own := report{Rank: rankPlacement(j.Rank)}
	if j.LocalRank == 0 {
		own.Host = &Host{Name: j.Hostname, NCCLSettings: settings}
	}
	hosts, err := collect(j, own)
	var set results.FindingSet
	for _, h := range hosts {
		for _, f := range h.SettingFindings(true, len(hosts) > 1, false) {
			set.Add(h.Name, f)
		}
	}
	for _, f := range set.List() {
		if f.Severity == results.Warning {
			lines = append(lines, "warning: "+f.Message+"; "+f.NextStep)
		} else {
			lines = append(lines, "note: "+f.Message)
		}
	}
	return lines, err
}

// costOf says how a setting costs bandwidth, or returns "".
func costOf(name, value string) string {
	number, err := strconv.ParseInt(value, 0, 64)
	isNumber, folded := err == nil, strings.ToLower(value)
	on, off, local := isNumber && number != 0, isNumber && number == 0, folded == "loc" || folded == "0"
	const fewChannels = 8
	switch {
	case name == "NCCL_P2P_DISABLE" && on, name == "NCCL_P2P_LEVEL" && local:
		return "keeps GPUs from using NVLink or PCIe directly"
	case name == "NCCL_SHM_DISABLE" && on:
		return "sends traffic between GPUs that lack direct access through the network"
	case name == "NCCL_IB_DISABLE" && on, name == "NCCL_NET" && folded == "socket":
		return "uses sockets in place of RDMA"
	case name == "NCCL_NET_GDR_LEVEL" && local:
		return "turns GPUDirect RDMA off"
	case name == "NCCL_NVLS_ENABLE" && off:
		return "turns off reduction in NVSwitches"
	case name == "NCCL_PXN_DISABLE" && on:
		return "keeps GPUs from reaching other NICs through NVLink"
	case name == "NCCL_PROTO" && folded == "ll":
		return "spends half of the bandwidth on flags"
	case name == "NCCL_ALGO" && folded != "":
		return "keeps NCCL from choosing the fastest algorithm for each size"
	case slices.Contains([]string{"NCCL_MAX_NCHANNELS", "NCCL_MAX_NRINGS", "NCCL_MAX_CTAS"}, name) && on && number < fewChannels:
		return "leaves too few channels to fill fast links"
	case name == "NCCL_BUFFSIZE" && on && number < 1<<20:
		return "leaves too little data in flight to fill fast links"
	case name == "NCCL_CHECK_POINTERS" && on, name == "NCCL_DEBUG" && folded == "trace":
		return "slows every call"
	}
	return ""
}
