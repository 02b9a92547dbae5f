package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

// onlyCause requires what a line of an EXPECTED.tsv says, such as "kind switch; name leaf0".
func (o outcome) onlyCause(verdicts, want string) (doc results.Check) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &doc); err != nil || !slices.Contains(strings.Split(verdicts, " or "), doc.Verdict) {
		o.fatalf("want %s (%v)", verdicts, err)
	}
	if want == "any" || want == "none" && len(doc.Causes) == 0 {
		return doc
	}
	for fact := range strings.SplitSeq(want, "; ") {
		if c := doc.Causes; len(c) != 1 || !slices.Contains([]string{"kind " + c[0].Kind, "name " + c[0].Name, "hosts " + strings.Join(c[0].Hosts, ",")}, fact) {
			o.t.Fatalf("the only cause should have %s: %+v", want, c)
		}
	}
	return doc
}

func TestEveryClusterHasItsCauseInEveryFormat(t *testing.T) {
	t.Parallel()
	for _, fields := range expected(t, "clusters") {
		saved := filepath.Join(t.TempDir(), "check")
		args := fmt.Sprintf("check --format json --output %[1]s.json --output %[1]s.csv %s", saved, fields[0])
		first := launch{args: args}.with("cd testdata/cases/clusters").run(t).onlyCause(fields[1], fields[2])
		for _, extension := range []string{".json", ".csv"} {
			again := launch{args: "check --format json --from " + saved + extension}.run(t).onlyCause(first.Verdict, fields[2])
			for i, h := range first.Hosts {
				if fmt.Sprint(h.Location) != fmt.Sprint(again.Hosts[i].Location) {
					t.Errorf("%s: %s has %+v, and had %+v", fields[0], extension, again.Hosts[i], h)
				}
			}
		}
	}
}

func TestCheckTakesItsTopologyFromSLURMAndNVML(t *testing.T) {
	t.Parallel()
	const places = `h[12]:*) leaf=a;; *) leaf=b;; esac
		export SLURM_TOPOLOGY_ADDR=top.$leaf.$HOST SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node SIM_FABRIC=7; case $HOST in *) ;;`
	doc := checkOn(4, 4, "--tolerance 99", places).run(t).concludes(0, "")
	if h := doc.Hosts[2]; h.Switch != "b" || h.Spine != "top" || h.Domain == "" || h.Domain != doc.Hosts[0].Domain || h.Rail(0).GPU == "" {
		t.Errorf("got %+v", doc.Hosts)
	}
	finds(t, doc, "untested-nics", "h1, h2, h3, h4")
}

func TestCheckRefusesABadTopology(t *testing.T) {
	t.Parallel()
	file := writeFile(t, filepath.Join(t.TempDir(), "topology.csv"), "host,switch\nx1,a\n")
	launch{ranks: 2, args: "check --topology " + file}.run(t).fails(2, "matches none of the hosts.*x1")
	checkFrom(t, pairsCSV, "--topology "+file+" --output "+file).fails(2, "input")
	checkFrom(t, pairsCSV, "--oversubscription 1:2").fails(2, "not a ratio")
}

func TestCheckNamesALeafWithAWeakUplink(t *testing.T) {
	l, topology := newLab(t, 6), ""
	for leaf, rate := range []string{"500mbit", "100mbit", "500mbit"} {
		l.do(fmt.Sprintf("leaf leaf%d %s h%d h%d", leaf, rate, leaf+1, leaf+4))
		topology += fmt.Sprintf("SwitchName=leaf%d Nodes=h[%d,%d]\n", leaf, leaf+1, leaf+4)
	}
	job := l.launch("")
	job.args = "check --backend mpi --tolerance 50 --format json --topology " + writeFile(t, filepath.Join(t.TempDir(), "topology.conf"), topology)
	o := job.run(t)
	o.concludes(7, "")
	o.onlyCause(results.Unhealthy, "kind switch; name leaf1; hosts h2,h5")
}
