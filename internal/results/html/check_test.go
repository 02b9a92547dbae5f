package html

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
	"gocomm/internal/topo/fabric"
)

// twoFaults has hosts that take turns under leaf10 and leaf2.
func twoFaults(hosts int) *results.Check {
	c := &results.Check{}
	for i := range hosts {
		c.Hosts = append(c.Hosts, results.CheckHost{
			Name: fmt.Sprint("h", i), Location: fabric.Location{Leaf: fabric.Leaf{Switch: []string{"leaf10", "leaf2"}[i%2], Spine: "top"}},
			Inventory: &results.Inventory{Driver: "550.54", GPUs: []results.InventoryGPU{{BusID: "0000:1a:00.0", Name: "H100", Serial: fmt.Sprint("S", i)}}},
		})
	}
	c.Verdict, c.Suspects = results.Unhealthy, []results.Suspect{{Host: "h2", Reason: "lost a link"}}
	c.Findings = []results.Finding{{Message: "slow uplinks"}, {Message: "lost a link"}, {Message: "bound"}, {Code: results.OverridingSetting, Message: "NCCL_TOPO_FILE=x"}}
	c.Causes = []results.Cause{
		{Part: results.Part{Kind: results.SwitchPart, Name: "leaf2"}, Hosts: []string{"h1", "h3"}, Findings: []int{0, -1, 99}},
		{Part: results.Part{Kind: results.GPUPart, Name: "0000:1a:00.0"}, Hosts: []string{"h2"}, Findings: []int{1}},
	}
	c.Pairs = []results.HostPair{{A: &c.Hosts[0].Name, B: &c.Hosts[1].Name, Measurement: results.Measurement{BusBW: results.Some(21.0), Details: new(results.Details)}}}
	return c
}

func TestACheckShowsEachThingOnceAndInOrder(t *testing.T) {
	text := expect(t, Page{Documents: []results.Saved{{Check: twoFaults(4)}}},
		`"groups":[{"name":"leaf2","hosts":2},{"name":"leaf10","hosts":2}]`, `"hosts":["h1","h3","h0","h2"]`, `"rows":[[],[],[0,21],[]]`, "<td>S3</td>", "driver 550.54")
	previous := 0
	for _, part := range []string{"NCCL_TOPO_FILE=x", "Cause: switch leaf2", "slow uplinks", "lost a link", "H100 at 0000:1a:00.0, serial S2", " bound<", "✖ leaf2", "✖ h2", "(suspect)"} {
		at := strings.Index(text, part)
		if strings.Count(text, part) != 1 || at < previous {
			t.Errorf("%q appears %d times, first at %d, and should once after %d", part, strings.Count(text, part), at, previous)
		}
		previous = at
	}
}

func TestALargeTreeKeepsItsFaults(t *testing.T) {
	for _, perLeaf := range []int{4, 1000} {
		c := twoFaults(4096)
		for i := range c.Hosts {
			c.Hosts[i].Switch = fmt.Sprint("leaf", i/perLeaf)
		}
		c.Causes[1].Hosts = []string{"h3999"}
		drawn, _ := newTree(c, "")
		var marked []string
		for _, b := range drawn.Boxes {
			if b.Faulty {
				marked = append(marked, b.Label)
			}
			if b.X+b.Width > treeWidth || b.Y+boxHeight > drawn.Height {
				t.Fatalf("%+v is outside the drawing", b)
			}
		}
		if !slices.Equal(marked, []string{"✖ leaf2", "✖ h3999"}) || drawn.Height > 1000 {
			t.Errorf("%d hosts a leaf: %q are marked, in %d pixels", perLeaf, marked, drawn.Height)
		}
	}
}
