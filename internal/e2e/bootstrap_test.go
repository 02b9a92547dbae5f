package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"gocomm/internal/results"
)

const noMPI = "GOCOMM_MPI_LIB=/nonexistent"

// everyCommand is a script that each of a launcher's processes runs. It saves its results beside itself.
// Run one after another, the jobs also meet what the last one has left at the rendezvous.
func everyCommand(t *testing.T, flags string) (script, dir string) {
	dir = t.TempDir()
	writeFile(t, dir+"/graph.json", `{"nodes": [{"name": "op", "kind": "compute", "time_us": 900}, {"name": "w", "kind": "allgather", "bytes": 1000}]}`)
	if err := os.Symlink(gocomm, dir+"/all_reduce_perf"); err != nil {
		t.Fatal(err)
	}
	return writeFile(t, dir+"/commands", fmt.Sprintf(`set -e; cd %s; export %s %s SIM_MBPS=20 SIM_SOCKET_DIR=%[7]s
		%[4]s %[5]s -b 1K -e 4K -f 2 -n 2 --output sweep.json
		%[4]s check %[5]s %[6]s --output check.json
		%[4]s topo %[5]s --output topo.json
		%[4]s profile %[5]s --routine allgather -e 1K --budget 0.1 --output profile.json
		%[4]s plan %[5]s --run --steps 1 --graph graph.json --model profile.json --output plan.json
		./all_reduce_perf %[5]s -b 1K -e 1K -n 2`, dir, noMPI, simulated(currentNCCL), gocomm, flags, lenientThresholds, built)), dir
}

// ranEveryCommand requires everyCommand's results, from one job of so many ranks.
func ranEveryCommand(o outcome, dir string, ranks, hosts int) {
	o.t.Helper()
	o.succeeds()
	verified(o.t, decode(o.t, readFile(o.t, dir+"/sweep.json")), 3)
	type job struct {
		Bootstrap    string
		Ranks, Nodes int
	}
	for _, name := range []string{"sweep", "check", "topo", "profile", "plan"} {
		var doc struct {
			job
			Verdict string
			Run     *job
		}
		if err := json.Unmarshal(readFile(o.t, filepath.Join(dir, name+".json")), &doc); doc.Run != nil {
			doc.job = *doc.Run
		} else if err != nil {
			o.t.Fatal(err)
		}
		if doc.job != (job{"tcp", ranks, hosts}) || name == "check" && doc.Verdict != "healthy" {
			o.fatalf("%s has %+v, want %d ranks on %d hosts over tcp", name, doc, ranks, hosts)
		}
	}
	if strings.Count(o.stdout, "bootstrap tcp") != 6 || len(o.shows(`^#  Rank`)) != ranks {
		o.fatalf("want the bootstrap in each header, and a line for each rank")
	}
}

var addressesTaken atomic.Int32

// master returns the variables of a free port, on a loopback address that no other test has.
func master(t *testing.T) (addr, port string) {
	addr = fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()>>8%254, os.Getpid()%256, addressesTaken.Add(1))
	listener, err := net.Listen("tcp", addr+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return "MASTER_ADDR=" + addr, "MASTER_PORT=" + port
}

// together runs processes at once. It returns all their output, and the first exit code that is not 0.
func together(t *testing.T, launches ...launch) outcome {
	var started []*process
	for _, l := range launches {
		started = append(started, l.start(t))
	}
	all := outcome{t: t}
	for _, p := range started {
		o := p.wait()
		all.stdout += o.stdout
		all.stderr += o.stderr
		if all.code == 0 {
			all.code = o.code
		}
	}
	return all
}

// withVariables returns l once for each of some ranks of a job.
func withVariables(t *testing.T, l launch, size int, ranks ...int) (all []launch) {
	addr, port := master(t)
	for _, rank := range ranks {
		own := l
		own.env = slices.Concat(l.env, []string{noMPI, addr, port, fmt.Sprint("WORLD_SIZE=", size), fmt.Sprint("RANK=", rank)})
		all = append(all, own)
	}
	return all
}

