package preflight

import (
	"testing"
	"time"

	"gocomm/internal/gate"
	"gocomm/internal/topo"
)

func TestCountersAreJudgedByWhatAHealthyLinkAllows(t *testing.T) {
	node := topo.Node{NICs: []topo.NIC{{Name: "mlx5_0"}, {Name: "storage", LeftOut: topo.BesideFabric}}}
	crc := topo.Counter{Device: "0000:1a:00.0", OnGPU: true, Name: "NVLink 3 CRC errors", AllowedPerSecond: 100}
	symbols, downs := topo.Counter{Device: "mlx5_0", Name: "symbol_error", AllowedPerSecond: 0.03}, topo.Counter{Device: "mlx5_0", Name: "link_downed"}
	for name, c := range map[string]struct {
		counter  topo.Counter
		readings []int // ten seconds apart
		findings int
		want     gate.Outcome
	}{
		"old errors":           {downs, []int{7, 7}, 0, gate.Pass},
		"cleared meanwhile":    {downs, []int{7, 0}, 0, gate.Pass},
		"a link drops":         {downs, []int{7, 8}, 1, gate.Fail},
		"a few bit errors":     {symbols, []int{0, 3}, 1, gate.Pass},
		"many bit errors":      {symbols, []int{0, 30}, 1, gate.Fail},
		"corrected errors":     {crc, []int{0, 900, 1800}, 1, gate.Pass},
		"a burst":              {crc, []int{0, 1500, 1500, 1500}, 1, gate.Fail},
		"full":                 {symbols, []int{65535, 65535}, 1, gate.Inconclusive},
		"filled":               {symbols, []int{0, 65535}, 1, gate.Fail},
		"a port for storage":   {topo.Counter{Device: "storage"}, []int{0, 65535}, 1, gate.Pass},
		"a fault of some peer": {topo.Counter{Device: "mlx5_0", Remote: true}, []int{0, 5000}, 1, gate.Pass},
	} {
		var log CounterLog
		for i, count := range c.readings {
			c.counter.Count, c.counter.Full = count, count == 65535
			log.Add([]topo.Counter{c.counter}, time.Unix(int64(10*i), 0))
		}
		if findings := Counters("h", node, log.Changes()); len(findings) != c.findings || gate.OutcomeOfAll(findings) != c.want {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}
