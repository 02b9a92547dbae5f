package pattern

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input/sheet"
)

var testDefaults = Defaults{Routine: routine.Reduce, HasRoutine: true, Type: dtype.Float64, Op: dtype.Max}

// summary is what a replay takes from each row.
func summary(file *File) string {
	var rows []string
	for _, row := range file.Rows {
		text := fmt.Sprintf("%s %s %s", row.Routine, row.Type, row.Op)
		if row.HasCount {
			text += fmt.Sprintf(" count=%d", row.Count)
		} else {
			text += fmt.Sprintf(" bytes=%d", row.Bytes)
		}
		if row.Ranks != 0 || row.Nodes != 0 {
			text += fmt.Sprintf(" ranks=%d/%d", row.Ranks, row.Nodes)
		}
		if row.Calls != nil {
			text += fmt.Sprintf(" calls=%d", *row.Calls)
		}
		if row.Assumed {
			text += " assumed"
		}
		rows = append(rows, text)
	}
	return strings.Join(rows, "; ")
}

const (
	full  = "routine,num_samples,datatype,nranks,TOTALBYTES\n"
	short = "routine,datatype,TOTALBYTES\n"
	sweep = "size(B),count(elements),type,redop\n"
	row   = "allreduce,half,8\n"
	read  = "allreduce float16 max bytes=8"
)

var accepted = []struct{ name, text, want string }{
	{"count before bytes", full + "allgather,100,Float8e4m3,8,100", "allgather float8e4m3 max count=100 ranks=8/0"},
	{"split without ranks", full + "allgather,100,half,?,1600", "allgather float16 max bytes=1600"},
	{"split with only a count", full + "allgather,100,half,,", "allgather float16 max count=100"},
	{"whole without ranks", full + "allreduce,100,half,?,2", "allreduce float16 max count=100"},
	{"unknown type", full + "allreduce,100,?,8,400", "allreduce float64 max bytes=400 ranks=8/0 assumed"},
	{"unknown routine", full + "?,?,?,8,7", "reduce uint8 max bytes=7 ranks=8/0 assumed"},
	{"count of the default type", "routine,num_samples\nsend,5\nncclRecv,1K", "sendrecv float64 max count=5; sendrecv float64 max count=1024"},
	{"only sizes", "size(B)\n0\n12\n", "reduce float64 max bytes=0; reduce uint8 max bytes=12"},
	{"sweep", sweep + "1024,32,float,min\n8,2,float,None", "reduce float32 min bytes=1024; reduce float32 max bytes=8"},
	{"calls", "size(B),nranks,nnodes,calls\n8,4,4,0\n8,?,2,?", "reduce float64 max bytes=8 ranks=4/4 calls=0; reduce float64 max bytes=8 ranks=0/2"},
	{"largest", full + "allgather,137438953472,double,1024", "allgather float64 max count=137438953472 ranks=1024/0"},
	{"whole on many ranks", full + "allreduce,4G,float,131072", "allreduce float32 max count=4294967296 ranks=131072/0"},
	{"declared separator", "sep=|\nroutine|type|Size (B)\nallreduce|half|8", read},
	{"title that names a column", "Calls, TOTALBYTES\n" + short + row, read},
	{"warning that names a column", "Warning: no time; TOTALBYTES\n" + short + row, read},
	{"log line above", "h:1:1 [0] NCCL INFO Bootstrap\n" + short + row, read},
	{"commented header", "# " + short + row, read},
	{"comments", short + "# a \"note\n#reduce,half,8\n" + row, read},
	{"concatenated", short + row + "\ufeffsep=,\nWarning: no times\n" + strings.ToUpper(short) + row, read + "; " + read},
	{"spare separators", "routine,datatype,TOTALBYTES,,\nallreduce,half,8,,,\n,,,,\n\x1a", read},
	{"Windows-1252", "time(\xb5s);size(B)\n1,5;1\xa0024", "reduce float64 max bytes=1024"},
}

