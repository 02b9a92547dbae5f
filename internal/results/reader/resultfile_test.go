package reader

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gocomm/internal/results"
)

func sample(t *testing.T, extension string) string {
	text, err := os.ReadFile("../testdata/schema1." + extension)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustRead(t *testing.T, text string, runs int) []results.Document {
	t.Helper()
	docs, err := ReadFor(strings.NewReader(text), "")
	if err != nil || len(docs) != runs {
		t.Fatalf("got %d runs and %v", len(docs), err)
	}
	return docs
}

func TestBothFormsOfAResultReadAlike(t *testing.T) {
	fromJSON, fromCSV := mustRead(t, sample(t, "json"), 1)[0], mustRead(t, sample(t, "csv"), 1)[0]
	if len(fromJSON.Results) != 6 || fromCSV.Backend != "mpi" || fromCSV.Ranks != 2 || fromCSV.Nodes != 1 {
		t.Errorf("got %d rows, and from CSV %+v", len(fromJSON.Results), fromCSV)
	}
	if diff := cmp.Diff(fromJSON.Results, fromCSV.Results, cmpopts.IgnoreFields(results.Row{}, "Calls", "Samples")); diff != "" {
		t.Error(diff)
	}
}

func TestAFileMayHoldSeveralRuns(t *testing.T) {
	mustRead(t, "\ufeff"+sample(t, "json")+sample(t, "json"), 2)
	if docs := mustRead(t, sample(t, "csv")+strings.ReplaceAll(sample(t, "csv"), ",2,2,1,mpi", ",4,4,1,mpi"), 2); docs[1].Ranks != 4 {
		t.Errorf("the second run has %d ranks", docs[1].Ranks)
	}
}

func TestOtherTablesOfSizeAndTime(t *testing.T) {
	for _, text := range []string{
		"bytes,time_us\n1024,2.5\n",
		"My cluster\r\nTime (µs);Bytes\r\n2,5;1K\r\n",
		"size(B),in-place time(us)\n1024,2.5\n",
	} {
		if rows := mustRead(t, text, 1)[0].Results; len(rows) != 1 || rows[0].Bytes != 1024 || rows[0].Time != 2.5 {
			t.Errorf("%q: got %+v", text, rows)
		}
	}
}

func TestAReplaysCSVGivesItsResultsUnderStandardNames(t *testing.T) {
	doc := mustRead(t, "routine,datatype,op,bytes,time_us,nodes,replay_nodes,replay_time_us,replay_bytes\nAll_Reduce,bf16,SUM,7,999,mine,2,2.5,1024\n", 1)[0]
	if row := doc.Results[0]; row.Call().String() != "allreduce, bfloat16, sum" || row.Bytes != 1024 || row.Time != 2.5 || doc.Nodes != 2 {
		t.Errorf("got %+v on %d nodes", row, doc.Nodes)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for want, text := range map[string]string{
		"it has schema 2, and this gocomm reads up to schema 1": `{"results": "of another type", "schema": 2}`,
		`no "schema"`:                         `{"nodes": []}`,
		`this "plan" document has no "resu`:   `{"schema": 1, "kind": "plan"}`,
		`result 1: "time_us" is missing`:      `{"schema": 1, "results": [{"bytes": 8, "time_us": null}]}`,
		`result 1: "bytes" is -8`:             `{"schema": 1, "results": [{"bytes": -8, "time_us": 1}]}`,
		`document 2: line 3: "bytes" is a JS`: `{"schema": 1, "results": []}` + "\n" + `{"schema": 1,` + "\n" + `"results": [{"bytes": "8"}]}`,
		`line 3, column "time_us": "-1"`:      "bytes,time_us\n4,1\n8,-1\n",
		`line 2, column "time_us": "nan"`:     "bytes,time_us\n4,nan\n",
		`line 2, column "bytes": ""`:          "bytes,time_us\n,1\n",
		"no time_us column":                   "bytes,time_ms\n4,1\n",
		`"noon" is not a time like`:           `{"schema": 1, "started": "noon", "results": []}`,
		"no rows":                             "bytes,time_us\n",
		"empty":                               "",
	} {
		if _, err := ReadFor(strings.NewReader(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
