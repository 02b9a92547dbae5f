package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/analyze"
)

func analysisOf(o outcome, code int) (doc analyze.Document) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &doc); err != nil || o.code != code || doc.KindName() != "analyze" {
		o.fatalf("want exit code %d and a document: %v", code, err)
	}
	return doc
}

func TestRealPyTorchJobsAreDiagnosed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	launch{
		program: dependency(t, "torch/bin/python"), args: "testdata/torch_job.py " + dir,
		env: []string{"GLOO_SOCKET_IFNAME=lo", "TORCH_FR_BUFFER_SIZE=100", "OMP_NUM_THREADS=1"},
	}.run(t).succeeds()
	analyzed := func(code int, folder string, more ...string) analyze.Document {
		return analysisOf(withoutMPI(t, append([]string{"analyze --format json", filepath.Join(dir, folder)}, more...)...), code)
	}

	if doc := analyzed(0, "sound", filepath.Join(dir, "sound-dumps")); doc.Ranks != 3 || len(doc.Stragglers) > 0 || doc.Hang != nil || len(doc.Warnings) > 0 {
		t.Errorf("a sound job: %q, %q", doc.Answer, doc.Warnings)
	}
	for folder, want := range map[string]string{
		"absent":   "Rank 1 never entered allreduce #11 (16 KiB of float32) in group 0 (default_pg) at ",
		"mismatch": "rank 1 called broadcast on 800 bytes of float32 at ",
	} {
		hang := analyzed(7, folder).Hang
		if !slices.Equal(hang.Culprits, []int{1}) || len(hang.Causes) != 1 || !strings.Contains(hang.Message, want) || !strings.Contains(hang.Message, "torch_job.py:") {
			t.Errorf("%s: %+v", folder, hang)
		}
	}

	// The job's own calls, replayed, are its model.
	calls := withoutMPI(t, "patterns", filepath.Join(dir, "late")).succeeds().stdout
	if _, rows, _ := strings.Cut(calls, "\n"); rows != "allreduce,1024,float32,3,4096,2,1\nallgather,16,bfloat16,3,96,2,1\n" {
		t.Errorf("the pattern file is %s", calls)
	}
	model := filepath.Join(dir, "idle.json")
	onHost(3, "-n 2 -w 1 --patternfile "+tempFile(t, calls)+" --output "+model).run(t).succeeds()
	late := analyzed(0, "late", "--model", model)
	if len(late.Stragglers) != 1 || late.Stragglers[0].Rank != 1 || late.Verdict != "late ranks" || late.Calls[0].Model == nil || *late.Calls[0].Bytes != 4096 {
		t.Errorf("a late rank: %q, %+v", late.Answer, late.Calls[0])
	}
}

// madeUpJob has a trace and a dump for each of two ranks. Rank 1 is late, and then absent.
func madeUpJob(t *testing.T, name string) (dir string) {
	dir = t.TempDir()
	quoted, _ := json.Marshal(name)
	entry := fmt.Sprintf(`{"profiling_name": "nccl:all_reduce", "process_group": ["0", %s], "collective_seq_id": 1, "state": "scheduled"}`, quoted)
	for rank, duration := range []int{900, 100} {
		writeFile(t, filepath.Join(dir, fmt.Sprintf("rank%d.json", rank)), fmt.Sprintf(
			`{"host_name": %s, "distributedInfo": {"rank": %d, "world_size": 2}, "traceEvents": [{"ph": "X", "cat": "kernel", "name": "ncclDevKernel", "ts": 5, "dur": %d,
			"args": {"Collective name": "allreduce", "dtype": "Float", "In msg nelems": 256, "Out msg nelems": 256, "Group size": 2, "Process Group Name": "0",
			"Process Group Description": %[1]s, "Process Group Ranks": "[0, 1]"}}]}`, quoted, rank, duration))
		writeFile(t, filepath.Join(dir, fmt.Sprint("dump_", rank)), fmt.Sprintf(
			`{"pg_config": {"0": {"desc": %s, "ranks": "[0, 1]"}}, "entries": [%s]}`, quoted, strings.Repeat(entry, 1-rank)))
	}
	return dir
}

func TestTheAnalysisInABrowser(t *testing.T) {
	t.Parallel()
	page, sheet := filepath.Join(t.TempDir(), "job.html"), filepath.Join(t.TempDir(), "job.csv")
	withoutMPI(t, "analyze", madeUpJob(t, "="+markup), "--output", page, "--output", sheet).fails(7, "a hang, caused by rank 1")
	if text := string(readFile(t, sheet)); !strings.Contains(text, "allreduce,float32,1024,2,1,100,400,") || !strings.Contains(text, `"'=</script>`) {
		t.Errorf("the CSV is %s", text)
	}
	s := browse(t, string(readFile(t, page)), "testdata/probe_analysis.js", false)
	tips := []string{
		"Rank 0: allreduce #1 in group 0 (=" + markup + ")", "Rank 1 never entered allreduce #1 in group 0 (=" + markup + ").",
		"rank 0, call 1: allreduce, 1 KiB\nwaited 800.00 us, transfer 100.00 us", "rank 1, call 1: allreduce, 1 KiB\nwaited 0.00 us, transfer 100.00 us",
	}
	if len(s.Errors) > 0 || s.Loaded+s.Foreign > 0 || s.Overflows || !slices.Equal(s.HeatTips, tips) || s.Colours != 2 ||
		!strings.HasPrefix(s.First, "Verdict: hang") || !strings.Contains(s.First, "Rank 1 (="+markup+") is a straggler") {
		t.Errorf("got %+v", s)
	}
}

func TestAFileOfAnotherKindIsPointedToItsCommand(t *testing.T) {
	t.Parallel()
	job := madeUpJob(t, "a")
	trace, dump, log := filepath.Join(job, "rank0.json"), filepath.Join(job, "dump_0"), tempFile(t, "h:1:1 [0] NCCL INFO Bootstrap\n")
	for args, want := range map[string]string{
		"report " + trace:                                          "a profiler trace; gocomm analyze reads it",
		"compare " + dump + " " + dump:                             "a flight-recorder dump; gocomm analyze reads it",
		"check --from " + dump:                                     "gocomm analyze reads it",
		"analyze " + job + " --model " + trace:                     "gocomm analyze reads it",
		"patterns " + trace + " " + log:                            "give either NCCL logs, or traces and dumps",
		"analyze " + log:                                           "gocomm patterns reads it",
		"analyze testdata/cases/files/good.log":                    "gocomm report reads it",
		"analyze " + tempFile(t, "routine,TOTALBYTES\nreduce,8\n"): "gocomm --patternfile replays it",
		"analyze " + tempFile(t, `{"hidden_size": 8}`):             "gocomm plan --transformer reads it",
		"analyze " + tempFile(t, "words"):                          "neither a PyTorch profiler trace nor",
		"analyze " + job + " --force --output " + trace:            "would overwrite the input",
	} {
		withoutMPI(t, args).fails(2, want)
	}
	if text, err := os.ReadFile(trace); err != nil || !strings.Contains(string(text), "traceEvents") {
		t.Errorf("the trace is now %s, %v", text, err)
	}
	onHost(2, "--patternfile "+trace).run(t).fails(2, "gocomm patterns converts it")
}
