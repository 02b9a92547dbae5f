package fabric

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ibSwitch is a switch's record. Adapters have records too, but those list the same cables again.
type ibSwitch struct {
	name string
	// adapters holds the descriptions of the hosts' adapters by GUID, and neighbours the GUIDs of other switches.
	adapters   map[string]string
	neighbours []string
}

func (t *Topology) readIBNetDiscover(text []byte) error {
	switches, err := readIBSwitches(text)
	if err != nil {
		return err
	}
	// The file has no levels. A leaf is a switch with hosts, and its spines are its neighbours that have none.
	parents := map[string][]string{}
	for _, s := range switches {
		for _, guid := range s.neighbours {
			if above := switches[guid]; len(s.adapters) > 0 && above != nil && len(above.adapters) == 0 {
				parents[s.name] = append(parents[s.name], above.name)
			}
		}
	}
	spineOf := groupSwitches(parents)
	for _, s := range switches {
		leaf := Leaf{s.name, spineOf[s.name]}
		for guid, description := range s.adapters {
			t.byGUID[guid] = leaf
			if words := strings.Fields(description); len(words) == 2 { // a host and a device; factory descriptions are longer
				t.add(words[0])
				t.adapters[words[0]] = append(t.adapters[words[0]], Rail{NIC: words[1], GUID: guid, Leaf: leaf})
			}
		}
	}
	t.orderAdapters()
	return nil
}

// readIBSwitches returns them by GUID.
func readIBSwitches(text []byte) (map[string]*ibSwitch, error) {
	header := regexp.MustCompile(`^Switch\s+\d+\s+"S-(\w+)"(?:\s*#\s*"([^"]*)")?`)
	port := regexp.MustCompile(`^\[\d+\][^"]*"([A-Z])-(\w+)"[^#]*(?:#\s*"([^"]*)")?`)
	switches, named := map[string]*ibSwitch{}, map[string]int{}
	var current *ibSwitch
	for number, line := range lines(text) {
		if match := header.FindStringSubmatch(line); match != nil {
			current = &ibSwitch{name: ibSwitchName(match[2]), adapters: map[string]string{}}
			switches[match[1]] = current
			named[current.name]++
			continue
		}
		if !strings.HasPrefix(line, "[") {
			if strings.HasPrefix(line, "Ca") || strings.HasPrefix(line, "Rt") {
				current = nil
			}
			continue
		}
		switch match := port.FindStringSubmatch(line); {
		case current == nil:
		case match == nil:
			return nil, fmt.Errorf("line %d: %.40q is not a port as ibnetdiscover prints it", number, line)
		case match[1] == "S":
			current.neighbours = append(current.neighbours, match[2])
		case match[1] == "H" && !strings.HasSuffix(match[3], "Aggregation Node"): // which every SHARP switch has
			current.adapters[strings.ToLower(match[2])] = match[3]
		}
	}
	for guid, s := range switches { // unmanaged switches all have their model's name
		if s.name == "" || named[s.name] > 1 {
			s.name = "S-" + guid
		}
	}
	return switches, nil
}

// ibSwitchName returns "leaf-01" for "MF0;leaf-01:MQM9701/U1", the description of a managed switch.
func ibSwitchName(description string) string {
	if rest, managed := strings.CutPrefix(description, "MF0;"); managed {
		description, _, _ = strings.Cut(rest, ":")
	}
	return strings.TrimSpace(description)
}

// orderAdapters sorts each host's adapters by name. Some keep their factory description, and so go missing
// from their host. The order of the rest is then unknown, so the host takes that of a neighbour that has them all.
func (t *Topology) orderAdapters() {
	fullest := map[string][]Rail{} // by leaf
	hosts := slices.Sorted(maps.Keys(t.adapters))
	for _, host := range hosts {
		adapters := t.adapters[host]
		slices.SortFunc(adapters, func(a, b Rail) int {
			return cmp.Or(len(a.NIC)-len(b.NIC), cmp.Compare(a.NIC, b.NIC), cmp.Compare(a.Switch, b.Switch)) // mlx5_2 before mlx5_10
		})
		for _, a := range adapters {
			if len(adapters) > len(fullest[a.Switch]) {
				fullest[a.Switch] = adapters
			}
		}
	}
	const maxAdapters = 64 // more are those of many hosts that are all called localhost
	for _, host := range hosts {
		own := t.adapters[host]
		full := fullest[own[0].Switch]
		differs := func(a Rail) bool {
			return !slices.ContainsFunc(full, func(b Rail) bool { return a.NIC == b.NIC && a.Leaf == b.Leaf })
		}
		if len(full) > len(own) && len(full) <= maxAdapters && !slices.ContainsFunc(own, differs) {
			t.adapters[host] = full
		}
	}
}
