package survey

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/topo"
	"gocomm/internal/words"
)

// class is a group of hosts that have the same facts.
type class struct {
	Hosts []string `json:"hosts"`
	facts []topo.Fact
}

// Document is the output of gocomm topo.
type Document struct {
	results.Kind
	Bootstrap string  `json:"bootstrap"`
	Ranks     int     `json:"ranks"`
	Nodes     int     `json:"nodes"`
	Classes   []class `json:"classes"`
	Hosts     []Host  `json:"hosts"`
}

// Describe groups identical hosts, the largest group first.
func Describe(hosts []Host, bootstrap string) Document {
	doc := Document{Kind: results.NewKind("topo"), Bootstrap: bootstrap, Nodes: len(hosts), Classes: classify(hosts), Hosts: hosts}
	for _, h := range hosts {
		doc.Ranks += len(h.Ranks)
	}
	return doc
}

// WriteTable gives the first group in full, and for the others how they differ from it.
func (doc Document) WriteTable(w io.Writer) error {
	var table strings.Builder
	fmt.Fprintf(&table, "%s on %s, bootstrap %s\n", words.Count(doc.Ranks, "rank"), words.Count(doc.Nodes, "host"), doc.Bootstrap)
	for i, c := range doc.Classes {
		heading, facts := words.Count(len(c.Hosts), "host"), c.facts
		if i > 0 {
			heading, facts = heading+", as the first except for this", differences(c.facts, doc.Classes[0].facts)
		}
		fmt.Fprintf(&table, "\n%s: %s\n", heading, words.List(c.Hosts))
		for _, f := range facts {
			fmt.Fprintf(&table, "  %-9s %s\n", f.Name, words.Printable(f.Value, math.MaxInt))
		}
	}
	_, err := io.WriteString(w, table.String())
	return err
}

// WriteCSV gives every fact of every group.
func (doc Document) WriteCSV(w io.Writer) error {
	records := [][]string{{"hosts", "name", "value"}}
	for _, c := range doc.Classes {
		for _, f := range c.facts {
			records = append(records, []string{strings.Join(c.Hosts, " "), f.Name, f.Value})
		}
	}
	return results.WriteCSV(w, records)
}

func classify(hosts []Host) (classes []class) {
	for _, h := range hosts {
		facts := h.facts()
		i := slices.IndexFunc(classes, func(c class) bool { return slices.Equal(c.facts, facts) })
		if i < 0 {
			i, classes = len(classes), append(classes, class{facts: facts})
		}
		classes[i].Hosts = append(classes[i].Hosts, h.Name)
	}
	slices.SortStableFunc(classes, func(a, b class) int { return len(b.Hosts) - len(a.Hosts) })
	return classes
}

// differences returns all the facts of each name under which any differs.
func differences(facts, usual []topo.Fact) (changed []topo.Fact) {
	named := func(all []topo.Fact, name string) []topo.Fact {
		return slices.DeleteFunc(slices.Clone(all), func(f topo.Fact) bool { return f.Name != name })
	}
	for _, f := range slices.Concat(facts, usual) {
		own := named(facts, f.Name)
		if slices.Equal(own, named(usual, f.Name)) || len(named(changed, f.Name)) > 0 {
			continue
		}
		if len(own) == 0 {
			own = []topo.Fact{{Name: f.Name, Value: "none"}}
		}
		changed = append(changed, own...)
	}
	return changed
}

// facts leave out what is expected to differ between hosts, such as the numbers of their ranks.
func (h Host) facts() (facts []topo.Fact) {
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, topo.Fact{Name: name, Value: value})
		}
	}
	library := func(version, path string) string {
		if version == "" {
			return ""
		}
		return version + " (" + path + ")"
	}
	if len(h.GPUs) == 0 {
		add("GPUs", "none")
	}
	facts = append(facts, h.Facts()...)
	add("CUDA", h.Versions.CUDA)
	add("NCCL", library(h.Versions.NCCL, h.Versions.NCCLPath))
	add("MPI", library(h.Versions.MPI, h.Versions.MPIPath))
	add("gocomm", h.Versions.Gocomm)
	for _, name := range slices.Sorted(maps.Keys(h.NCCLSettings)) {
		if name != "NCCL_HOSTID" {
			add("Setting", name+"="+h.NCCLSettings[name])
		}
	}
	for local, r := range h.Ranks {
		place := fmt.Sprintf("local rank %d: CPUs %s", local, r.CPUs)
		if r.GPU != nil {
			place += "; GPU " + strings.ToLower(*r.GPU)
		}
		add("Binding", place)
	}
	for _, problem := range h.Problems {
		add("Problem", problem)
	}
	return facts
}
