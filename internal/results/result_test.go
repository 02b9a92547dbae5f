package results

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func read(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func render(t *testing.T, format Format, doc *Document) string {
	t.Helper()
	text, err := Render(format, doc)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// sample returns a document as schema 1 first wrote it. The file never changes.
func sample(t *testing.T) *Document {
	doc := new(Document)
	if err := json.Unmarshal(read(t, "schema1.json"), doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestSchema1OpensWhole(t *testing.T) {
	var want, got any
	_ = json.Unmarshal(read(t, "schema1.json"), &want)
	_ = json.Unmarshal([]byte(render(t, JSON, sample(t))), &got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for name, format := range map[string]Format{"schema1.csv": CSV, "schema1.txt": Table} {
		if diff := cmp.Diff(string(read(t, name)), render(t, format, sample(t))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestASettingCannotBecomeAFormulaOrAColumn(t *testing.T) {
	for setting, want := range map[string]string{"=cmd()": "'=cmd()", "  @x": "'  @x", "Ring,Tree": "Ring,Tree", "^LL\n\"": "^LL\n\""} {
		doc := sample(t)
		doc.Results[0].Algo = &setting
		records, err := csv.NewReader(strings.NewReader(render(t, CSV, doc))).ReadAll()
		if err != nil || records[0][23] != "ALGO" || records[1][23] != want {
			t.Errorf("%q: %q, %v", setting, records, err)
		}
	}
}

func TestTheWidestTableIsAlignedWithin100Columns(t *testing.T) {
	doc := sample(t)
	doc.Method.Routines, doc.Method.DTypes = []string{"reducescatter"}, []string{"float8e4m3"}
	doc.Method.Algos, doc.Method.Protos = []string{"CollNetDirect"}, []string{"Simple"}
	doc.Results = append(doc.Results[:1], Row{
		Routine: "reducescatter", DType: "float8e4m3", Op: Some("prod"), Placement: "out", Bytes: 64 << 30,
		Ideal: Some(1800.0), Efficiency: Some(1234.5), Time: 98765432.1, Spread: Some(12345.6), AlgBW: Some(1e-5), BusBW: Some(4.5e6), Wrong: Some[int64](99999), Uneven: true,
	})
	widths := map[int]bool{}
	for line := range strings.Lines(render(t, Table, doc)) {
		if len(line) > 101 {
			t.Errorf("too wide: %s", line)
		}
		if !strings.HasPrefix(line, "#") || strings.HasPrefix(line, "# routine") {
			widths[len(strings.TrimSuffix(strings.TrimSpace(line), " uneven"))] = true
		}
	}
	if len(widths) != 1 {
		t.Errorf("not aligned:\n%s", render(t, Table, doc))
	}
}

func TestAReplaysTableKeepsTheColumnsThatFit(t *testing.T) {
	const logged = "routine,num_samples,datatype,nranks,ALGO,PROTOCOL,TOTALBYTES,TIME_FOR_EACH_NCCL_COMM_CALL_MICROSEC,calls"
	for _, c := range []struct{ header, cells, algo, want string }{
		{"routine,TOTALBYTES", "reduce,4K", "", "routine TOTALBYTES ranks hosts place size time busbw ideal eff wrong"},
		{logged, "allgather,2359808,float32,4,Ring,LL,37756928,2860.208008,2", "", "routine num_samples datatype nranks TOTALBYTES calls place time busbw eff wrong"},
		{logged + ",nnodes", "reducescatter,1073741824,Float8e4m3,16,?,?,17179869184,?,1000000,2", "", "routine datatype nranks TOTALBYTES calls place time busbw eff wrong"},
		{logged + ",nnodes", "reducescatter,1,bfloat16,16,?,?,32,?,1,2", "", "routine datatype nranks TOTALBYTES calls nnodes place time busbw eff wrong"},
		{logged, "reducescatter,1,bfloat16,16,?,?,32,?,1", "CollNetDirect", "routine datatype nranks ALGO TOTALBYTES place time busbw eff wrong"},
	} {
		doc, cells := sample(t), strings.Split(c.cells, ",")
		doc.Pattern, doc.Results = NewPattern("job.csv", strings.Split(c.header, ",")), doc.Results[:1]
		doc.Pattern.MakeRoom(cells)
		doc.Results[0].Pattern, doc.Results[0].Notes = &PatternRow{Line: 2, Cells: cells}, []Note{WholeJob, Unaligned}
		if c.algo != "" {
			doc.Method.Algos = []string{c.algo}
		}
		table := render(t, Table, doc)
		for line := range strings.Lines(table) {
			if headings, found := strings.CutPrefix(line, "# line "); utf8.RuneCountInString(line) > 101 || found && strings.Join(strings.Fields(headings), " ") != c.want {
				t.Errorf("want %s, within 100 columns:\n%s", c.want, table)
			}
		}
		if csv := render(t, CSV, doc); !strings.HasPrefix(csv, c.header+",") || strings.HasPrefix(c.header, logged) != strings.Contains(table, "also have its columns ") {
			t.Errorf("a column is lost unsaid:\n%s%s", table, csv)
		}
	}
}

func TestFiguresKeepThreeDigits(t *testing.T) {
	if tiny := roundedTo(1.76e-6, rateWidth); tiny != "1.8e-06" {
		t.Errorf("a tiny figure is shown as %s", tiny)
	}
	rapid.Check(t, func(t *rapid.T) {
		value := math.Pow(10, rapid.Float64Range(-3, 6.9).Draw(t, "exponent"))
		text := roundedTo(value, rateWidth)
		if got, _ := strconv.ParseFloat(text, 64); math.Abs(got/value-1) > 0.0051 || len(text) > rateWidth {
			t.Fatalf("%v is shown as %s", value, text)
		}
	})
}
