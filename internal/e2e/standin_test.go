package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/nccltests"
	"gocomm/internal/results/perflog"
)

type standInHalf struct {
	Time  float64
	BusBW float64 `json:"bus_bw"`
	Wrong *int    `json:"nwrong"`
}

type standInJSON struct {
	Version     int
	Args, Env   []string
	NCCLVersion int `json:"nccl_version"`
	Config      map[string]any
	Results     []struct {
		Size       int
		Type, Root string
		Out        standInHalf `json:"out_of_place"`
		In         standInHalf `json:"in_place"`
		Iters      int         `json:"actual_iterations"`
	}
	OutOfBounds map[string]any `json:"out_of_bounds"`
	Average     map[string]any `json:"average_bus_bandwidth"`
	Errors      []string
}

func readStandInJSON(t *testing.T, path string) (doc standInJSON) {
	t.Helper()
	if err := json.Unmarshal(readFile(t, path), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

// callSequence runs a job, and returns what rank 0 asked of NCCL after its first tiny call.
func callSequence(t *testing.T, l launch) (string, outcome) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	l.env = append(l.env, "SIM_TRACE="+path)
	o := l.run(t).succeeds()
	var events []string
	for _, c := range readTrace(t, path)[1:] {
		event := fmt.Sprint(c.count)
		switch {
		case c.name != "AllReduce":
			event = fmt.Sprintf("%s%d", c.name, c.state)
		case c.send == c.recv:
			event += "i"
		}
		if c.state < 0 {
			event += "g"
		}
		events = append(events, event)
	}
	return strings.Join(events, " "), o
}

// In a sequence, a number is a call's count, with i if it is in place and g if it is captured. Group has the
// number of calls in it, and a registration the ranks of its communicator. On one rank, NCCL drops a call in
// place, so those make no group.
func TestTheStandInMakesNCCLTestsCalls(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"-e64 -f4 -n2 -w2 -c0": "4 4 8 8 16 16 4 4 4 4i 4i 4i 16 16 16 16i 16i 16i",
		"-n1 -c3 -w0":          "4 4 4 4 4 4i 4i 4i 4i 4i",
		"-n1 -N2 -c0":          "4 4 4 4i 4i 4 4 4i 4i",
		"-n2 -m2 -w0 -c0":      "4 4 4 Group2 4 4 Group2 4i 4i 4i 4i 4i",
		"-n1 -m2 -G3 -w0 -R1":  "Register1 Register1 4 4g 4g Group2 4g 4i 4ig 4ig 4ig",
		"-n1 -w0 -c0 -R2":      "Window1 Window1 4 4 4i 4i",
	} {
		if got, o := callSequence(t, allReducePerf(t, 0, "-b16 -e16 "+args)); got != want {
			o.fatalf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
}

func TestTheStandInsTimeIsPerCall(t *testing.T) {
	t.Parallel()
	// The simulation sleeps once for each group, so only a time divided too often can be shorter.
	for args, least := range map[string]float64{"-n 2 -m 2": 1000, "-n 2 -m 2 -z 3": 1000, "-n 2 -G 2": 2000, "-n 2 -z 2": 2000} {
		o := allReducePerf(t, 0, "-b 64 -e 64 "+args, "SIM_CALL_US=2000").run(t).succeeds()
		if o.number(o.rows(1)[0][5]) < least {
			o.fatalf("%s: want at least %v µs", args, least)
		}
	}
}

func TestBlockingModesPassTheirBarriers(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		barriers := func(mode string) int {
			path := filepath.Join(t.TempDir(), "barriers")
			l := on(2, "-b 64 -e 64 -n 3 -m 2 -z "+mode, "SIM_TRACE_BARRIERS="+path).as(t, "all_reduce_perf")
			l.with("export LD_PRELOAD=" + filepath.Join(built, "mpi_faults.so")).run(t).succeeds().shows("^# Blocking Enabled")
			return strings.Count(string(readFile(t, path)), "\n")
		}
		if none, eachCall, eachRound := barriers("2"), barriers("1"), barriers("3"); eachCall-none != 2*6 || eachRound-none != 2*3 {
			t.Errorf("%s: %d, %d and %d barriers with -z 2, 1 and 3", name, none, eachCall, eachRound)
		}
	}
	path := filepath.Join(t.TempDir(), "trace")
	allReducePerf(t, 0, "-b 64 -e 64 -n 4 -z 2 -c 0", "SIM_CALL_US=5000", "SIM_TRACE="+path).run(t).succeeds()
	if slices.ContainsFunc(readTrace(t, path), func(c traced) bool { return c.state > 0 }) {
		t.Error("with -z 2, a call was queued behind another")
	}
}

func TestAverageChoosesWhoseTimeIsReported(t *testing.T) {
	t.Parallel()
	// One rank sleeps 0.3 s after each call.
	for _, c := range []struct {
		average, late string
		least         float64
	}{{"0", "0", 300e3}, {"3", "1", 300e3}} {
		l := withMPIFaults(2, "-b 64 -e 64 -n 1 -w 0 -c 0 -a "+c.average, "SIM_FAULT=late", "SIM_FAULT_RANK="+c.late)
		if o := l.as(t, "all_reduce_perf").run(t).succeeds(); o.number(o.rows(1)[0][5]) < c.least {
			o.fatalf("-a %s: want the late rank's time", c.average)
		}
	}
}

func TestTheStandInTakesEveryTypeOpAndRootInOrder(t *testing.T) {
	t.Parallel()
	o := allReducePerf(t, 0, "-b 8 -e 8 -n 1 -d all").run(t).succeeds()
	if column(o.rows(12), 2) != "int8 uint8 int32 uint32 int64 uint64 half float double bfloat16 f8e4m3 f8e5m2" {
		o.fatalf("wrong types")
	}
	o = onHost(2, "-b 1 -e 1 -n 1 -o all -r all").as(t, "reduce_perf").run(t).succeeds()
	if rows := o.rows(10); column(rows, 3) != "sum sum prod prod max max min min avg avg" || column(rows[:4], 4) != "0 1 0 1" {
		o.fatalf("wrong ops or roots")
	}
}

func TestTheStandInsVariables(t *testing.T) {
	t.Parallel()
	const args = "-b 128 -e 128 -n 1"
	for variable, want := range map[string]string{"NCCL_TESTS_SPLIT=or 0b1": "1 1 3 3", "NCCL_TESTS_SPLIT_MASK=11": "0 1 0 1"} {
		o := onGPU(4, args+" -R 2", variable).as(t, "all_gather_perf").run(t).succeeds()
		if groups := strings.Join(o.shows(`Group +(\d+)`), " "); groups != want || o.rows(1)[0][1] != "16" {
			o.fatalf("%s: want the groups %s, of two ranks", variable, want)
		}
	}
	for want, l := range map[string]launch{
		"5 4": allReducePerf(t, 2, args).with("export NCCL_TESTS_DEVICE=$((5 - RANK))"),
		"3 4": allReducePerf(t, 0, args+" -g 2", "NCCL_TESTS_DEVICE=3"),
	} {
		if o := l.run(t).succeeds(); strings.Join(o.shows(`device +(\d+)`), " ") != want {
			o.fatalf("want the devices %s", want)
		}
	}
	allReducePerf(t, 0, args, "NCCL_TESTS_MIN_BW=0").run(t).succeeds().shows(`^# Avg bus bandwidth    : \S+ OK$`)
	allReducePerf(t, 2, args, "NCCL_TESTS_MIN_BW=1e6").run(t).fails(7, "below 0.9 times NCCL_TESTS_MIN_BW").shows(`bandwidth    : \S+ FAILED$`)
}

func TestTheStandInLowersSizesAsNCCLTestsDoes(t *testing.T) {
	t.Parallel()
	o := allReducePerf(t, 0, "-b 16G -e 16G -n 1", fmt.Sprint("SIM_MEMORY=", 2<<30+3*4096)).run(t).succeeds()
	if o.shows(`^# Reducing maxBytes to 4096 due`); o.rows(1)[0][0] != "4096" {
		o.fatalf("want a third of what is left after 2 GiB")
	}
}

func TestTheStandInsFailuresHaveNCCLTestsCodesAndNoFooter(t *testing.T) {
	t.Parallel()
	const args = "-b 4K -e 4K "
	for _, c := range []struct {
		launch
		code    int
		message string
	}{
		{allReducePerf(t, 0, "-b 4K -e 4M -f 1024", "SIM_ALLOC_LIMIT=1000000"), 1, "4.* MiB or more does not fit"},
		{allReducePerf(t, 0, args, "SIM_GPUS=0"), 2, "GPU.*--backend mpi"},
		{allReducePerf(t, 0, args+"-g 2", "SIM_INIT_ERROR=803"), 2, "driver does not work"},
		{allReducePerf(t, 2, args+"-m 2 -T 2", "SIM_FAULT=refuse"), 3, "simulated refusal"},
		{allReducePerf(t, 0, args+"-T 1", "SIM_FAULT=hang"), 4, "timeout: .*allreduce of 4096 bytes"},
		{allReducePerf(t, 0, "-D 1"), 5, "-D/--device_implementation 1: gocomm does not implement it"},
		{onGPU(0, "").as(t, "barrier_perf"), 5, "barrier_perf"},
		{allReducePerf(t, 0, "--backend auto"), 6, "--backend"},
		{allReducePerf(t, 2, "-t 2 -g 2 --bootstrap mpi"), 6, "the same job is: mpirun -np 8 --map-by ppr:8:node all_reduce_perf -g 1 "},
		{allReducePerf(t, 0, args+"-o mulsum --backend mpi"), 6, "MPI has no mulsum"},
		{onGPU(2, args+"-m 2", simulated(oldestNCCL)).as(t, "sendrecv_perf"), 6, "sendrecv in one group need NCCL 2.8, found 2.7"},
		{allReducePerf(t, 0, args+"-R 1 --backend mpi"), 6, "local_register needs GPUs"},
		{allReducePerf(t, 0, args, "NCCL_TESTS_DEVICE=16"), 6, "NCCL_TESTS_DEVICE .* 16 GPUs"},
		{allReducePerf(t, 3, args, "NCCL_TESTS_SPLIT=%2"), 6, "groups of 2 and of 1"},
	} {
		if o := c.run(t).fails(c.code, c.message); strings.Contains(o.stdout, "Out of bounds") {
			o.fatalf("a footer")
		}
	}
	needsNoRealGPU(t)
	launch{}.as(t, "all_reduce_perf").run(t).fails(2, "no NVIDIA GPU")
}

func TestTheStandInsJSON(t *testing.T) {
	t.Parallel()
	path := writeFile(t, filepath.Join(t.TempDir(), "run.json"), "older")
	o := onGPU(2, "-b 1K -e 2K -f 2 -n 3 -m 2 -J"+path, "TOKEN=hunter2", "NCCL_TESTS_MIN_BW=0").as(t, "alltoall_perf").run(t).succeeds()
	o.shows("^# Writing JSON output to " + path + `\.0$`)
	if string(readFile(t, path)) != "older" || strings.Contains(string(readFile(t, path+".0")), "hunter2") {
		t.Error("the old file was changed, or the environment was copied")
	}
	doc := readStandInJSON(t, path+".0")
	got := fmt.Sprintln(doc.Version, doc.NCCLVersion, doc.Args[1], doc.Env, doc.Config["step_factor"], doc.Config["aggregated_iterations"],
		len(doc.Config["devices"].([]any)), doc.OutOfBounds, doc.Average["okay"] == "true", doc.Errors, len(doc.Results))
	if want := "3 22809 -b [NCCL_SOCKET_IFNAME=lo NCCL_TESTS_MIN_BW=0] 2 2 2 map[count:0 okay:true] true [] 2\n"; got != want {
		t.Fatalf("\n got %swant %s", got, want)
	}
	runs, err := perflog.ReadJSON(readFile(t, path+".0"))
	if err != nil || len(runs) != 1 || runs[0].Results[3].Time != doc.Results[1].In.Time || runs[0].Results[3].Routine != "alltoall" {
		t.Errorf("read back %+v, %v", runs, err)
	}
	for i, row := range o.rows(2) {
		r := doc.Results[i]
		if r.Size != 1024<<i || r.Type != "float" || r.Root != "    -1" || r.Iters != 3 || *r.Out.Wrong != 0 || r.In.Wrong != nil ||
			math.Abs(r.In.Time-o.number(row[9])) > 0.5 || math.Abs(r.Out.BusBW*r.Out.Time*2e3-float64(r.Size)) > 1e-6 {
			o.fatalf("row %d is %+v", i, r)
		}
	}
}

func TestAnySweepPrintsNCCLTestsTable(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "run.json")
	o := onHost(2, "--routine allreduce,sendrecv -b1K -e2K -f2 -n2 --format nccl-tests --output "+path).run(t).succeeds()
	if names := o.shows(`^# Collective test concluded: (.*)`); !slices.Equal(names, []string{"all_reduce_perf", "sendrecv_perf"}) {
		o.fatalf("want a run for each routine")
	}
	saved := decode(t, readFile(t, path)).Results
	runs, err := perflog.ReadText(strings.NewReader(o.stdout))
	if o.rows(4); err != nil || len(runs) != 2 || len(runs[0].Results) != 4 || len(runs[1].Results) != 4 {
		o.fatalf("read back %+v, %v", runs, err)
	}
	for i, row := range append(runs[0].Results, runs[1].Results...) {
		if want := saved[i]; row.Routine != want.Routine || row.Bytes != want.Bytes || row.GroupSize != 2 ||
			math.Abs(row.Time-want.Time) > 0.0051+want.Time*1e-4 || math.Abs(*row.BusBW-*want.BusBW) > 0.0051 {
			o.fatalf("%+v reads back as %+v", want, row)
		}
	}
	o = onGPU(2, oneSmallCall+"--algo ring,tree --format nccl-tests").run(t).succeeds()
	if o.rows(2); !slices.Equal(o.shows(`^# gocomm: with (.*)`), []string{"Ring", "Tree"}) {
		o.fatalf("want each algorithm named")
	}
	if o = onHost(2, oneSmallCall+"--placement in --format nccl-tests").run(t).succeeds(); o.rows(1)[0][5] != "N/A" {
		o.fatalf("want no time for what was not measured")
	}
	onHost(0, "--patternfile x --format nccl-tests").run(t).fails(2, "prints a sweep")
}

