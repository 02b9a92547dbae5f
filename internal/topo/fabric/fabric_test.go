package fabric

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func read(t *testing.T, text string) *Topology {
	t.Helper()
	topology, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

func rails(n int) (all []Rail) {
	for local := range n {
		all = append(all, Rail{LocalRank: local})
	}
	return all
}

// leaves returns "leaf<spine" for each rail of a host.
func leaves(topology *Topology, host string, rails []Rail) string {
	location := topology.Locate(host, rails)
	var names []string
	for _, r := range rails {
		leaf := location.Rail(r.LocalRank)
		names = append(names, leaf.Switch+"<"+leaf.Spine)
	}
	return strings.Join(names, " ")
}

const tree = `# two leaves
SwitchName=a Nodes=n[08-10],login
switchname = b  nodes="n[11,13]" LinkSpeed=900
SwitchName=top \
  Switches=a,b
`

const ibnetdiscover = `vendid=0x2c9
Switch	65 "S-00a"		# "MF0;a:MQM9701/U1" enhanced port 0 lid 73 lmc 0
[1]	"H-001"[1](001) 		# "n08 mlx5_0" lid 1 4xNDR
[2]	"H-002"[1](002) 		# "n09 mlx5_0" lid 2 4xNDR
[3]	"H-003"[1](003) 		# "n10.cluster mlx5_0" lid 3 4xNDR
[4]	"H-004"[1](004) 		# "login HCA-1" lid 4 4xNDR
[35]	"S-00c"[1]		# "top" lid 236 4xNDR

Switch	65 "S-00b"		# "b" base port 0 lid 74 lmc 0
[1]	"H-005"[1](005) 		# "n11 mlx5_0" lid 5 4xNDR
[2]	"H-006"[1](006) 		# "n13 mlx5_0" lid 6 4xNDR
[3]	"H-007"[1](007) 		# "MT4129 ConnectX7   Mellanox Technologies" lid 7 4xNDR
[35]	"S-00c"[2]		# "top" lid 236 4xNDR

Switch	65 "S-00c"		# "top" enhanced port 0 lid 236 lmc 0
[1]	"S-00a"[35]		# "MF0;a:MQM9701/U1" lid 73 4xNDR
[2]	"S-00b"[35]		# "b" lid 74 4xNDR
[65]	"H-0ff"[1](0ff) 		# "Mellanox Technologies Aggregation Node" lid 193 4xNDR

Ca	1 "H-001"		# "n08 mlx5_0"
[1](001) 	"S-00a"[1]		# lid 1 lmc 0 "MF0;a:MQM9701/U1" lid 73 4xNDR
`

var formats = map[string]string{
	"topology.conf": tree,
	"scontrol": `SwitchName=a Level=0 LinkSpeed=1 Nodes=login,n[08-10]
SwitchName=b Level=0 LinkSpeed=1 Nodes=n11, n13 Switches=(null)
SwitchName=top Level=1 LinkSpeed=1 Nodes=login,n[08-11,13] Switches=a,b
`,
	"topology.yaml": `---
- topology: flat
  flat: true
- topology: other
  tree:
    switches:
      - {switch: x, nodes: n08}
- topology: fabric
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: a,b
      - switch: a
        nodes: n[08-10],login
      - switch: b
        nodes: n[11,13]
`,
	"ibnetdiscover":   ibnetdiscover,
	"CSV":             "host,switch,spine\nn08,a,top\nn09,a,\nn10,a,top\nlogin,a,top\nn11,b,top\nn13,b,top\n",
	"a spreadsheet's": "\ufeffRack plan;;\r\n\r\nHostname;Leaf;Spine\r\nN08;a;top\r\nn09;a;top\r\nn10;a;top\r\nlogin;a;top\r\nn11;b;top\r\nn13;b;top\r\n;;\r\n",
}

func TestEveryFormatGivesTheSameTree(t *testing.T) {
	for name, text := range formats {
		for _, ending := range []string{"\n", "\r\n"} {
			topology := read(t, strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n", ending))
			for host, want := range map[string]string{"n08": "a<top", "n09.example.org": "a<top", "n10": "a<top", "login": "a<top", "n11": "b<top", "n13": "b<top", "n12": "<"} {
				if got := leaves(topology, host, rails(1)); got != want {
					t.Errorf("%s puts %s under %s, want %s", name, host, got, want)
				}
			}
		}
	}
}

func TestBlocks(t *testing.T) {
	for _, text := range []string{
		"BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4]\nBlockSizes=2,4\n",
		"BlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2\nBlockName=b2 BlockIndex=1 Nodes=n[3-4] BlockSize=2\nAggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-4] BlockSize=4\n",
		"- topology: t\n  block:\n    block_sizes: [2]\n    blocks:\n      - block: b1\n        nodes: n[1-2]\n      - block: b2\n        nodes: n[3-4]\n",
	} {
		if topology := read(t, text); !topology.Blocks || leaves(topology, "n3", rails(1)) != "b2<" {
			t.Errorf("n3 is not in block b2 of:\n%s", text)
		}
	}
}

func TestRailsDomainsAndSharedSwitches(t *testing.T) {
	topology := read(t, "host,local_rank,switch,domain\nn1,1,r1,rack\nn1,,any,\nn1,0,r0,rack\n")
	if location := topology.Locate("n1", rails(3)); location.Domain != "rack" || leaves(topology, "n1", rails(3)) != "r0< r1< any<" {
		t.Errorf("got %+v", location)
	}
	topology = read(t, "SwitchName=r0 Nodes=n1\nSwitchName=r1 Nodes=n1\nSwitchName=x Nodes=n2\nSwitchName=s1 Switches=r0,x\nSwitchName=s2 Switches=r1,x\n")
	if got := leaves(topology, "n1", rails(1)); got != "r0 and 1 more<s1 and 1 more" {
		t.Error(got)
	}
	if location := read(t, "host,switch\nn1.east,a\nn1.west,b\n").Locate("n1", nil); location.HasSwitch() {
		t.Error("an ambiguous name was matched")
	}
	if got := leaves(read(t, ibnetdiscover), "n08", []Rail{{GUID: "007"}, {LocalRank: 1, GUID: "999"}}); got != "b<top <" {
		t.Errorf("a GUID did not win over a description: %s", got)
	}
}

func TestFromSLURM(t *testing.T) {
	for given, want := range map[[3]string]Leaf{
		{"core.spine[1-4].leaf3.n17", "switch.switch.switch.node", "n17"}: {"leaf3", "spine[1-4]"},
		{"b2.n17.site", "block.node", "n17.site"}:                         {"b2", ""},
		{"switch.2.1.switch.1.1.n17", "switch.switch.node", "n17"}:        {"switch.2.1.switch.1.1", ""},
		{"n17", "node", "n17"}:                                            {},
		{"leaf3.n17", "switch.node", "n18"}:                               {}, // mpirun copied it from another node
	} {
		if got := FromSLURM(given[0], given[1], given[2]); got != want {
			t.Errorf("%q gives %+v, want %+v", given, got, want)
		}
	}
}

func TestHostLists(t *testing.T) {
	names, err := expand("r[1-2]n[09-10,7]-ib, x", maxNames)
	if want := []string{"r1n09-ib", "r1n10-ib", "r1n7-ib", "r2n09-ib", "r2n10-ib", "r2n7-ib", "x"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q, %v", names, err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("#\n", len(p))), nil }

func TestBadFilesAreRefusedWithTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "not a topology",
		"host_a,host_b,busbw_gb_s\na,b,1":     "not a topology",
		"host,rack\na,b":                      "needs a switch or a domain column",
		"host,switch\na,x\na,y":               `line 3.*earlier row`,
		"host,switch,local_rank\na,x,1024":    "not from 0 to 1023",
		"SwitchName=a Nodes=n[1-4":            "line 1: the brackets",
		"\nSwitchName=a Nodes=n[4-1]":         "line 2: .*not a number or a range",
		"SwitchName=a Nodes=n[0-99999999999]": "more than the 1048576 names",
		"SwitchName=a Nodes=[0-9999][0-9999]": "more than the 1048576 names",
		"SwitchName=a Nodes=x\nInclude more":  "line 2: Include",
		"SwitchName=leaf 1 Nodes=x":           `line 1: "1" is not of the form`,
		"SwitchName= Nodes=x":                 "line 1: it has no SwitchName",
		"SwitchName=a Nodes=x\nNodes=y":       "line 2: it has no SwitchName",
		"RingName=a Nodes=n[1-4]":             "no host under a switch",
		"- topology: t\n  flat: true":         "no host under a switch",
		"topology: t":                         "not SLURM's topology.yaml",
		"Switch 8 \"S-1\"\n[1] \"H-":          "line 2: .*not a port",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
	if _, err := Read(endless{}); err == nil || !strings.Contains(err.Error(), "larger than 64 MiB") {
		t.Error(err)
	}
}

func TestADamagedFileNeverPanics(t *testing.T) {
	texts := slices.Sorted(maps.Values(formats))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom(texts).Draw(t, "file")
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		to := rapid.IntRange(from, len(text)).Draw(t, "to")
		topology, err := Read(strings.NewReader(text[:from] + rapid.StringOfN(rapid.RuneFrom([]rune("[]-,=\"\n\\# 09")), 0, 3, -1).Draw(t, "damage") + text[to:]))
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Fatalf("the error is not one line: %v", err)
		}
		if err == nil {
			topology.Locate("n08", rails(3))
		}
	})
}

