package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gocomm/internal/results"
)

// tail is pasted from an unchecked run on 4 ranks, which could be an allgather or an alltoall.
func tail(slowdown float64) (text string) {
	for _, bytes := range []float64{1 << 20, 1 << 22, 1 << 24} {
		time := (20 + bytes/1e5) * slowdown
		half := fmt.Sprintf("  %.2f  %.2f  %.2f  N/A", time, bytes/time/1e3, bytes/time/1e3*0.75)
		text += fmt.Sprintf("%12.0f  %12.0f  float  none  -1%s%s\n", bytes, bytes/16, half, half)
	}
	return text + "# Out of bounds values : 0 OK\n"
}

func reported(t *testing.T, args ...string) (docs []results.Document) {
	t.Helper()
	for line := range strings.Lines(withoutMPI(t, append([]string{"report --format json"}, args...)...).succeeds().stdout) {
		docs = append(docs, decode(t, []byte(line)))
	}
	return docs
}

func TestOwnOutputReadsBack(t *testing.T) {
	t.Parallel()
	identity := func(row results.Row) string { return fmt.Sprint(row.Call(), row.Bytes) }
	for name, on := range backends {
		dir := t.TempDir()
		saved := func(extension string) string { return filepath.Join(dir, "run."+extension) }
		o := on(2, fmt.Sprintf("--routine all -b 1K -e 64K -f 64 -n 3 --format nccl-tests --output %s --output %s --output %s",
			saved("json"), saved("csv"), saved("html"))).run(t).succeeds()
		want := decode(t, readFile(t, saved("json")))
		if diff := cmp.Diff(want, reported(t, saved("json"))[0]); diff != "" {
			t.Errorf("%s, JSON: %s", name, diff)
		}
		if diff := cmp.Diff(want.Results, reported(t, saved("csv"))[0].Results, cmpopts.IgnoreFields(results.Row{}, "Calls", "Samples", "Notes", "IdealLimit", "IdealUnknown")); diff != "" {
			t.Errorf("%s, CSV: %s", name, diff)
		}
		rows := map[string][]results.Row{}
		for _, doc := range reported(t, tempFile(t, o.stdout)) {
			if doc.Backend != name || !doc.Complete || len(doc.Warnings) > 0 {
				o.fatalf("read as %+v", doc)
			}
			for _, row := range doc.Results {
				rows[identity(row)] = append(rows[identity(row)], row)
			}
		}
		printed := func(read, measured float64) bool { return math.Abs(read-measured) <= 0.005+measured*1e-5 }
		for _, row := range want.Results {
			if !slices.ContainsFunc(rows[identity(row)], func(got results.Row) bool {
				return printed(got.Time, row.Time) && printed(*got.BusBW, *row.BusBW) && got.Count == row.Count && got.Timer == row.Timer
			}) {
				o.fatalf("%+v read back as %+v", row, rows[identity(row)])
			}
		}
		if charts := strings.Count(string(readFile(t, saved("html"))), `<svg class="chart"`); charts != 18 || len(slices.Concat(slices.Collect(maps.Values(rows))...)) != len(want.Results) {
			t.Errorf("%s: %d charts, and %d rows", name, charts, len(rows))
		}
		withoutMPI(t, "compare", saved("json"), saved("csv")).succeeds()
	}
}

func TestEveryReaderAsksForTheRoutineThatItCannotInfer(t *testing.T) {
	t.Parallel()
	log := tempFile(t, tail(1))
	for _, command := range []string{"report", "compare " + log, "predict 4M --model", "plan --graph testdata/plan/fusion.json --device-memory 80G --model"} {
		withoutMPI(t, command, log).fails(2, "its numbers fit allgather or alltoall; give --routine")
		withoutMPI(t, command, log, "--routine broadcast").fails(2, "cannot be --routine broadcast")
		withoutMPI(t, command, log, "--routine all_gather").succeeds()
	}
	if got := answerOf[predictions](withoutMPI(t, "predict 4M --format json --routine alltoall --model", log)); got.Predictions[0].Time != 61.94 {
		t.Errorf("predicted %+v", got)
	}
	withoutMPI(t, "report --routine allgather", log).succeeds().fits()
	if docs := reported(t, log, log, "--routine alltoall,allgather"); docs[0].Results[0].Routine != "alltoall" || docs[1].Results[0].Routine != "allgather" {
		t.Errorf("named %+v", docs)
	}
}

