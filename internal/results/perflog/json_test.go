package perflog

import (
	"fmt"
	"strings"
	"testing"
)

const sampleJSON = `{"version":1,"start_time":"2025-11-01 10:00:00","args":["./build/reduce_perf","-g","4"],` +
	`"env":["TOKEN=secret","NCCL_PROTO=LL"],"nccl_version":22807,"config":{"nthreads":1,"ngpus":4,"warmup_iters":1,"iterations":20,` +
	`"aggregated_iterations":1,"validation":1,"graph":0,"blocking_collectives":"false",` +
	`"devices":[{"rank":0,"group":0,"pid":7,"hostname":"h1","device":0,"device_hex":"0000:1b:00","device_info":"Some GPU"}]},"results":[` +
	`{"size":1024,"count":256,"type":"float","redop":"sum","root":"     2","out_of_place":{"time":10.000000,"alg_bw":0.102400,"bus_bw":0.102400,"nwrong":0.000000},` +
	`"in_place":{"time":0.000000,"alg_bw":inf,"bus_bw":"nan","nwrong":null},"actual_iterations":20,"experiment_name":""},` +
	`{"size":2048,"count":512,"type":"float","redop":"sum","root":"     2","out_of_place":null,` +
	`"in_place":{"time":20.000000,"alg_bw":0.102400,"bus_bw":0.102400,"nwrong":5.000000}}],` +
	`"out_of_bounds":{"count":1,"okay":"false"},"average_bus_bandwidith":{"bandwidith":0.102400,"okay":"unchecked"},"errors":[""]}`

func TestJSON(t *testing.T) {
	docs, err := ReadJSON([]byte(sampleJSON + "\n" + sampleJSON))
	if err != nil || len(docs) != 2 || len(docs[0].Results) != 3 {
		t.Fatalf("%v, %+v", err, docs)
	}
	doc, rows := docs[0], docs[0].Results
	got := fmt.Sprintln(doc.Ranks, doc.Nodes, doc.Complete, doc.Error, doc.NCCLSettings, doc.Versions.NCCL, *doc.Source.AvgBusBW,
		rows[0].Call(), rows[0].Time, *rows[0].BusBW, rows[1].AlgBW, rows[1].BusBW, rows[1].Wrong, rows[2].Placement, *rows[2].Wrong)
	if want := "4 1 true wrong data: 1 check failed map[NCCL_PROTO:LL] 2.28.7 0.1024 " +
		"reduce, float32, sum, root 2, out of place, 4 ranks, 1 host, LL 10 0.1024 <nil> <nil> <nil> in 5\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestJSONOfACrashKeepsItsWholeRows(t *testing.T) {
	second, end := strings.Index(sampleJSON, `{"size":2048`), strings.Index(sampleJSON, `],"out_of_bounds"`)
	for cut := second; cut < end; cut++ {
		docs, err := ReadJSON([]byte(sampleJSON[:cut]))
		if err != nil || len(docs[0].Results) != 2 || docs[0].Complete || docs[0].Source.Unread != 1 {
			t.Fatalf("cut at %d: %v, %+v", cut, err, docs)
		}
	}
}

func TestJSONRefusals(t *testing.T) {
	for want, text := range map[string]string{
		`"type" is a JSON number`: strings.Replace(sampleJSON, `"float"`, `7`, 1),
		"stands where [ belongs":  `{"nccl_version":1,"results":7}`,
	} {
		if _, err := ReadJSON([]byte(text)); err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
