package e2e

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

func patternFile(t *testing.T, text string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "job.csv"), text)
}

func replayed(doc results.Document) (rows []string) {
	for _, r := range doc.Results {
		notes := slices.DeleteFunc(r.Notes, func(n results.Note) bool { return n == results.Outlier })
		rows = append(rows, fmt.Sprintf("%s %d %s on %d/%d %v", r.Routine, r.Count, r.DType, r.GroupSize, r.GroupNodes, notes))
	}
	return rows
}

func TestAPatternReplaysExactCountsInGroups(t *testing.T) {
	t.Parallel()
	path := patternFile(t, `routine,num_samples,datatype,nranks,TOTALBYTES,calls
allgather,1001,bfloat16,2,2002,10
allreduce,7,int8,4,7,1000000
reducescatter,300,float32,8,9600,?
allgather,0,float32,2,0,1
send,5,float64,2,40,3
?,?,?,?,64,1
`)
	want := []string{
		"allgather 1001 bfloat16 on 2/1 [unaligned]", "allreduce 7 int8 on 4/1 []", "reducescatter 600 float32 on 4/1 [whole-job]",
		"sendrecv 5 float64 on 2/1 []", "allreduce 16 float32 on 4/1 [whole-job defaults-assumed]",
	}
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			// Only rank 0 is in the file's folder.
			doc, o := on(4, "-n 2 --patternfile job.csv").with(`[ $RANK != 0 ] || cd ` + filepath.Dir(path)).measure(t)
			verified(t, doc, 5)
			o.saysOnce("no elements sends nothing .allgather, line 5")
			if got := replayed(doc); !slices.Equal(got, want) {
				t.Errorf("got %q", got)
			}
			r, p := doc.Results, doc.Pattern
			total := 10*r[0].Time + 1e6*r[1].Time + 3*r[3].Time + r[4].Time
			if math.Abs(*p.Total/total-1) > 1e-9 || p.Uncounted != 2 || p.Costliest[0].Line != 3 {
				t.Errorf("%+v, want a total of %v", p, total)
			}
		})
	}
}

func TestAPatternsGroupsSpreadOverItsHosts(t *testing.T) {
	t.Parallel()
	path := patternFile(t, "routine,num_samples,datatype,nranks,nnodes\n"+
		"allreduce,8,int32,2,2\nallreduce,8,int32,2,1\nallreduce,8,int32,2,?\nallreduce,8,int32,4,4\n")
	doc, _ := onHost(4, "-n 1 --patternfile "+path).across(2).measure(t)
	want := []string{
		"allreduce 8 int32 on 2/2 []", "allreduce 8 int32 on 2/1 []", "allreduce 8 int32 on 2/1 [placement-assumed]", "allreduce 8 int32 on 4/2 [other-hosts]",
	}
	if got := replayed(doc); !slices.Equal(got, want) || members(doc.Results[0]) != "[[0 2] [1 3]]" || doc.Pattern.Total != nil {
		t.Errorf("got %q", got)
	}
	doc, _ = onHost(4, "-n 1 --groups rail --patternfile "+path).across(2).measure(t)
	if want[2] = want[0]; !slices.Equal(replayed(doc), want) {
		t.Errorf("the option should place only the third row: %q", replayed(doc))
	}
}

func TestAPatternsColumnsAreEchoedAsText(t *testing.T) {
	t.Parallel()
	path := patternFile(t, "=layer;Routine;TOTALBYTES;ALGO;calls;nodes\n@SUM(A1)\x1b[2J;AllReduce;4K;RING;2;mine\n")
	saved := filepath.Join(t.TempDir(), "out.txt")
	o := onHost(2, "-n 1 --format csv --output "+saved+" --patternfile "+path).run(t).succeeds()
	records, err := csv.NewReader(strings.NewReader(o.stdout)).ReadAll()
	if err != nil || strings.Join(records[0][:7], ",") != "'=layer,routine,TOTALBYTES,ALGO,calls,nodes,in-place time(us)" ||
		strings.Join(records[1][:6], ",") != "'@SUM(A1)\x1b[2J,allreduce,4K,Default,2,mine" || !slices.Contains(records[0], "replay_nodes") {
		o.fatalf("%v", err)
	}
	o.saysOnce("total communication time")
	if table := string(readFile(t, saved)); !strings.Contains(table, "@SUM(A1) [2J") || !strings.Contains(table, "100.0%") || strings.Contains(table, "RING") {
		t.Errorf("the table is:\n%s", table)
	}
	doc, _ := onHost(2, "-n 1 --patternfile "+patternFile(t, o.stdout)).measure(t)
	if !slices.Equal(sizesOf(doc), []int64{4096}) {
		t.Errorf("the results replay as %v", sizesOf(doc))
	}
}

