package torchtrace

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const (
	twoGroups = `{"backend": "nccl", "rank": 2, "world_size": 64, "pg_config": [
		{"pg_name": "0", "pg_desc": "default_pg", "backend_config": "cpu:gloo,cuda:gloo", "ranks": [0, 1, 2, 3]},
		{"pg_name": "5", "pg_desc": "undefined", "backend_config": "cpu:gloo,cuda:gloo", "ranks": [2, 6]}]}`
	allReduceArgs = `"Collective name": "allreduce", "dtype": "BFloat16", "In msg nelems": 100, "Out msg nelems": 100, "Group size": 4,
		"Process Group Name": "0", "Process Group Ranks": "[0, 1, ..., 3]"`
)

func ev(category, name string, thread int, start, duration float64, args string) string {
	return fmt.Sprintf(`{"ph": "X", "cat": %q, "name": %q, "pid": 1, "tid": %d, "ts": %v, "dur": %v, "args": {%s}}`, category, name, thread, start, duration, args)
}

func launched(correlation int, at float64) string {
	return ev("cuda_runtime", "cudaLaunchKernelExC", 1, at, 1, fmt.Sprintf(`"correlation": %d`, correlation))
}

func ncclKernel(correlation int, start, duration float64, args string) string {
	return ev("kernel", "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)", 7, start, duration,
		strings.TrimSuffix(fmt.Sprintf(`"stream": 7, "correlation": %d, %s`, correlation, args), ", "))
}

func p2pRecord(name string, at float64, elements int, more string) string {
	return ev("cpu_op", "record_param_comms", 1, at, 2, fmt.Sprintf(
		`"Collective name": %q, "dtype": "Float", "In msg nelems": %d, "Out msg nelems": %[2]d, "Group size": 2, "Process Group Name": "5", %s`, name, elements, more))
}

// The job's description follows the events, as it may.
func traceOf(info string, events ...string) string {
	return "{\"schemaVersion\": 1, \"traceEvents\": [\n" + strings.Join(events, ",\n") + "\n], \"distributedInfo\": " + info + "}"
}