func TestRealFilesOnSharedData(t *testing.T) {
	open := func(name string) *Topology {
		text, err := os.ReadFile("../../../../shared/data/fabric/" + name)
		if err != nil {
			t.Skip(err)
		}
		return read(t, string(text))
	}
	// sizes counts the hosts with a prefix, and their leaves and spines.
	sizes := func(topology *Topology, part string, n int) string {
		hosts, switches, spines := 0, map[string]bool{}, map[string]bool{}
		for _, name := range topology.Hosts() {
			if location := topology.Locate(name, rails(n)); strings.Contains(name, part) {
				hosts++
				for local := range n {
					switches[location.Rail(local).Switch], spines[location.Rail(local).Spine] = true, true
				}
			}
		}
		return fmt.Sprint(hosts, len(switches), len(spines))
	}
	ib := open("ibnetdiscover-ndr.txt")
	for _, c := range [][2]string{
		{sizes(open("topology-tree.conf"), "srv", 1), "96 12 6"},
		{leaves(open("topology-tree.conf"), "srv6203", rails(1)), "switch.1.12<switch.2.6"},
		{sizes(open("topology-block.conf"), "srv", 1), "96 12 1"},
		{sizes(ib, "dgx", 4), "119 31 1"},
		{fmt.Sprint(len(ib.byGUID)), "542"},
		{ib.byGUID["e09d730300858d88"].Switch, "A09-P1-IBLEAF-04-02"},
		{ib.leafOf("a08-p1-dgx-04-c01", Rail{LocalRank: 7}, 8).Switch, "A09-P1-IBLEAF-04-04"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