func TestABadPatternIsRefusedBeforeAnythingIsMeasured(t *testing.T) {
	t.Parallel()
	bad := patternFile(t, "routine,TOTALBYTES,nranks\nbroadcast,4K,1\nallreduce,lots,1\n")
	good := patternFile(t, "routine,TOTALBYTES,nranks\nbroadcast,4K,1\n")
	for args, want := range map[string]string{
		bad: `line 3, column "TOTALBYTES": "lots"`, "/nonexistent": "cannot read .*no such file", good + " -b 8": "exclude each other",
		good + " -r 1": "line 2 runs on 1 rank", good + " --output " + good: "would overwrite the input", good + " -d all": "one value each",
	} {
		if o := onHost(2, "--patternfile "+args).run(t).fails(2, want); o.stdout != "" {
			o.fatalf("want no output")
		}
	}
}

func TestRowsThatDoNotFitAreSkipped(t *testing.T) {
	t.Parallel()
	doc, o := onHost(2, "-n 1 --patternfile "+patternFile(t, "routine,TOTALBYTES,calls\nreduce,100T,1\nallreduce,4K,1\n")).measure(t)
	if o.saysOnce("some rows are skipped: reduce of 100 TiB .*line 2"); doc.Complete || len(doc.Results) != 1 || doc.Pattern.Uncounted != 1 {
		o.fatalf("want the small row alone")
	}
}

// convertAndReplay returns the replay of a log, after checking that it has every row of its pattern.
func convertAndReplay(t *testing.T, log string) results.Document {
	t.Helper()
	text := launch{args: "patterns"}.with("exec <" + log).run(t).succeeds().stdout
	saved := filepath.Join(t.TempDir(), "replay")
	table := onHost(2, "-n 1 -w 0 --output "+saved+".json --patternfile "+patternFile(t, text)).run(t).succeeds().fits().stdout
	doc := decode(t, readFile(t, saved+".json"))
	verified(t, doc, strings.Count(text, "\n")-1)
	if o := withoutMPI(t, "report", saved+".json"); !strings.HasPrefix(o.stdout, table) {
		o.fatalf("want the table that the replay printed:\n%s", table)
	}
	return doc
}

func TestALogConvertsAndReplays(t *testing.T) {
	t.Parallel()
	const call = "n1:7:7 [0] NCCL INFO AllGather: opCount 0 sendbuff 0x1 recvbuff 0x2 count 48 datatype 9 op 0 root 0 comm 0x3 [nranks=2] stream 0x4\n"
	doc := convertAndReplay(t, patternFile(t, call+call))
	if got := replayed(doc); got[0] != "allgather 48 bfloat16 on 2/1 []" || *doc.Results[0].Pattern.Calls != 2 {
		t.Errorf("got %q", got)
	}
	launch{args: "patterns " + patternFile(t, "hello\n")}.run(t).fails(2, "NCCL_DEBUG_SUBSYS")
	launch{args: "patterns " + t.TempDir()}.run(t).fails(2, "this folder has no PyTorch profiler traces")
}

func TestRealLogsReplayOnSharedData(t *testing.T) {
	t.Parallel()
	const dir = root + "/../shared/data/nccl-logs/"
	logs, err := os.ReadDir(dir)
	if err != nil {
		t.Skip("needs ../shared")
	}
	for _, log := range logs {
		t.Run(log.Name(), func(t *testing.T) { convertAndReplay(t, dir+log.Name()) })
	}
}