func mustRead(t *testing.T, text string) *Trace {
	t.Helper()
	trace, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func describeCalls(trace *Trace) (lines []string) {
	for _, c := range trace.Calls {
		line := fmt.Sprintf("%s %s %d B, %d ranks, %v", c.Routine, c.Type.Name, c.Bytes, c.GroupSize, c.Duration)
		if c.Group != nil {
			line += fmt.Sprint(" in ", c.Group.Ranks)
		}
		if c.Peer >= 0 {
			line += fmt.Sprint(" with ", c.Peer)
		}
		if c.Uneven {
			line += fmt.Sprint(" splits ", c.InSplits, c.OutSplits)
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestEachWayOfRecordingACall(t *testing.T) {
	const allReduce = "allreduce bfloat16 200 B, 4 ranks, 5µs in [0 1 2 3]"
	glooCall := func(thread int, at float64, elements int) string {
		return ev("user_annotation", "gloo:all_reduce", thread, at, 5, fmt.Sprintf(`"Input type": ["long int"], "Input Dims": [[%d]]`, elements))
	}
	for name, c := range map[string]struct{ events, want []string }{
		"arguments on the kernel, with its duplicates": {[]string{
			ncclKernel(1, 50, 5, allReduceArgs), launched(1, 12),
			ev("cpu_op", "record_param_comms", 1, 10, 9, allReduceArgs),
			ev("user_annotation", "nccl:all_reduce", 1, 11, 7, ""), ev("gpu_user_annotation", "nccl:all_reduce", 7, 50, 5, ""),
			ev("cpu_op", "record_param_comms", 1, 20, 1, `"Collective name": "wait", "Group size": 1`),
			ev("kernel", "void at::native::copy_kernel()", 7, 60, 5, allReduceArgs),
		}, []string{allReduce}},
		"RCCL's kernels": {[]string{
			ev("kernel", "void rcclGenericKernel<1, false>(ncclDevKernelArgsStorage<4096ul>)", 4, 10, 5, allReduceArgs),
			ev("kernel", "mscclKernel_Sum_float_LL_false(ncclDevComm*, mscclAlgo*, mscclWork*)", 4, 20, 5, allReduceArgs),
			ev("kernel", "ncclSymkDevKernel_AllReduce", 4, 30, 5, allReduceArgs),
		}, []string{allReduce, allReduce, allReduce}},
		"numbers that a converter has rewritten": {[]string{
			ncclKernel(1, 50, 5, strings.NewReplacer("100", "100.0", "4,", `"4",`).Replace(allReduceArgs)),
		}, []string{allReduce}},
		"arguments on the record only, found by its external ID": {[]string{
			ev("cpu_op", "record_param_comms", 1, 10, 9, `"External id": 47, `+allReduceArgs), ncclKernel(1, 50, 5, `"External id": 47`),
		}, []string{allReduce}},
		"one call in two kernels": {[]string{
			ev("cpu_op", "record_param_comms", 1, 10, 9, allReduceArgs), launched(1, 12), launched(2, 14), ncclKernel(1, 50, 2, ""), ncclKernel(2, 53, 3, ""),
		}, []string{allReduce}},
		"2023: an annotation and its operator": {[]string{
			ev("cpu_op", "c10d::_allgather_base_", 1, 10, 9, `"Input Dims": [[64, 2], [8, 2], []]`),
			ev("user_annotation", "nccl:_all_gather_base", 1, 11, 7, `"Input Dims": [[8, 2]], "Input type": ["c10::Half"]`),
			launched(3, 12), ncclKernel(3, 50, 5, `"External id": 3`),
		}, []string{"allgather float16 256 B, 8 ranks, 5µs"}},
		"a kernel from before the trace, and one launched on another thread": {[]string{
			ev("user_annotation", "nccl:all_reduce", 2, 11, 7, `"External id": 9`), ncclKernel(9, 5, 5, `"External id": 9`), launched(3, 12), ncclKernel(3, 50, 5, ""),
		}, []string{"-1 B, 0 ranks, 5µs", "-1 B, 0 ranks, 5µs"}},
		"splits in rows, and shortened ones": {[]string{
			ncclKernel(1, 10, 5, `"Collective name": "all_to_allv", "dtype": "Float", "In msg nelems": 40, "Out msg nelems": 20, "Group size": 2,
				"In split size": "[1, 3]", "Out split size": "[2, 0]"`),
			ncclKernel(2, 20, 5, `"Collective name": "all_to_allv", "dtype": "Byte", "In msg nelems": 40, "Out msg nelems": 40, "Group size": 64,
				"In split size": "[1, 3, ..., 2]", "Out split size": "[1, 1, ...]"`),
		}, []string{"alltoall float32 160 B, 2 ranks, 5µs splits [40 120] [80 0]", "alltoall uint8 40 B, 64 ranks, 5µs splits [] []"}},
		"transfers, alone and in a batch": {[]string{
			p2pRecord("send", 10, 8, `"Rank": 1`), launched(1, 11), ncclKernel(1, 50, 5, ""),
			p2pRecord("send", 20, 8, `"Dst Rank": 6`), p2pRecord("send", 23, 8, `"Dst Rank": 6`), p2pRecord("recv", 26, 4, `"Src Rank": 6`),
			ev("user_annotation", "nccl:coalesced", 1, 30, 5, ""), launched(2, 31), ncclKernel(2, 60, 5, ""),
		}, []string{"send float32 32 B, 2 ranks, 5µs in [2 6] with 6", "sendrecv float32 64 B, 2 ranks, 5µs in [2 6]"}},
		"gloo's groups by their threads, in the order of the operators": {[]string{
			ev("cpu_op", "c10d::allreduce_", 1, 1, 1, `"Input Dims": [[[2]], []]`), ev("cpu_op", "c10d::allreduce_", 1, 3, 1, `"Input Dims": [[[1]], []]`),
			glooCall(11, 10, 1), glooCall(12, 11, 2), glooCall(30, 20, 3),
		}, []string{"allreduce int64 16 B, 4 ranks, 5µs in [0 1 2 3]", "allreduce int64 8 B, 4 ranks, 5µs in [0 1 2 3]", "allreduce int64 24 B, 2 ranks, 5µs in [2 6]"}},
		"gloo's threads when a group was idle": {[]string{glooCall(11, 10, 1)}, []string{"allreduce int64 8 B, 0 ranks, 5µs"}},
	} {
		trace := mustRead(t, traceOf(twoGroups, c.events...))
		if diff := cmp.Diff(c.want, describeCalls(trace)); diff != "" || trace.Rank != 2 || trace.WorldSize != 64 || trace.Warnings != nil {
			t.Errorf("%s: rank %d of %d, warnings %q\n%s", name, trace.Rank, trace.WorldSize, trace.Warnings, diff)
		}
	}
}

func TestTimesFrom1970KeepTheirDecimals(t *testing.T) {
	trace := mustRead(t, `[{"ph": "X", "cat": "Kernel", "name": "ncclKernel", "tid": "stream 7", "ts": 1711964646000000.125, "dur": 1.5e1}]`)
	if c := trace.Calls[0]; c.Start != 1711964646000000125 || c.Duration != 15*time.Microsecond {
		t.Errorf("got %+v", c)
	}
}

func TestExposedTimeIsWhatNoOtherKernelCovers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var communicates, computes [130]bool
		var events []string
		for range rapid.IntRange(1, 12).Draw(t, "kernels") {
			start, length, isNCCL := rapid.IntRange(0, 100).Draw(t, "start"), rapid.IntRange(0, 30).Draw(t, "length"), rapid.Bool().Draw(t, "nccl")
			name, busy := "gemm", &computes
			if isNCCL {
				name, busy = "ncclKernel", &communicates
			}
			events = append(events, ev("kernel", name, 7, float64(start), float64(length), ""))
			copy(busy[start:], slices.Repeat([]bool{true}, length))
		}
		var want time.Duration
		for i := range communicates {
			if communicates[i] && !computes[i] {
				want += time.Microsecond
			}
		}
		trace, err := Read(strings.NewReader(traceOf("{}", events...)))
		if err != nil || trace.Exposed.Length() != want {
			t.Fatalf("got %+v, %v; want %v", trace, err, want)
		}
	})
}

func TestATraceThatIsCutShortGivesItsWholeEvents(t *testing.T) {
	text := traceOf(twoGroups, ncclKernel(1, 10, 5, allReduceArgs), ncclKernel(2, 20, 5, allReduceArgs))
	for end := strings.Index(text, "[") + 1; end < len(text); end++ {
		for _, ending := range []io.Reader{strings.NewReader(""), strings.NewReader("\x00\x00"), iotest.ErrReader(io.ErrUnexpectedEOF)} {
			trace, err := Read(io.MultiReader(strings.NewReader(text[:end]), ending))
			if err != nil || len(trace.Calls) != strings.Count(text[:end], `"}}`) || len(trace.Warnings) == 0 || !strings.Contains(trace.Warnings[0], "cut short") {
				t.Fatalf("cut at %d: %+v, %v", end, trace, err)
			}
		}
	}
}

func TestAnEventMayStraddleTheWindow(t *testing.T) {
	kernel := ncclKernel(1, 10.5, 5, allReduceArgs)
	for padding := windowBytes - len(kernel) - 60; padding < windowBytes; padding += 7 {
		text := traceOf(twoGroups, strings.Repeat(" ", padding)+kernel)
		if trace := mustRead(t, text); len(trace.Calls) != 1 || trace.Calls[0].Bytes != 200 || trace.Warnings != nil {
			t.Fatalf("padding %d: %+v", padding, trace)
		}
	}
}

func TestADamagedEventIsSkipped(t *testing.T) {
	trace := mustRead(t, traceOf(twoGroups, `{"ph": "X", "cat": "python_function", "name": "<lambda "f">", "args": {"a": 1}}`,
		`{"ph": "X", "cat": "kernel", "name": "ncclKernel", "ts": 1, "dur": -4}`, ncclKernel(1, 10, 5, allReduceArgs)))
	if len(trace.Calls) != 1 || !slices.Equal(trace.Warnings, []string{"skipped 2 events that could not be read"}) {
		t.Errorf("got %+v", trace)
	}
}

type endless string

func (e endless) Read(p []byte) (n int, err error) {
	for n+len(e) <= len(p) {
		n += copy(p[n:], e)
	}
	if n == 0 {
		n = copy(p, e)
	}
	return n, nil
}

func TestRefusals(t *testing.T) {
	const start = `{"traceEvents": [`
	for want, text := range map[string]io.Reader{
		"nested more than 64 deep": io.MultiReader(strings.NewReader(start+`{"args": `), endless("[")),
		"more than 32 MiB":         io.MultiReader(strings.NewReader(start+`{"name": "`), endless("aaaaaaaaaaaaaaaa")),
		"are not valid JSON":       io.MultiReader(strings.NewReader(start), endless(`{"ph" 1}`)),
		`no "traceEvents"`:         strings.NewReader(`{"deviceProperties": []}`),
		"before its first event":   strings.NewReader(`{"deviceProperties": [`),
		"more than 1048576 ranks":  strings.NewReader(traceOf(`{"rank": 9223372036854775807}`)),
		"from rank 8 of only 8":    strings.NewReader(traceOf(`{"rank": 8, "world_size": 8}`)),
		iotest.ErrTimeout.Error():  io.MultiReader(strings.NewReader(start), iotest.ErrReader(iotest.ErrTimeout)),
	} {
		if _, err := Read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzRead also holds the scanner to encoding/json, on what that accepts.
func FuzzRead(f *testing.F) {
	f.Add(traceOf(twoGroups, ncclKernel(1, 50, 5, allReduceArgs), launched(1, 12), p2pRecord("send", 10, 8, `"Rank": 1`),
		ev("user_annotation", "nccl:coalesced", 1, 11, 5, ""), ev("user_annotation", "ProfilerStep#4", 1, 0, 99, ""),
		ev("cpu_op", "c10d::alltoall_base_", 1, 1, 1, `"Input Dims": [[4], [10]], "Concrete Inputs": ["", "", "", "[1, 3]", "[1, 2]"]`),
		ev("user_annotation", "gloo:all_to_all", 2, 3, 5, `"Input type": ["float"], "Input Dims": [[10]]`)))
	f.Add(`{"a\"": ["\\", {"]": -1e3}], "b": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		if trace, err := Read(strings.NewReader(text)); err == nil {
			twin := *trace
			trace.Rank, twin.Rank = 0, 1
			parts := 0
			communicators, _ := Match([]*Trace{trace, &twin}, 2)
			for _, comm := range communicators {
				for _, c := range comm.Collectives {
					parts += len(c)
				}
			}
			if parts != 2*len(trace.Calls) {
				t.Errorf("%d calls on each of two ranks became %d parts", len(trace.Calls), parts)
			}
		}
		var want map[string]json.RawMessage
		if !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &want) != nil || strings.Count(text, "[")+strings.Count(text, "{") > maxDepth {
			return
		}
		got := map[string]json.RawMessage{}
		_, err := scanObject([]byte(text), func(key []byte, v value) {
			var name string
			_ = json.Unmarshal([]byte(`"`+string(key)+`"`), &name)
			got[name] = json.RawMessage(v)
		})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}
