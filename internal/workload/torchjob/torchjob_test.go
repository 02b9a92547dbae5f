package torchjob

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func trace(rank, ranks, start int, calls ...string) string {
	var events []string
	for i, call := range calls {
		events = append(events, fmt.Sprintf(`{"ph": "X", "cat": "kernel", "name": "ncclKernel", "ts": %d, "dur": 5, "args": {%s}}`, start+10*i, call))
	}
	return fmt.Sprintf(`{"host_name": "h%d", "distributedInfo": {"rank": %[1]d, "world_size": %d}, "traceEvents": [%s]}`, rank, ranks, strings.Join(events, ","))
}

func call(name, dtype string, in, out int, more string) string {
	return fmt.Sprintf(`"Collective name": %q, "dtype": %q, "In msg nelems": %d, "Out msg nelems": %d, "Group size": 2, "Process Group Name": "0"%s`, name, dtype, in, out, more)
}

var allReduce = call("allreduce", "Float", 8, 8, "")

func dump(name string, in, out int) string {
	return fmt.Sprintf(`{"entries": [{"profiling_name": %q, "process_group": ["0", "default_pg"], "input_sizes": [[%d]], "output_sizes": [[%d]], "input_dtypes": ["Int"]}],
		"pg_config": {"0": {"ranks": "[0, 1]"}}}`, name, in, out)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func readFolder(t *testing.T, files map[string]string) (*Job, error) {
	dir := filepath.Join(t.TempDir(), "job")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return Reader{Progress: func(string) {}}.Read([]string{dir})
}

func TestWhatAFolderGives(t *testing.T) {
	first, second, anonymous := trace(0, 2, 0, allReduce), trace(1, 2, 0, allReduce), trace(-1, 0, 0, allReduce)
	reduce := dump("nccl:reduce", 1, 1)
	for want, files := range map[string]map[string]string{
		"2 ranks: trace 0 with 1, trace 1 with 1":           {"b.txt": gzipped(first), "a": "\ufeff" + second, "notes": "text", "x.zip": "PK\x03\x04", "empty": ""},
		"2 ranks: trace 0 with 2, trace 1 with 1":           {"step9/a": first, "step9/b": second, "step10/a": trace(0, 2, 900, allReduce)},
		"were not read; name them":                          {"a": first, "old/a": trace(0, 8, 0)},
		"4 ranks: trace 1 with 1, trace 3 with 1":           {"x/run7.rank-3.1074.json": anonymous, "rank1/trace.json": anonymous},
		"it repeats another trace":                          {"a": first, "a.gz": gzipped(first)},
		"is cut short, so":                                  {"a": gzipped(first)[:len(gzipped(first))-30]},
		"2 ranks: dump 0, dump 1":                           {"job42_trace_1.json.gz": gzipped(reduce), "rank_0_1712.json": reduce},
		"the dump is cut short, and was left out":           {"t_0": reduce, "t_1": reduce[:60]},
		"3 ranks: dump 0, dump 1 [":                         {"t_0": reduce, "t_1": reduce, "t_2": reduce[:60]},
		"4 ranks: dump 0 [":                                 {"t_0": reduce, "t_3": "", "log_7": ""},
		`t_1": the file is empty, and was left out`:         {"t_0": first, "t_1": ""},
		"before its first event, and was left out":          {"a": first, "b": strings.Split(second, "traceEvents")[0]},
		"from one of at least 2":                            {"a": trace(0, 1, 0, allReduce), "t_0": reduce},
		"from a job of 2 ranks and":                         {"a": first, "b": trace(1, 8, 0)},
		"are both from rank 0 at the same time":             {"a": first, "b": trace(0, 2, 2, allReduce)},
		"does not say which rank":                           {"a": anonymous, "b": anonymous},
		"this name has none":                                {"a": reduce, "b": reduce},
		"which that rank is not in":                         {"t_0": reduce, "t_5": reduce},
		"are different dumps":                               {"t_0": reduce, "u_0": dump("nccl:gather", 1, 1)},
		"has no PyTorch profiler traces or flight-recorder": {"nccl.log": "NCCL INFO"},
	} {
		job, err := readFolder(t, files)
		got := fmt.Sprint(err)
		if err == nil {
			var parts []string
			for _, trace := range job.Traces {
				parts = append(parts, fmt.Sprintf("trace %d with %d", trace.Rank, len(trace.Calls)))
			}
			for _, d := range job.Dumps {
				parts = append(parts, fmt.Sprint("dump ", d.Rank))
			}
			got = fmt.Sprintf("%d ranks: %s %s", job.WorldSize, strings.Join(parts, ", "), job.Warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALongReadShowsProgress(t *testing.T) {
	defer func(usual time.Duration) { progressInterval = usual }(progressInterval)
	progressInterval = time.Millisecond
	stdin, feed := io.Pipe()
	go func() { _, _ = io.WriteString(feed, `{"traceEvents": [`+strings.Repeat(" ", 1<<20)) }()
	// The read ends only once its progress has been shown.
	progress := func(line string) {
		if line == "read 1 MiB" {
			_ = feed.Close()
		}
	}
	if job, err := (Reader{Stdin: stdin, Progress: progress}).Read([]string{"-"}); err != nil || len(job.Traces) != 1 {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestPatterns(t *testing.T) {
	calls := func(transfer string, sent int) []string {
		return []string{
			allReduce, call("_allgather_base", "Bool", 3, 6, ""), allReduce, call("barrier", "Float", 1, 1, ""), "",
			call("all_to_allv", "Half", sent, 4, ""), call(transfer, "Long", 5, 5, fmt.Sprintf(`, "Dst Rank": %d`, sent%2)),
		}
	}
	const header = "routine,num_samples,datatype,nranks,TOTALBYTES,calls,nnodes\n"
	for want, files := range map[string]map[string]string{
		"allreduce,8,float32,2,32,2,2\nallgather,3,uint8,2,6,1,2\nalltoall,3,float16,2,12,1,2\nsendrecv,5,int64,2,40,1,2\n": {
			"a": trace(0, 2, 0, calls("send", 5)...), "b": trace(1, 2, 0, calls("recv", 2)...),
		},
		"alltoall,5,int32,2,40,1,?\n": {"t_0": dump("nccl:all_to_all", 2, 4), "t_1": dump("nccl:all_to_all", 10, 8)},
	} {
		job, err := readFolder(t, files)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		if err := job.Pattern().WriteCSV(&got); err != nil || got.String() != header+want || len(job.Pattern().Warnings()) == 0 {
			t.Errorf("got %s, %v, %q", &got, err, job.Pattern().Warnings())
		}
	}
}
