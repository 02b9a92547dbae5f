package diagnose

import (
	"bytes"
	"testing"

	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

func TestCausesAreTheFewestPartsAndSurviveACSV(t *testing.T) {
	type speeds = map[string]float64
	inspected := func(code, severity, category, message string, hosts ...string) []results.Finding {
		return []results.Finding{newFinding(code, severity, category, hosts, message, "")}
	}
	everyHost := []string{"h0", "h1", "h2", "h3"}
	for want, c := range map[string]struct {
		speeds     speeds
		inspection []results.Finding
		minBusBW   float64
	}{
		"NIC mlx5_2 of h1 on local rank 2":                                         {speeds: speeds{"nic h1[2]": 0.5}, minBusBW: 40},
		"GPU 0000:12:00.0 of h1 on local rank 2":                                   {speeds: speeds{"gpu h1[2]": 0.5, "nic h1[2]": 0.5}},
		"GPU 0000:10:00.0 of h1 on local rank 0; NIC mlx5_3 of h1 on local rank 3": {speeds: speeds{"gpu h1[0]": 0.5, "nic h1[3]": 0.5}},
		"host h1":                            {speeds: speeds{"gpu h1[2]": 0.5, "host h1": 0.5}},
		"rail 1, which affects all hosts":    {speeds: speeds{"rail rail 1": 0.5}},
		"fabric, which affects all hosts":    {minBusBW: 40},
		"NIC of h2":                          {speeds{"host h2": 0.5}, inspected("degraded-nic", results.Error, results.Hardware, "slow", "h2"), 0},
		"GPU of h0; GPU of h3":               {nil, inspected("missing-gpu", results.Error, results.Hardware, "gone", "h0", "h3"), 0},
		"GPU of all hosts":                   {nil, inspected("missing-gpu", results.Error, results.Hardware, "gone", everyHost...), 0},
		"host h2":                            {speeds{"host h2": 0.5}, inspected("overriding-setting", results.Info, results.Configuration, "NCCL_IB_HCA=mlx5", everyHost...), 0},
		"setting NCCL_NET, which affects h2": {speeds{"host h2": 0.5}, inspected("costly-setting", results.Warning, results.Configuration, "NCCL_NET=Socket", "h2"), 0},
		"setting NCCL_TOPO_FILE, which affects all hosts": {nil, inspected("overriding-setting", results.Info, results.Configuration, "NCCL_TOPO_FILE=x", everyHost...), 40},
	} {
		check, _ := clos{hosts: 4, rails: 4, speeds: c.speeds}.run(Pairing{})
		check.Inspection, check.Thresholds.MinBusBW = c.inspection, c.minBusBW
		check.Job = []results.JobMeasurement{{Ranks: 16, Nodes: 4, Measurement: measured(30)}}
		for host := range check.Hosts {
			for local, digit := range "0123" {
				rail := check.Hosts[host].AddRail(local)
				rail.NIC, rail.GPU = "mlx5_"+string(digit), "0000:1"+string(digit)+":00.0"
			}
		}
		check = Diagnose(check)
		var file bytes.Buffer
		if err := results.WriteCheckCSV(&file, check); err != nil {
			t.Fatal(err)
		}
		read, err := reader.ReadCheck(&file)
		if err != nil {
			t.Fatal(err)
		}
		if got, again := causesOf(check), causesOf(Diagnose(*read)); got != want || again != want {
			t.Errorf("got %q, and from its CSV %q; want %q", got, again, want)
		}
	}
}