func TestLocalRanksAreStartedThroughMpirun(t *testing.T) {
	t.Parallel()
	doc, _ := onGPU(0, oneSmallCall+"-g 3 --routine allreduce").measure(t)
	if verified(t, doc, 1); doc.Ranks != 3 || len(doc.Devices) != 3 {
		t.Errorf("%d ranks on %+v", doc.Ranks, doc.Devices)
	}
	onHost(2, "-g 4").run(t).fails(2, "the same job is: mpirun -np 8 ")
	onHost(0, "-g 2", "PATH="+t.TempDir()).run(t).fails(1, "-g 2 starts 2 ranks: that needs mpirun.*GOCOMM_MPIRUN")
	onHost(0, "-g 2", "GOCOMM_MPIRUN=/absent -x").run(t).fails(1, "GOCOMM_MPIRUN: .*/absent")

	alone := writeFile(t, filepath.Join(t.TempDir(), "alone"), `shift 4; exec "$@"`)
	onHost(0, "-g 2", "GOCOMM_MPIRUN=sh "+alone).run(t).fails(1, "needs 2 ranks on this host, and mpirun started 1")

	script := writeFile(t, filepath.Join(t.TempDir(), "loop"), `echo kept | { "$@"; cat; }`)
	launch{program: "sh", args: script + " " + gocomm + " --backend mpi -g 2 " + oneSmallCall}.run(t).succeeds().shows("^kept$")
}