// inPods returns l once for each of two pods, as Kubeflow Trainer starts them.
func inPods(t *testing.T, l launch, perPod string) (all []launch) {
	addr, port := master(t)
	for pod := range 2 {
		own := l
		own.env = slices.Concat(l.env, []string{noMPI, "PET_" + addr, "PET_" + port, "PET_NNODES=2",
			fmt.Sprint("PET_NODE_RANK=", pod), "PET_NPROC_PER_NODE=" + perPod, "CUDA_VISIBLE_DEVICES=" + []string{"0,1", "2,3"}[pod]})
		all = append(all, own)
	}
	return all
}

// on runs shell code on a host of the lab.
func (l lab) on(host int, code string) launch {
	file := writeFile(l.t, l.t.TempDir()+"/code", fmt.Sprintf("export NCCL_HOSTID=h%d; %s", host, code))
	return launch{program: script(l.t, "netlab"), args: fmt.Sprintf("agent h%d sh %s", host, file), env: []string{"NETLAB=" + l.name}}
}

func TestEveryCommandRunsWithoutMPI(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags        string
		ranks, hosts int
		run          func(t *testing.T, script string) outcome
	}{
		"-g all": {"-g all", 3, 1, func(t *testing.T, script string) outcome {
			return launch{program: "sh", args: script, env: []string{"SIM_GPUS=3"}}.run(t)
		}},
		"-g under mpirun": {"-g 2", 4, 1, func(t *testing.T, script string) outcome {
			return launch{ranks: 2, program: "sh", args: script}.run(t)
		}},
		"variables": {"", 2, 1, func(t *testing.T, script string) outcome {
			return together(t, withVariables(t, launch{program: "sh", args: script}, 2, 0, 1)...)
		}},
		"Kubeflow": {"", 4, 1, func(t *testing.T, script string) outcome {
			return together(t, inPods(t, launch{program: "sh", args: script}, "auto")...)
		}},
		"srun --mpi=none": {"", 2, 1, func(t *testing.T, script string) outcome {
			return inSLURM(t, t.TempDir(), "srun --mpi=none -n 2 sh "+script)
		}},
		// The real SLURM has one node.
		"srun's variables on two hosts": {"-g 2", 4, 2, func(t *testing.T, script string) outcome {
			l := newLab(t, 2)
			const code = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=h[1-2] SLURM_STEP_NUM_NODES=2 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=%d sh %s"
			return together(t, l.on(1, fmt.Sprintf(code, 0, script)), l.on(2, fmt.Sprintf(code, 1, script)))
		}},
		"torchrun, static": {"", 4, 2, func(t *testing.T, script string) outcome {
			torchrun, l := dependency(t, "torch/bin/torchrun"), newLab(t, 2)
			const code = "%s --nnodes 2 --node-rank %d --master-addr h1 --nproc-per-node 2 --no-python sh %s"
			return together(t, l.on(1, fmt.Sprintf(code, torchrun, 0, script)), l.on(2, fmt.Sprintf(code, torchrun, 1, script)))
		}},
		"torchrun, c10d": {"", 2, 1, func(t *testing.T, script string) outcome {
			torchrun := dependency(t, "torch/bin/torchrun")
			return newLab(t, 1).on(1, torchrun+" --rdzv-backend c10d --rdzv-endpoint h1:29400 --nproc-per-node 2 --no-python sh "+script).run(t)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script, dir := everyCommand(t, c.flags)
			ranEveryCommand(c.run(t, script), dir, c.ranks, c.hosts)
		})
	}
}

func TestConformanceOverTCP(t *testing.T) {
	t.Parallel()
	l := onGPU(0, "nccl")
	l.program = conformance
	together(t, inPods(t, l, "2")...).succeeds().prints(fmt.Sprintf("%d cases pass on backend nccl with 4 ranks", conformanceCases))
}

