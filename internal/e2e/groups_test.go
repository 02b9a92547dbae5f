package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/results"
)

func members(row results.Row) string {
	var groups [][]int
	for _, g := range row.Groups {
		groups = append(groups, g.Ranks)
	}
	return fmt.Sprint(groups)
}

func TestEveryRoutineRunsInGroups(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		t.Run(name, func(t *testing.T) {
			doc, _ := on(6, oneSmallCall+"--routine all --group-stride 2 -r 2").measure(t)
			verified(t, doc, 9)
			for _, row := range doc.Results {
				if members(row) != "[[0 2 4] [1 3 5]]" || row.GroupSize != 3 || row.Bytes != 4096 && row.Bytes != 4080 {
					t.Errorf("%+v", row)
				}
			}
		})
	}
	doc, _ := onGPU(4, oneSmallCall+"--routine allreduce,allgather --group-size 2 -G 1").measure(t)
	verified(t, doc, 2)
	doc, _ = onGPU(2, oneSmallCall+"--routine allreduce,allgather --algo ring,nvls -G 1").measure(t)
	verified(t, doc, 4)
	doc, _ = onGPU(4, oneSmallCall+"--group-size 2", simulated(oldestNCCL)).measure(t)
	verified(t, doc, 1)
}

func TestGroupsByNodeAndRail(t *testing.T) {
	t.Parallel()
	for by, want := range map[string]string{"node": "[[0 1] [2 3]] on 1", "rail": "[[0 2] [1 3]] on 2"} {
		doc, _ := onHost(4, oneSmallCall+"--groups "+by).across(2).measure(t)
		if row := doc.Results[0]; fmt.Sprint(members(row), " on ", row.GroupNodes) != want || doc.Nodes != 2 || len(doc.Hosts) != 2 {
			t.Errorf("%s: %+v", by, row)
		}
	}
}

func TestASlowGroupIsPointedOut(t *testing.T) {
	t.Parallel()
	l := withMPIFaults(4, oneSmallCall+"-w 0 --group-size 2").with("export LD_PRELOAD=" + built + "/mpi_faults.so SIM_CALL_US=$((RANK / 2 * 900000))")
	doc, _ := l.measure(t)
	row := doc.Results[0]
	if fast, slow := row.Groups[0], row.Groups[1]; fast.Outlier || !slow.Outlier || slow.Time < 900_000 || !slices.Contains(row.Notes, results.Outlier) {
		t.Errorf("%+v", row)
	}
	if o := l.run(t); !strings.Contains(o.stdout, "outlier: ranks 2-3 on ") {
		o.fatalf("want the group named")
	}
}

func TestFaultsInOneGroupEndTheJob(t *testing.T) {
	t.Parallel()
	onGPU(4, oneSmallCall+"--group-size 2", "SIM_FAULT=wrong", "SIM_FAULT_RANK=1").run(t).fails(8, "ranks 1, 3 on")
	withMPIFaults(4, oneSmallCall+"--group-size 2 -T 1", "SIM_FAULT=hang", "SIM_FAULT_RANK=3").run(t).fails(4, "allreduce of 4096 bytes")
}

func TestGroupsThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--group-size 3": "does not divide the job's 4 ranks", "--group-size 2 -r 2": "last rank of a group is 1",
		"--groups node --group-stride 2": "exclude each other",
	} {
		onHost(4, args).run(t).fails(2, want)
	}
}

func TestEachAlgorithmIsMeasuredAndTheFastestMarked(t *testing.T) {
	t.Parallel()
	doc, o := onGPU(2, oneSmallCall+"-w 0 --routine allreduce,allgather,sendrecv --algo tree,NVLS,pat --proto LL,simple",
		"SIM_SLOW_ALGO=Tree", "SIM_UNKNOWN_ALGO=PAT", "NCCL_ALGO=Ring").measure(t)
	verified(t, doc, 5)
	var ran []string
	for _, row := range doc.Results[:4] {
		ran = append(ran, fmt.Sprintf("%s %s/%s %v", row.Routine, *row.Algo, *row.Proto, row.Notes))
		if *row.Algo == "Tree" && row.Time < 200_000 {
			t.Errorf("the slow algorithm did not run: %+v", row)
		}
	}
	want := []string{"allreduce Tree/LL []", "allreduce Tree/Simple []", "allreduce NVLS/Simple [fastest]", "allgather NVLS/Simple [fastest]"}
	if !slices.Equal(ran, want) || doc.Results[4].Algo != nil || len(doc.Skipped) != 3+5 || doc.NCCLSettings["NCCL_ALGO"] != "Ring" {
		o.fatalf("ran %q", ran)
	}
	o.saysOnce("skipped: NCCL rejects NVLS/LL: the first allreduce: .*no algorithm")
}

func TestWrongDataIsNeverTheFastest(t *testing.T) {
	t.Parallel()
	o := onGPU(2, oneSmallCall+"--proto ll128,simple", "SIM_FAULT=wrong").run(t).fails(8, "wrong data in .*LL128")
	if strings.Contains(o.stdout, "fastest") {
		o.fatalf("want no row marked")
	}
}

func TestAlgorithmsCannotBeChosenWhereRowsWouldBeMislabelled(t *testing.T) {
	t.Parallel()
	onGPU(2, "--algo ring", simulated(nccl218)).run(t).fails(2, "need NCCL 2.24, found 2.18")
	onHost(2, "--proto LL").run(t).fails(2, "host memory")
	onGPU(2, "--algo bruck").run(t).fails(2, `--algo: "bruck" is not one of Tree, Ring`)
	onGPU(2, "--routine broadcast --algo tree").run(t).fails(2, "nothing to measure: NCCL rejects Tree")
}
