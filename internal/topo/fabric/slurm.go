package fabric

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// slurmSwitch is a switch or a block, with SLURM's host lists of what is under it.
type slurmSwitch struct {
	Switch, Block   string
	Nodes, Children string
	line            int
}

// readConf reads topology.conf, and scontrol show topology, whose lines have the same keys.
func (t *Topology) readConf(text []byte) error {
	setting := regexp.MustCompile(`(\w+)\s*=\s*("[^"]*"|(?:,\s+[^\s=]+(?:\s|$)|\S)*)`)
	var switches []slurmSwitch
	var continued strings.Builder
	for number, line := range lines(text) {
		line, _, _ = strings.Cut(line, "#")
		line, continues := strings.CutSuffix(strings.TrimSpace(line), `\`)
		continued.WriteString(line)
		if continues {
			continue
		}
		line = continued.String()
		continued.Reset()
		if strings.HasPrefix(strings.ToLower(line), "include ") {
			return fmt.Errorf("line %d: Include is not followed. Give the output of scontrol show topology instead", number)
		}
		values := map[string]string{}
		for _, match := range setting.FindAllStringSubmatch(line, -1) {
			values[strings.ToLower(match[1])] = strings.Trim(match[2], `" `)
		}
		if rest := strings.TrimSpace(setting.ReplaceAllString(line, "")); rest != "" && len(values) > 0 {
			return fmt.Errorf("line %d: %.40q is not of the form Key=value. Put a name with spaces in quotes", number, rest)
		}
		name := values["switchname"] + values["blockname"]
		if strings.Contains(name, "=") || name+values["aggregatedblock"]+values["ringname"] == "" && values["nodes"]+values["switches"] != "" {
			return fmt.Errorf("line %d: it has no SwitchName or BlockName", number)
		}
		if name != "" {
			switches = append(switches, slurmSwitch{values["switchname"], values["blockname"], values["nodes"], values["switches"], number})
		}
	}
	return t.addSwitches(switches)
}

// readYAML takes the cluster's default topology, or else the first one that has switches or blocks.
func (t *Topology) readYAML(text []byte) error {
	const maxYAML = 8 << 20 // the parser takes a hundred times as much memory
	if len(text) > maxYAML {
		return fmt.Errorf("it is larger than %d MiB, the limit for a topology.yaml", maxYAML>>20)
	}
	var entries []struct {
		Default bool `yaml:"cluster_default"`
		Tree    struct{ Switches []slurmSwitch }
		Block   struct{ Blocks []slurmSwitch }
	}
	if err := yaml.Unmarshal(text, &entries); err != nil {
		problem, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:\n  "), "\n")
		return fmt.Errorf("this is not SLURM's topology.yaml: %.200s", problem)
	}
	var chosen []slurmSwitch
	for _, e := range entries {
		if switches := slices.Concat(e.Tree.Switches, e.Block.Blocks); len(switches) > 0 && (e.Default || chosen == nil) {
			chosen = switches
		}
	}
	return t.addSwitches(chosen)
}

func (t *Topology) addSwitches(switches []slurmSwitch) error {
	leavesOf, parents := map[string][]string{}, map[string][]string{}
	room := maxNames
	for _, s := range switches {
		name, list, above := s.Switch+s.Block, s.Nodes, leavesOf
		if s.Children != "" && s.Children != "(null)" { // scontrol lists the nodes of every level
			list, above = s.Children, parents
		}
		members, err := expand(list, room)
		switch {
		case name == "":
			return errors.New("a switch or block has no name")
		case err != nil && s.line > 0:
			return fmt.Errorf("line %d: %w", s.line, err)
		case err != nil:
			return fmt.Errorf("%.40q: %w", name, err)
		}
		room -= len(members)
		t.Blocks = t.Blocks || s.Block != ""
		for _, member := range members {
			above[member] = append(above[member], name)
		}
	}
	// A host under several leaves is under one group of them, since the file does not say which NIC uses which.
	leafOf, parentsOfLeaf := groupSwitches(leavesOf), map[string][]string{}
	counted := map[string]bool{}
	for host, leaves := range leavesOf {
		for _, leaf := range leaves {
			if !counted[leaf] {
				counted[leaf] = true
				parentsOfLeaf[leafOf[host]] = append(parentsOfLeaf[leafOf[host]], parents[leaf]...)
			}
		}
	}
	spineOf := groupSwitches(parentsOfLeaf)
	for host, leaf := range leafOf {
		t.add(host).Leaf = Leaf{leaf, spineOf[leaf]}
	}
	return nil
}

// FromSLURM returns the leaf in a task's SLURM_TOPOLOGY_ADDR and SLURM_TOPOLOGY_ADDR_PATTERN. The address
// is a dotted path from the top switch down to the node, and the pattern gives the kind of each part.
func FromSLURM(address, pattern, node string) Leaf {
	path, found := strings.CutSuffix(address, "."+node)
	levels := strings.Count(pattern, ".")
	if !found || levels == 0 {
		return Leaf{}
	}
	names := strings.Split(path, ".")
	if len(names) != levels { // names with dots cannot be told apart
		return Leaf{Switch: path}
	}
	leaf := Leaf{Switch: names[levels-1]}
	if levels > 1 {
		leaf.Spine = names[levels-2]
	}
	return leaf
}
