package flightrecorder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pickle "github.com/kisielk/og-rek"
)

type dict = map[string]any

func entry(name string, seq, transferSeq int, state string, more dict) dict {
	e := dict{
		"pg_id": 3, "process_group": pickle.Tuple{"7", "pp"}, "profiling_name": name, "collective_seq_id": seq, "p2p_seq_id": transferSeq,
		"input_sizes": [][]int{{70000, 2}}, "output_sizes": [][]int{{70000, 2}}, "input_dtypes": []string{"Half"},
		"state": state, "retired": state == "completed", "time_created_ns": int64(1) << 60, "duration_ms": 0.25, "time_discovered_started_ns": nil,
	}
	maps.Copy(e, more)
	return e
}

func dumpOf(version string, lastCompleted int, entries ...dict) dict {
	return dict{
		"version": version, "entries": entries, "pg_status": dict{"3": dict{"last_completed_collective": lastCompleted}},
		"pg_config": dict{"7": dict{"name": "7", "desc": "pp", "ranks": "[4, 12, 20]"}},
	}
}

func pickled(t testing.TB, v any, protocol int) []byte {
	var data bytes.Buffer
	if err := pickle.NewEncoderWithConfig(&data, &pickle.EncoderConfig{Protocol: protocol, StrictUnicode: true}).Encode(v); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func describe(d *Dump) (lines []string) {
	for _, e := range d.Entries {
		line := fmt.Sprintf("%s #%d %s", e.Routine, e.Seq, []string{"enqueued", "started", "finished"}[e.State])
		for _, call := range e.Calls() {
			line += fmt.Sprintf(" (%d B, peer %d)", call.Bytes(), call.Peer)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestEntriesInBothFormats(t *testing.T) {
	send, recv := entry("nccl:send 0->1", 1, 5, "scheduled", nil), entry("nccl:recv 0<-2", 1, 5, "scheduled", nil)
	const batch = " (280000 B, peer 12) (280000 B, peer 20)"
	for name, c := range map[string]struct {
		dump dict
		want []string
	}{
		"states": {dumpOf("2.10", 1,
			entry("nccl:all_reduce_barrier", 1, 0, "completed", nil), entry("nccl:_all_gather_base", 2, 0, "started", dict{"retired": true}),
			entry("gloo:all_to_all", 3, 0, "scheduled", dict{"retired": true}), entry("gloo:reduce", 4, 0, "scheduled", nil),
		), []string{"barrier #1 finished (280000 B, peer -1)", "allgather #2 started (280000 B, peer -1)", "alltoall #3 finished (280000 B, peer -1)", "reduce #4 enqueued (280000 B, peer -1)"}},
		"a finished batch":   {dumpOf("2.10", 5, send, recv, entry("nccl:coalesced", 1, 5, "completed", nil)), []string{"sendrecv #1 finished" + batch}},
		"a running batch":    {dumpOf("2.10", 4, send, recv, entry("nccl:coalesced", 1, 5, "scheduled", nil)), []string{"sendrecv #1 enqueued" + batch}},
		"only active shown":  {dumpOf("2.10", 5, send, recv), []string{"sendrecv #1 finished" + batch}},
		"a send left behind": {dumpOf("2.9", 8, send), []string{"send #1 enqueued (280000 B, peer 12)"}},
		"format 1": {
			dict{"version": "1.4", "entries": []dict{{"pg_id": 0, "seq_id": 9, "profiling_name": "nccl:recv 1<-0", "input_sizes": [][]int{{3}}, "state": "scheduled"}}},
			[]string{"recv #9 enqueued (-1 B, peer 0)"},
		},
	} {
		text, _ := json.Marshal(c.dump)
		fromJSON, err := ReadJSON(bytes.NewReader(text))
		if err != nil {
			t.Fatal(name, err)
		}
		if diff := cmp.Diff(c.want, describe(fromJSON)); diff != "" {
			t.Errorf("%s\n%s", name, diff)
		}
		for _, protocol := range []int{2, 4} {
			fromPickle, err := ReadPickle(bytes.NewReader(pickled(t, c.dump, protocol)))
			if diff := cmp.Diff(fromJSON, fromPickle); err != nil || diff != "" {
				t.Errorf("%s, protocol %d: %v\n%s", name, protocol, err, diff)
			}
		}
	}
}

func TestTheSourceIsTheProgramsOwnLine(t *testing.T) {
	at := func(file string) dict { return dict{"filename": file, "line": 19, "name": "step"} }
	c10d, fsdp := at("/lib/torch/distributed/distributed_c10d.py"), at("/lib/torch/distributed/fsdp/_runtime.py")
	for want, frames := range map[string][]dict{
		"train.py:19 in step":                                {at("ProcessGroupNCCL.cpp"), c10d, fsdp, at("train.py"), at("main.py")},
		"/lib/torch/distributed/fsdp/_runtime.py:19 in step": {c10d, fsdp, at("/lib/torch/autograd.py")},
		"": {},
	} {
		d, err := ReadPickle(bytes.NewReader(pickled(t, dumpOf("2.10", 0, entry("nccl:all_reduce", 1, 0, "scheduled", dict{"frames": frames})), 2)))
		if err != nil || d.Entries[0].Source != want {
			t.Errorf("got %+v, %v; want %s", d, err, want)
		}
	}
}

// This is Python's pickle.dumps of two entries that share one list of shapes.
const sharedList = "\x80\x02}q\x00X\x07\x00\x00\x00entriesq\x01]q\x02(}q\x03(X\x0e\x00\x00\x00profiling_nameq\x04X\x06\x00\x00\x00gatherq\x05" +
	"X\x0b\x00\x00\x00input_sizesq\x06]q\x07]q\x08M\x00\x04aaX\x07\x00\x00\x00retiredq\x09\x88u}q\x0a(h\x04h\x05h\x06h\x07ues."

func TestAListThatIsReferredToAgainKeepsItsItems(t *testing.T) {
	d, err := ReadPickle(strings.NewReader(sharedList))
	if err != nil || len(d.Entries) != 2 || d.Entries[1].In != 1024 {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestADumpThatIsCutShortSaysSo(t *testing.T) {
	text, _ := json.Marshal(dumpOf("2.10", 0, entry("nccl:all_reduce", 1, 0, "scheduled", nil)))
	for end := range len(text) {
		if _, err := ReadJSON(bytes.NewReader(text[:end])); !errors.Is(err, ErrCutShort) {
			t.Fatalf("JSON cut at %d: %v", end, err)
		}
	}
	for end := range len(sharedList) {
		if _, err := ReadPickle(strings.NewReader(sharedList[:end])); !errors.Is(err, ErrCutShort) {
			t.Fatalf("pickle cut at %d: %v", end, err)
		}
	}
}

func TestPicklesThatAreRefused(t *testing.T) {
	const entries = "\x80\x02}X\x07\x00\x00\x00entries]("
	for want, data := range map[string]string{
		"only plain data is read": "\x80\x02ccollections\nOrderedDict\n)R.",
		"is damaged":              "\x80\x02h\x05.",
		"neither":                 "\x80\x02]q\x00h\x00a.",
		`no "profiling_name"`:     entries + "}es.",
		"more than 500000":        entries + strings.Repeat("N", maxEntries+1) + "es.",
		"repeats its own values":  entries + "}q\x00(" + strings.Repeat("NN", 5000) + "u" + strings.Repeat("h\x00", 5000) + "es.",
	} {
		if _, err := ReadPickle(strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzReadPickle(f *testing.F) {
	f.Add([]byte(sharedList))
	f.Add(pickled(f, dumpOf("2.4", 1, entry("nccl:send 0->1", 1, 5, "scheduled", nil), entry("nccl:coalesced", 1, 5, "completed", nil)), 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := ReadPickle(bytes.NewReader(data))
		if (d == nil) == (err == nil) {
			t.Errorf("got %v and %v", d, err)
		}
	})
}
