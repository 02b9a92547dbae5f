package preflight

import (
	"testing"

	"gocomm/internal/gate"
	"gocomm/internal/measure/survey"
	"gocomm/internal/topo"
)

func TestUnreadableNVLinksAreInconclusive(t *testing.T) {
	first, second := "0000:1A:00.0", "0000:1B:00.0"
	h := survey.Host{
		Name: "h", Ranks: []survey.Rank{{GPU: &first}, {GPU: &second}},
		Node: topo.Node{GPUs: []topo.GPU{{BusID: "0000:1a:00.0", NVLinks: []topo.NVLinks{}}, {BusID: "0000:1b:00.0"}}, HiddenGPUs: 2},
	}
	findings := Inspect([]survey.Host{h}, true)
	same(t, findings,
		"hardware | unjudged | on h, the NVLinks of GPU 0000:1b:00.0 could not be read",
		"method | untested-gpus | on h, no rank tested 2 of 4 GPUs")
	if got := gate.OutcomeOfAll(findings); got != gate.Inconclusive {
		t.Errorf("the outcome is %v", got)
	}
}

func TestOverridesAreNamedOnlyWhereTheyAct(t *testing.T) {
	hosts := alike(2)
	for _, h := range hosts {
		h.NCCLSettings["NCCL_IB_HCA"], h.NCCLSettings["NCCL_SOCKET_IFNAME"], h.NCCLSettings["NCCL_GRAPH_FILE"] = "mlx5", "eth0", ""
	}
	same(t, Inspect(hosts, true),
		"configuration | overriding-setting | on h0, h1, NCCL's own choices are overridden by NCCL_IB_HCA=mlx5; a wrong value makes healthy hardware slow")
	same(t, Inspect(hosts[:1], true))
	same(t, Inspect(hosts, false))
}
