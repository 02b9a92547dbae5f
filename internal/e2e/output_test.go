package e2e

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// fits requires stdout to stay within 100 columns.
func (o outcome) fits() outcome {
	o.t.Helper()
	if wide := regexp.MustCompile(`.{101,}`).FindString(o.stdout); wide != "" {
		o.fatalf("too wide: %s", wide)
	}
	return o
}

func TestAllFormatsCarryTheSameRows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := onHost(2, "-b 1K -e 2K -f 2 -n 2 --placement both --format csv"+
		" --output "+dir+"/a,b.json --output "+dir+"/run.CSV --output "+dir+"/run.txt").run(t).succeeds()
	doc := decode(t, readFile(t, dir+"/a,b.json"))
	verified(t, doc, 4)
	records, err := csv.NewReader(strings.NewReader(o.stdout)).ReadAll()
	if err != nil || len(records) != 5 || o.stdout != string(readFile(t, dir+"/run.CSV")) {
		o.fatalf("want a header and four rows, as in the file: %v", err)
	}
	for i, row := range doc.Results {
		if got, _ := strconv.ParseFloat(records[i+1][15], 64); got != row.Time {
			t.Errorf("row %d: %s is %v in CSV and %v in JSON", i, records[0][15], got, row.Time)
		}
	}
	hostname, _ := os.Hostname()
	if len(doc.Hosts) != 1 || doc.Hosts[0].Name != hostname || len(doc.Hosts[0].Ranks) != 2 {
		t.Errorf("hosts: %+v", doc.Hosts)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 3 || strings.Count(string(readFile(t, dir+"/run.txt")), "\nallreduce ") != 4 {
		t.Errorf("want three files, and four rows in the table: %v", entries)
	}
}

func TestAJobThatMeasuresNothingKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	path := writeFile(t, filepath.Join(t.TempDir(), "run.json"), "precious")
	onHost(2, "-b 64T --output "+path).run(t).fails(1, "nothing to measure")
	if got := string(readFile(t, path+".previous")); got != "precious" {
		t.Errorf("the kept file holds %q", got)
	}
}

func TestNoCommandSavesOverItsInputOrItsOwnOutput(t *testing.T) {
	t.Parallel()
	const pairs, model = "host_a,host_b,busbw_gb_s\na,b,1\n", "bytes,time_us\n8,1\n"
	dir := t.TempDir()
	p, m := writeFile(t, dir+"/pairs.csv", pairs), writeFile(t, dir+"/model.csv", model)
	withoutMPI(t, "check --from", p, "--output", p).fails(2, "would overwrite the input")
	withoutMPI(t, "check --from", p, "--baseline", m, "--output", m).fails(2, "would overwrite the input")
	launch{args: "report - --output " + m}.with("exec <"+m).run(t).fails(2, "would overwrite the input")
	if string(readFile(t, p)) != pairs || string(readFile(t, m)) != model {
		t.Error("an input has changed")
	}
	plan := "plan --graph testdata/plan/fusion.json --device-memory 80G --model " + m
	withoutMPI(t, plan, "--output", dir+"/a.json", "--trace", dir+"/./a.json").fails(2, "--output and --trace both name")
	withoutMPI(t, plan, "--trace", dir+"/a.json", "--save-graph", dir+"/a.json").fails(2, "--trace and --save-graph both name")
}

func TestALongSweepShowsProgress(t *testing.T) {
	t.Parallel()
	_, o := withMPIFaults(2, "-b 4K -e 60K -i 4K -n 4 -w 0 -c 0", "SIM_CALL_US=100000").measure(t)
	if len(o.messages(`progress: \d+ of 15 points`)) == 0 {
		o.fatalf("want progress on stderr")
	}
}
