package survey

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Difference is one respect in which some hosts are unlike most.
type Difference struct {
	// Name is a fact's, or an NCCL variable's.
	Name         string
	Value, Usual string
	Hosts        []string
}

// Differences compares hosts one fact at a time. It leaves out their binding, and their problems.
func Differences(hosts []Host) (all []Difference) {
	values := map[string][]string{} // by name, then host
	for i, h := range hosts {
		for _, f := range h.facts() {
			if f.Name == "Setting" {
				f.Name, f.Value, _ = strings.Cut(f.Value, "=")
			}
			if values[f.Name] == nil {
				values[f.Name] = make([]string, len(hosts))
			}
			values[f.Name][i] = strings.TrimPrefix(values[f.Name][i]+"; "+f.Value, "; ")
		}
	}
	delete(values, "Binding")
	delete(values, "Problem")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var order []string
		holders := map[string][]string{}
		for i, value := range values[name] {
			if value = cmp.Or(value, "none"); holders[value] == nil {
				order = append(order, value)
			}
			holders[value] = append(holders[value], hosts[i].Name)
		}
		slices.SortStableFunc(order, func(a, b string) int { return len(holders[b]) - len(holders[a]) })
		for _, value := range order[1:] {
			all = append(all, Difference{Name: name, Value: value, Usual: order[0], Hosts: holders[value]})
		}
	}
	return all
}