func TestLocalRanksMultiplyAsNCCLTestsGPUsDo(t *testing.T) {
	t.Parallel()
	l := allReducePerf(t, 4, "-b 1K -e 1K -n 1 -g 2", "NCCL_TESTS_SPLIT=MOD 2").across(2).with("export NCCL_TESTS_SPLIT='MOD 2'")
	o := l.run(t).succeeds()
	o.shows("nThread 1 nGpus 2 ")
	var got []string
	for _, m := range regexp.MustCompile(`Rank +(\d+) Group +(\d+) .* device +(\d+)`).FindAllStringSubmatch(o.stdout, -1) {
		got = append(got, strings.Join(m[1:], ""))
	}
	if want := "000 101 212 313 400 501 612 713"; strings.Join(got, " ") != want {
		o.fatalf("ranks, groups and devices are %s, want %s", got, want)
	}
}

func TestTheBootstrapCanBeChosen(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		launch launch
		want   string
	}{
		{onGPU(2, ""), "mpi"},
		{onGPU(2, "--bootstrap tcp").under(program(t, "mpirun.mpich")), "tcp"},
		{onGPU(0, "-g 2 --bootstrap mpi"), "mpi"},
		{onGPU(0, "", noMPI), "tcp"},
		{launch{args: "-g 2"}, "mpi"}, // with no GPU
	} {
		c.launch.args += " " + oneSmallCall
		if doc, o := c.launch.measure(t); doc.Bootstrap != c.want {
			o.fatalf("%s: want %s", c.launch.args, c.want)
		}
	}
	onHost(0, "--bootstrap tcp").run(t).fails(2, "cannot use --bootstrap tcp")
	launch{env: []string{noMPI}}.run(t).fails(1, "no GPU, and host memory needs MPI: GOCOMM_MPI_LIB")
	launch{ranks: 2, args: "-g 2"}.run(t).fails(1, "no GPU, and host memory needs MPI")
	launch{args: "-g all"}.run(t).fails(2, "-g all starts a rank for each GPU, but this machine has no")
	onGPU(0, "-g 3", "SIM_GPUS=2").run(t).fails(1, "would share one GPU.*launch with: gocomm -g 2 ")
}

func TestRanksLineUpThroughNCCLOnlyOverTCP(t *testing.T) {
	t.Parallel()
	for bootstrap, want := range map[string]int{"mpi": 0, "tcp": 1} {
		path := t.TempDir() + "/trace"
		onGPU(2, "--routine allgather -b 4K -e 4K -n 1 -w 0 -c 0 --bootstrap "+bootstrap, "SIM_TRACE="+path).run(t).succeeds()
		calls := readTrace(t, path)
		if before := calls[len(calls)-2]; (before.name == "AllReduce" && before.count == 1) != (want == 1) {
			t.Errorf("%s: the timed call follows %+v", bootstrap, before)
		}
	}
	o := onGPU(0, "-g 2 -b 1K -e 1K -n 2 -z 1").as(t, "all_reduce_perf").run(t).succeeds()
	o.rows(1)
}

// stuckLocally is stuck for the ranks of -g, whose process IDs it finds among the parent's children.
func stuckLocally(t *testing.T, args string) running {
	r := stuck(t, onGPU(0, "-g 3 "+args, noMPI))
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", r.Process.Pid))
	var pids []string
	for _, list := range lists {
		pids = append(pids, strings.Fields(string(readFile(t, list)))...)
	}
	if err := os.Remove(r.dir + "/pid"); err != nil || len(pids) != 3 {
		t.Fatalf("children %v: %v", pids, err)
	}
	for rank, pid := range pids { // they are in the order of their starts
		writeFile(t, fmt.Sprint(r.dir, "/pid", rank), pid)
	}
	return r
}

