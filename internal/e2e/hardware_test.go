package e2e

import (
	"slices"
	"testing"

	"gocomm/internal/results"
)

func TestAGPUWithoutNVLinksKeepsItsIdeal(t *testing.T) {
	t.Parallel()
	broken := []string{"SIM_GPUS=4", "SIM_WEAK_GPU=2", "SIM_WEAK_LINKS=0", "SIM_MBPS=20", "SLURMD_NODENAME=h1"}
	doc := onGPU(4, "check --format json", broken...).run(t).concludes(7, "h1")
	finds(t, doc, "degraded-nvlink", "^on h1, GPU 0000:12:00.0 has 0 of its 18 NVLinks active$")
	finds(t, doc, "far-below-ideal", `ideal 450.00 GB/s \(NVLink\)`)
	onGPU(4, "-b 1M -e 1M -n 2 --min-efficiency 50", broken...).run(t).fails(7, "min-efficiency").prints(" 450.00 ")
}

// Each of these hosts is as fast as the healthy one, so only its inventory shows the fault.
func checkNamesHostsWithBrokenHardware(t *testing.T) {
	l := checkOn(5, 5, "", `h1:*) export SIM_GPUS=3;; h2:*) export SIM_NARROW_GPU=1;; h3:*) export SIM_LOST_GPU=3;;
		h4:*) export SIM_WEAK_GPU=0;;`)
	l.env = append(l.env, "SIM_GPUS=4")
	doc := l.run(t).concludes(7, "h1,h2,h3,h4")
	finds(t, doc, "missing-gpu", "^on h1, the GPU count is 3, where its peers have 4$")
	finds(t, doc, "degraded-pcie", "^on h2, GPU 0000:11:00.0 has PCIe gen 5 x8")
	finds(t, doc, "missing-gpu", "^on h3, GPU 3 does not answer NVML")
	finds(t, doc, "degraded-nvlink", "^on h4, .* 17 of its 18")
	finds(t, doc, "untested-gpus", "h5, no rank tested 3 of 4 GPUs$")
}

func checkDoesNotPassUnreadableHardware(t *testing.T) {
	doc := checkOn(2, 2, "-T 3", "h2:*) export SIM_NVML_HANG=1;;").run(t).concludes(1, "")
	finds(t, doc, results.Unjudged, "^on h2, the hardware could not be read in time$")
	if slices.ContainsFunc(doc.Findings, func(f results.Finding) bool { return f.Code == "differing-hardware" }) {
		t.Errorf("hardware that was not read was compared: %+v", doc.Findings)
	}
}

func TestATopologyFileIsToBeRuledOut(t *testing.T) {
	t.Parallel()
	o := onGPU(2, "check", "NCCL_TOPO_FILE=vm_topo.xml", "SIM_GPUS=2", "SIM_MBPS=20").run(t).fails(7, "unhealthy")
	o.prints("NCCL_TOPO_FILE=vm_topo.xml")
	o.prints("rule this out before you exclude")
}
