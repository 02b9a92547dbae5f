package check

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/fault"
	"gocomm/internal/results"
)

const cases = "../e2e/testdata/cases/clusters/"

// from diagnoses a file of the cases. Any other name that it opens stands for the text of a file.
func from(name, topology string) (results.Check, error) {
	return From(name, GivenThresholds{Topology: &topology, Open: func(name string, read func(io.Reader) error) error {
		if text, err := os.ReadFile(cases + name); err == nil {
			name = string(text)
		}
		return read(strings.NewReader(name))
	}})
}

func titles(c results.Check) (all []string) {
	for _, cause := range c.Causes {
		all = append(all, cause.Title(len(c.Hosts)))
	}
	return all
}

func TestASavedCheckIsLocated(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(cases + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	blocks := func(csv string) (conf string) {
		for line := range strings.Lines(strings.SplitN(csv, "\n", 2)[1]) {
			host, block, _ := strings.Cut(strings.TrimSpace(line), ",")
			conf += fmt.Sprintf("BlockName=%s Nodes=%s\n", block, host)
		}
		return conf
	}
	tree, leaf0 := read("topology.conf"), "switch leaf0, which affects n07, n11, n15, n17, n18"
	without := func(text, host string) string {
		return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(line, host+",") }), "\n")
	}
	for name, c := range map[string]struct{ pairs, topology, cause, warning string }{
		"blocks that are leaves":         {"slow_uplink.csv", strings.ReplaceAll(strings.Split(tree, "SwitchName=spine")[0], "SwitchName", "BlockName"), leaf0, ""},
		"blocks that are NVLink domains": {"tray_off_nvlink.csv", blocks(read("racks.csv")), "host n18", ""},
		"a host with no switch":          {"slow_uplink.csv", strings.Replace(tree, "n00,", "", 1), leaf0, "the topology has no switch for n00"},
		"a misspelt domain":              {"tray_off_nvlink.csv", strings.Replace(read("racks.csv"), "rack-a", "rack_a", 1), "host n18", ""},
		"a host with no domain":          {"two_nvlink_racks.csv", without(read("racks.csv"), "n02"), "", "the topology has no NVLink domain for n02"},
	} {
		got, err := from(c.pairs, c.topology)
		if err != nil || strings.Join(titles(got), "; ") != c.cause || (got.Verdict == results.Healthy) != (c.cause == "") || !strings.Contains(fmt.Sprint(got.Findings), c.warning) {
			t.Errorf("%s: %v, %s, %q, %+v", name, err, got.Verdict, titles(got), got.Findings)
		}
	}
	if _, err := from("sound.csv", "SwitchName=a Nodes=x[1-2]"); fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error(), "the file has x1, x2") {
		t.Errorf("a file that matches no host gives %v", err)
	}
}