func TestAccepted(t *testing.T) {
	for _, c := range accepted {
		t.Run(c.name, func(t *testing.T) {
			file, err := Read(strings.NewReader(c.text), testDefaults)
			if err != nil {
				t.Fatal(err)
			}
			if got := summary(file); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

var refused = []struct{ name, text, want string }{
	{"empty", " \n", "the file is empty"},
	{"no header", row, "no line is a header"},
	{"no rows", "title\n" + short + ",,\n", "no rows below the header on line 2"},
	{"log", "h:1:1 [0] NCCL INFO AllReduce: opCount 0 count 4\n", "gocomm patterns"},
	{"gzip", "\x1f\x8b\x08\x00", "gzip"},
	{"workbook", "PK\x03\x04\x14\x00", "save the sheet as CSV"},
	{"binary", "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00", "not text"},
	{"late zeros", short + strings.Repeat(row, 300) + "\x00", "line 302: this is not text"},
	{"two columns", "TOTALBYTES,size(B)\n8,8", `line 1: columns "TOTALBYTES" and "size(B)" mean the same`},
	{"other header", short + row + full, "line 3 is a header with other columns than line 1"},
	{"too many cells", short + "allreduce,half,1,024", `line 2, cell 4: "024" is beyond the header's 3 columns`},
	{"open quote", short + "allreduce,\"half,8\n" + row, `line 2: "\"half,8" has no closing quote`},
	{"after a quote", short + `allreduce,half,"8"0`, `line 2, cell 3: text follows the closing quote`},
	{"routine", short + "\nalreduce,half,8", `line 3, column "routine": unknown routine "alreduce"`},
	{"failed formula", short + "#N/A,half,8", `unknown routine "#N/A"`},
	{"long type", short + "reduce," + strings.Repeat("é", 999) + ",8", `unknown type "` + strings.Repeat("é", 40) + `…"`},
	{"op", sweep + "8,2,float,xor", `column "redop": unknown reduction "xor"`},
	{"ambiguous", short + "allreduce,half,1.024", `line 2, column "TOTALBYTES": "1.024" could have`},
	{"ambiguous comma", "type;size(B)\nhalf;2,000", `"2,000" could have`},
	{"part of an element", short + "allreduce,half,7", `"7" is not a whole number of float16`},
	{"no size", full + "allreduce,?,half,8,", `column "num_samples": "?" leaves the row without a size`},
	{"count of an unknown type", full + "allreduce,8,?,8,?", `column "datatype": "?" leaves the count`},
	{"too large", full + "allgather,137438953473,double,1024", "more than 1024T"},
	{"no ranks", full + "allreduce,8,half,0", `column "nranks": "0" is not between`},
	{"more nodes than ranks", "size(B),nranks,nnodes\n8,2,3", `column "nnodes": "3" is more than the row's 2 ranks`},
	{"negative calls", "size(B),calls\n8,-1", `column "calls": "-1" is not a whole number`},
}

func TestRefused(t *testing.T) {
	for _, c := range refused {
		t.Run(c.name, func(t *testing.T) {
			_, err := Read(strings.NewReader(c.text), testDefaults)
			wantError(t, err, c.want)
		})
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestOnlyAMissingRoutineColumnNeedsTheFlag(t *testing.T) {
	_, err := Read(strings.NewReader(sweep+"8,2,float,sum"), Defaults{})
	wantError(t, err, "--routine")
	if _, err := Read(strings.NewReader(short+"?,half,8"), Defaults{}); err != nil {
		t.Error(err)
	}
}

func TestKeepsCellsAndLines(t *testing.T) {
	text := "title\r\n\t Size(B) \tnote\r\n\r\n0\t8\t \"a\t\"\"b\"\"\r\nc\" \r\n\t1K\r\n"
	got, err := Read(strings.NewReader(text), Defaults{HasRoutine: true})
	if err != nil {
		t.Fatal(err)
	}
	want := &File{Columns: []string{"", "Size(B)", "note"}, Rows: []Row{
		{Line: 4, Cells: []string{"0", "8", "a\t\"b\"\nc"}, Bytes: 8},
		{Line: 6, Cells: []string{"", "1K", ""}, Bytes: 1024},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReadsTheBenchmarksOwnCSV(t *testing.T) {
	own, err := os.ReadFile("../../results/testdata/schema1.csv")
	if err != nil {
		t.Fatal(err)
	}
	file, err := Read(strings.NewReader(string(own)), Defaults{})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"allreduce float32 sum count=262144", "gather float32 sum bytes=1048576"} {
		if got := summary(file); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[e.at%len(e.text)]
		e.at++
	}
	return len(p), nil
}

func TestRefusesAnEndlessFile(t *testing.T) {
	for _, c := range []struct{ start, repeated, want string }{
		{"size(B)\n", "8\n", "more than 1000000 rows"},
		{"size(B)" + strings.Repeat(",x", 100_000) + "\n", "8\n", "line 501: there are more than 50 million cells"},
		{short, "x", "line 2 is longer than 1 MiB"},
		{short + `"`, "x\n", "has no closing quote"},
		{short, "\n", "more than 4000000 lines"},
	} {
		_, err := Read(io.MultiReader(strings.NewReader(c.start), &endless{text: c.repeated}), testDefaults)
		wantError(t, err, c.want)
	}
}

func TestLongestLine(t *testing.T) {
	longest := "size(B),note\r\n8," + strings.Repeat("x", 1<<20-2)
	if _, err := Read(strings.NewReader(longest+"\r\n"), testDefaults); err != nil {
		t.Error(err)
	}
	_, err := Read(strings.NewReader(longest+"x\n"), testDefaults)
	wantError(t, err, "line 2 is longer")
}

func TestReportsAFailedRead(t *testing.T) {
	failure := errors.New("disk failed")
	for _, rows := range []int{0, 1000} {
		text := strings.NewReader(short + strings.Repeat(row, rows) + "allred")
		if _, err := Read(io.MultiReader(text, iotest.ErrReader(failure)), testDefaults); !errors.Is(err, failure) {
			t.Errorf("after %d rows: got %v", rows, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range append(accepted, refused...) {
		f.Add(c.text[:min(len(c.text), 200)])
	}
	f.Add(inUTF16("\ufeff"+short+row, true))
	f.Add(short + "reduce,int,3.3554432E+07\nreduce,int,\"1,024.0 KiB\"")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(strings.NewReader(text), testDefaults)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\r\n") || len(err.Error()) > 1000 {
				t.Fatalf("not one short line: %q", err)
			}
			return
		}
		if len(file.Rows) == 0 {
			t.Fatal("no rows and no error")
		}
		for _, row := range file.Rows {
			sized := row.Bytes >= 0 && row.Bytes <= sheet.MaxNumber && row.Bytes%row.Type.Size() == 0
			if row.HasCount {
				sized = row.Count >= 0 && float64(row.Count)*float64(row.Type.Size())*float64(row.Routine.Blocks(max(row.Ranks, 1))) <= sheet.MaxNumber
			}
			if !sized || len(row.Cells) != len(file.Columns) || row.Ranks > 0 && row.Nodes > row.Ranks {
				t.Fatalf("cannot be replayed: %+v", row)
			}
		}
	})
}
