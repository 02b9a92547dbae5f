package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// Rank 2 is the busiest, with the 12,288 bytes that it receives. Rank 1 receives nothing.
const threeRankMatrix = "0,0,8192\n1024,0,4096\n64,0,0\n"

func TestAnUnevenAllToAllIsVerified(t *testing.T) {
	t.Parallel()
	file := writeFile(t, filepath.Join(t.TempDir(), "matrix.csv"), threeRankMatrix)
	for name, on := range backends {
		doc, _ := on(3, "-n 2 -d int8,float64 --matrix "+file).measure(t)
		if verified(t, doc, 2); doc.Results[1].Routine != "alltoallv" || doc.Results[1].Bytes != 12288 || doc.Method.Matrix != file {
			t.Errorf("%s: %+v", name, doc)
		}
		if why := doc.Results[0].IdealUnknown; strings.Contains(why, "unknown routine") {
			t.Errorf("%s: %s", name, why)
		}
		doc, _ = on(3, "-n 2 --routine alltoallv --skew 0.5 -b 16 -e 16K -f 32").measure(t)
		if verified(t, doc, 2); doc.Results[1].Bytes != 2720+5456+8176 || *doc.Method.Skew != 0.5 {
			t.Errorf("%s: %+v", name, doc)
		}
	}
	onGPU(3, "-n 1 -G 1 --matrix "+file, "SIM_FAULT=wrong", "SIM_FAULT_RANK=2").run(t).fails(8, "alltoallv of 12288 bytes")
	onHost(2, "--matrix "+file).run(t).fails(2, "is for 3 ranks, and the call would run on 2")
}

func TestAReplayRunsARowsOwnSplits(t *testing.T) {
	t.Parallel()
	file := patternFile(t, "routine,TOTALBYTES,splits\nalltoallv,,0 400|40 0\nalltoallv,,0 96 96|0 0 0|0 0 0\n")
	path := filepath.Join(t.TempDir(), "trace")
	doc, _ := onGPU(2, "-n 1 -w 0 --patternfile "+file, "SIM_TRACE="+path).measure(t)
	verified(t, doc, 2)
	if a, b := doc.Results[0], doc.Results[1]; fmt.Sprintln(a.Routine, a.Bytes, b.Routine, b.Bytes, b.Notes) != "alltoallv 400 alltoall 192 [whole-job]\n" {
		t.Errorf("%+v", doc.Results)
	}
	var calls string
	for _, c := range readTrace(t, path) {
		calls += fmt.Sprint(c.name, c.count, " ")
	}
	if !strings.Contains(calls, "Send100 Recv10 Send100 Recv10 ") {
		t.Errorf("rank 0 made %s", calls)
	}
}

func TestAllToAllVPerfHasNCCLTestsVariables(t *testing.T) {
	t.Parallel()
	const prefix = "NCCL_TESTS_ALLTOALLV_"
	o := onGPU(3, "-b 1K -e 2K -f 2 -n 1", prefix+"PRINT_SUMMARY=1").as(t, "alltoallv_perf").run(t).succeeds()
	o.shows(`^# ` + prefix + `PRINT_SUMMARY: mode=generated nranks=3 total_bytes=1008 spread=1.000 time_usec=`)
	if row := o.rows(2)[0]; strings.Join(row[:5], " ") != "1008 84 float none -1" || row[8] != "0" || row[12] != "N/A" {
		o.fatalf("wrong row")
	}

	file := prefix + "MATRIX_FILE=" + writeFile(t, filepath.Join(t.TempDir(), "matrix.txt"), "0 100.5 7\n40 8 7\n7 7 7\n")
	o = onHost(2, "-n 1", file, prefix+"MATRIX_SCALE=2", prefix+"PRINT_SUMMARY=1").as(t, "alltoallv_perf").run(t).succeeds()
	o.shows(`mode=matrix nranks=2 matrix_dim=3 scale=2.000`)
	o.shows(`^#   rank=1 send_bytes=96 recv_bytes=208 alg_bw=`)
	if row := o.rows(1)[0]; row[0] != "208" || row[1] != "0" || row[8] != "0" {
		o.fatalf("wrong row")
	}
	onHost(2, "-b 64 -e 64", file).as(t, "alltoallv_perf").run(t).fails(1, "moves 96 bytes")
}

func TestAReplayOfSplitsIsAModelForThem(t *testing.T) {
	t.Parallel()
	file := patternFile(t, "routine,TOTALBYTES,splits\nalltoallv,,0 400|40 0\nalltoallv,,0 40|40000 0\n")
	model := filepath.Join(t.TempDir(), "idle.json")
	onHost(2, "-n 2 --patternfile "+file+" --output "+model).run(t).succeeds()
	launch{args: "predict --patternfile " + file + " --model " + model}.run(t).succeeds().shows("alltoallv")
}