func TestAConversionHasNoFigureThatTheLogLacks(t *testing.T) {
	t.Parallel()
	doc := answerOf[struct {
		Kind                          string
		Ranks, Nodes, Started, Method any
		Results                       []map[string]json.RawMessage
	}](withoutMPI(t, "report --format json --routine allgather", tempFile(t, tail(1))))
	row := doc.Results[0]
	got := fmt.Sprintf("%s %v %v %v %v %s %s %s %s", doc.Kind, doc.Ranks, doc.Nodes, doc.Started, doc.Method, row["group_size"], row["group_nodes"], row["time_max_us"], row["wrong"])
	if got != "report 4 <nil> <nil> <nil> 4 null null null" {
		t.Error(got)
	}
}

func TestCompareExitCodes(t *testing.T) {
	t.Parallel()
	old, slower := tempFile(t, tail(1)), tempFile(t, tail(1.25))
	const command = "compare --routine allgather"
	if o := withoutMPI(t, command, old, slower).fails(7, "regression in 6 of 6 rows").fits(); strings.Count(o.stdout, "+25.0%") != 6 {
		o.fatalf("the changes are missing")
	}
	withoutMPI(t, command, old, slower, "--tolerance 30").succeeds()
	withoutMPI(t, command, slower, old).succeeds()
	withoutMPI(t, command, old, tempFile(t, strings.ReplaceAll(tail(1), "float", "int32"))).fails(2, "not comparable: they have no row in common")
	withoutMPI(t, command, old).fails(2, "name two files")
	withoutMPI(t, command, old, old, "--tolerance -1").fails(2, "not a percentage")
}

func TestReportRefusesByName(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{"schema": 2, "kind": "benchmark"}`:                   "it has schema 2",
		`{"schema": 1, "kind": "ideal"}`:                       `this "ideal" document has no "results"`,
		"Dear all,\nthe cluster is slow.\n":                    "this is not a result of gocomm or nccl-tests",
		"h:1:2 [0] NCCL INFO Connected all trees\n":            "gocomm patterns reads those",
		string(readFile(t, "../results/testdata/schema1.txt")): "this is gocomm's table",
		"host_a,host_b,busbw_gb_s\na,b,fast\n":                 `line 2, column "busbw_gb_s"`,
	} {
		file := tempFile(t, text)
		withoutMPI(t, "report", file).fails(2, file+`": .*`+want)
	}
}

func TestAnyCommandSavesAPage(t *testing.T) {
	t.Parallel()
	page := filepath.Join(t.TempDir(), "page.html")
	withoutMPI(t, "predict 500 --model", tempFile(t, "bytes,time_us\n1000,24.68\n"), "--output", page).succeeds()
	if text := string(readFile(t, page)); !strings.Contains(text, "<h1>gocomm predict</h1>") || !strings.Contains(text, "12.34") {
		t.Error(text)
	}
}

func TestAReportTellsApartRowsThatDifferOnlyInRootOrShape(t *testing.T) {
	t.Parallel()
	const header = "routine,type,placement,bytes,time_us,root,shape\n"
	for rows, want := range map[string][]string{
		"broadcast,float32,in,64,1,0,\nbroadcast,float32,in,64,2,3,\n":         {" in       0 ", " in       3 "},
		"split-last,float32,out,64,1,,2x8\nsplit-last,float32,out,64,2,,4x4\n": {" out   2x8 ", " out   4x4 "},
	} {
		o := withoutMPI(t, "report", tempFile(t, header+rows)).succeeds().fits()
		if !strings.Contains(o.stdout, want[0]) || !strings.Contains(o.stdout, want[1]) || strings.Contains(o.stdout, "each rank's input") {
			o.fatalf("want rows with %q", want)
		}
	}
}
