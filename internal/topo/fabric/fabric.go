// Package fabric says where hosts are in a network: under which switches, and in which NVLink domain.
// It reads the files in which clusters record that, and touches no hardware.
package fabric

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Location is where a host is. What is not known is empty.
type Location struct {
	// Leaf applies to the rails that have none of their own.
	Leaf
	// Domain is the same on all hosts that share NVLink.
	Domain string `json:"nvlink_domain,omitempty"`
	// Rails are in the order of their local ranks. Some may be missing.
	Rails []Rail `json:"rails,omitempty"`
}

// Leaf is the switch that a NIC is cabled to, and the switch or group of switches above it.
type Leaf struct {
	Switch string `json:"switch,omitempty"`
	Spine  string `json:"spine,omitempty"`
}

// Rail is the way from one local rank of a host into the network.
type Rail struct {
	LocalRank int `json:"local_rank"`
	// GPU is a PCI address.
	GPU string `json:"gpu,omitempty"`
	NIC string `json:"nic,omitempty"`
	// GUID is the NIC's InfiniBand node GUID, as 16 hex digits.
	GUID string `json:"guid,omitempty"`
	// Via is ViaCPU or empty.
	Via string `json:"via,omitempty"`
	Leaf
}

// ViaCPU means that a GPU has no NIC on its PCIe switch, so that its host sets the speed of its own transfers.
const ViaCPU = "cpu"

func (r Rail) unknown() bool { return r == Rail{LocalRank: r.LocalRank} }

func (l *Location) find(local int) (int, bool) {
	return slices.BinarySearchFunc(l.Rails, local, func(r Rail, local int) int { return r.LocalRank - local })
}

// Rail returns what is known of a local rank, with the host's leaf if it has none of its own.
func (l *Location) Rail(local int) Rail {
	r := Rail{LocalRank: local}
	if i, found := l.find(local); found {
		r = l.Rails[i]
	}
	r.Leaf = cmp.Or(r.Leaf, l.Leaf)
	return r
}

// AddRail returns the entry of a local rank, which it makes if there is none.
func (l *Location) AddRail(local int) *Rail {
	i, found := l.find(local)
	if !found {
		l.Rails = slices.Insert(l.Rails, i, Rail{LocalRank: local})
	}
	return &l.Rails[i]
}

// Compact makes a leaf that all rails share the host's own, and drops the rails of which nothing else is known.
func (l *Location) Compact() {
	if len(l.Rails) > 0 && l.Rails[0].Switch != "" && !slices.ContainsFunc(l.Rails, func(r Rail) bool { return r.Leaf != l.Rails[0].Leaf }) {
		l.Leaf = l.Rails[0].Leaf
		for i := range l.Rails {
			l.Rails[i].Leaf = Leaf{}
		}
	}
	l.Rails = slices.DeleteFunc(l.Rails, Rail.unknown)
}

// HasSwitch reports whether the leaf of any rail is known.
func (l *Location) HasSwitch() bool {
	return l.Switch != "" || slices.ContainsFunc(l.Rails, func(r Rail) bool { return r.Switch != "" })
}

// Topology is the content of a topology file.
type Topology struct {
	// Blocks means that the switches are SLURM's blocks, which may or may not be NVLink domains.
	Blocks bool

	hosts map[string]*Location
	// names holds each host's name in the file by its short name, or "" if several share that.
	names map[string]string
	// adapters holds each host's InfiniBand adapters, in the order of their names, and byGUID all of them.
	adapters map[string][]Rail
	byGUID   map[string]Leaf
}

func newTopology() *Topology {
	return &Topology{hosts: map[string]*Location{}, names: map[string]string{}, adapters: map[string][]Rail{}, byGUID: map[string]Leaf{}}
}

// shortName has no domain and no capitals, in which SLURM, DNS and InfiniBand often differ.
func shortName(name string) string {
	if _, err := netip.ParseAddr(name); err != nil {
		name, _, _ = strings.Cut(name, ".")
	}
	return strings.ToLower(name)
}

func (t *Topology) add(name string) *Location {
	if t.hosts[name] == nil {
		t.hosts[name] = new(Location)
		if _, taken := t.names[shortName(name)]; taken {
			t.names[shortName(name)] = ""
		} else {
			t.names[shortName(name)] = name
		}
	}
	return t.hosts[name]
}

// Hosts returns the names in the file, sorted.
func (t *Topology) Hosts() []string { return slices.Sorted(maps.Keys(t.hosts)) }

// HasRails reports whether the switch of some host depends on the rail.
func (t *Topology) HasRails() bool {
	for _, l := range t.hosts {
		if l.Rails != nil {
			return true
		}
	}
	return len(t.byGUID) > 0
}

// Locate returns where the file puts a host, which is nowhere if it lacks the host. The result keeps the
// GPUs and NICs of the given rails, which must be all the host's rails that are in use.
func (t *Topology) Locate(name string, rails []Rail) Location {
	if t.hosts[name] == nil {
		name = t.names[shortName(name)]
	}
	listed := cmp.Or(t.hosts[name], new(Location))
	l := Location{Leaf: listed.Leaf, Domain: listed.Domain}
	for _, r := range rails {
		r.Leaf = t.leafOf(name, r, rails[len(rails)-1].LocalRank+1)
		if i, own := listed.find(r.LocalRank); own {
			r.Leaf = listed.Rails[i].Leaf
		}
		l.Rails = append(l.Rails, r)
	}
	return l
}

// leafOf finds a rail's adapter by its GUID, or by its name. If neither is known, as in a CSV of pairs,
// it takes the local ranks to use the host's adapters in order.
func (t *Topology) leafOf(host string, r Rail, ranks int) Leaf {
	adapters := t.adapters[host]
	if leaf, found := t.byGUID[r.GUID]; found {
		return leaf
	}
	if i := slices.IndexFunc(adapters, func(a Rail) bool { return a.NIC == r.NIC }); i >= 0 {
		return adapters[i].Leaf
	}
	if r.GUID != "" || len(adapters) == 0 {
		return Leaf{}
	}
	return adapters[r.LocalRank*len(adapters)/ranks].Leaf
}