func TestLocalRanksEndTogetherAndKeepTheResults(t *testing.T) {
	t.Parallel()
	const parent = -1
	for _, c := range []struct {
		args           string
		target         int
		signal         syscall.Signal
		code           int
		message, saved string
	}{
		{"-T 0", parent, syscall.SIGINT, 130, `stopped by a signal \(interrupt\)`, "stopped by a signal (interrupt)"},
		{"-T 0", parent, syscall.SIGUSR1, 138, "stopped by a signal", "stopped by a signal"},
		{"-T 0", parent, syscall.SIGKILL, -1, "", "stopped by a signal"},
		{"-T 0", 0, syscall.SIGTERM, 143, `rank 0 on \S+ was stopped by a signal \(terminated\)`, "stopped by a signal"},
		{"-T 0", 0, syscall.SIGKILL, 137, `rank 0 on \S+ was stopped by a signal \(killed\)`, ""},
		{"-T 0", 2, syscall.SIGKILL, 137, `rank 2 on \S+ was stopped by a signal \(killed\)`, "stopped by a signal"},
		{"-T 5", 0, syscall.SIGSTOP, 4, `timeout: .*16384 bytes.*: rank 0 on \S+ stopped answering`, ""},
		{"-T 5", 2, syscall.SIGSTOP, 4, `timeout: .*16384 bytes.*: rank 2 on \S+ stopped answering`, "timeout"},
	} {
		t.Run(fmt.Sprintf("signal %d to %d", c.signal, c.target), func(t *testing.T) {
			t.Parallel()
			r := stuckLocally(t, c.args)
			if c.target != parent {
				r.signal(c.target, c.signal)
			} else if err := r.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			o := r.end()
			if c.message != "" {
				o.fails(c.code, c.message)
			}
			keptTwoRows(o, r.results(), c.saved)
		})
	}
}

func TestLocalRanksPassOnTheExitCode(t *testing.T) {
	t.Parallel()
	path := writeFile(t, t.TempDir()+"/run.json", "precious")
	onGPU(0, "-g 2 --routine broadcast --root 3 --output "+path).run(t).fails(2, "--root 3")
	onGPU(2, "-g all --output "+path, "SIM_GPUS=1").run(t).fails(2, "2 processes share 1 GPU")
	stillHold(t, []string{path}, "", [][]byte{[]byte("precious")})
	onGPU(0, "-g 2 "+oneSmallCall, "SIM_FAULT=wrong").run(t).fails(8, "wrong")
	onGPU(2, "-g 2 --min-busbw 100000 "+oneSmallCall).run(t).fails(7, "below --min-busbw")
	onGPU(0, "-g all --startup-timeout 1 --output "+path, "SIM_FAULT=setup-hang").run(t).fails(4, "did not count its GPUs")
	if doc := decode(t, readFile(t, path)); doc.Complete || !strings.Contains(doc.Error, "did not count") {
		t.Errorf("saved %+v", doc)
	}
}

func TestARankThatNeverJoinsIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args    string
		present []int
		want    string
	}{
		"a rank":   {"check", []int{0, 1}, "rank 2 never joined"},
		"a parent": {"check -g 2", []int{0, 2}, "rank 1 never joined"},
		"rank 0":   {"check", []int{1}, "rank 0 never joined.*connection refused"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := writeFile(t, t.TempDir()+"/check.json", `{"verdict": "healthy"}`)
			together(t, withVariables(t, onGPU(0, c.args+" --startup-timeout 5 --output "+path), 3, c.present...)...).fails(4, c.want)
			var doc results.Check
			if err := json.Unmarshal(readFile(t, path), &doc); c.present[0] == 0 && (err != nil || doc.Verdict == "healthy" || !strings.Contains(doc.Error, c.want)) {
				t.Errorf("saved %+v: %v", doc, err)
			}
		})
	}
}

// Without --kill-on-bad-exit, srun ends no rank by itself.
func TestSrunWithoutPMIEndsWhenARankDiesOrStops(t *testing.T) {
	t.Parallel()
	for signal, c := range map[string]struct{ args, want string }{
		"KILL": {"-T 0", "lost the connection to rank 1 on n1 in allreduce of 16384 bytes.*: rank 1 on n1 exited"},
		"STOP": {"-T 3", "timeout: .*rank 1 on n1 stopped answering"},
	} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			srunAndSignal(t, "none", c.args, signal).fails(137, c.want)
		})
	}
}