func TestLocalRanksStartUnderEveryMPI(t *testing.T) {
	t.Parallel()
	for name, find := range map[string]func(*testing.T) string{
		"Debian's MPICH": func(t *testing.T) string { return program(t, "mpirun.mpich") },
		"Open MPI 5":     func(t *testing.T) string { return dependency(t, "openmpi5/bin/mpirun") },
		"Intel MPI":      func(t *testing.T) string { return dependency(t, "intelmpi/bin/mpirun") },
	} {
		t.Run(name, func(t *testing.T) {
			mpirun := find(t)
			l := onHost(0, "-t 2 -b 1 -e 64 -f 64 -n 1", "GOCOMM_MPIRUN="+mpirun, "PATH="+filepath.Dir(mpirun)+":"+os.Getenv("PATH"))
			if o := l.as(t, "all_gather_perf").run(t).succeeds(); o.rows(2)[1][1] != "8" || len(o.shows("^#  Rank")) != 2 {
				o.fatalf("want two ranks")
			}
		})
	}
}

func TestInstallMakesTheLinksOnlyOnRequest(t *testing.T) {
	t.Parallel()
	stage := t.TempDir()
	bin := filepath.Join(stage, "opt/a b/bin")
	// MAKE=true leaves out the build, so the tests' own binary is installed.
	makefile, _ := filepath.Abs(filepath.Join(root, "Makefile"))
	if err := os.Symlink(filepath.Join(filepath.Dir(makefile), "scripts"), filepath.Join(built, "scripts")); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
	install := func(target string) error {
		return exec.Command(program(t, "make"), "-f", makefile, "-C", built, "MAKE=true", "DESTDIR="+stage, "PREFIX=/opt/a b", target).Run()
	}
	if err := install("install"); err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(bin); len(files) != 1 {
		t.Errorf("install made %v", files)
	}
	taken := writeFile(t, filepath.Join(bin, "scatter_perf"), "the real one")
	if install("install-links") == nil || string(readFile(t, taken)) != "the real one" {
		t.Error("a program of that name must be kept, and be an error")
	}
	if err := os.Remove(taken); err != nil || install("install-links") != nil {
		t.Fatal("install-links fails when it is repeated")
	}
	for _, r := range nccltests.Routines() {
		for _, name := range []string{nccltests.Program(r), nccltests.Program(r) + "_mpi"} {
			launch{program: filepath.Join(bin, name), args: "-h"}.run(t).succeeds().shows(name + ": gocomm, standing in")
		}
	}
}
