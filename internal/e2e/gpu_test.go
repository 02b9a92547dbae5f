package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gocomm/internal/backend/gpu"
)

const oneSmallCall = "-b 4K -e 4K -n 1 "

func needsNoRealGPU(t *testing.T) {
	t.Helper()
	if !errors.Is(gpu.Probe(), gpu.ErrAbsent) {
		t.Skip("needs a machine without an NVIDIA GPU")
	}
}

func TestAutoTakesHostMemoryOnlyWhereThereIsNoGPU(t *testing.T) {
	t.Parallel()
	needsNoRealGPU(t)
	for name, l := range map[string]launch{
		"no driver":            {ranks: 2, args: oneSmallCall},
		"a driver with no GPU": onGPU(2, oneSmallCall, "SIM_GPUS=0"),
	} {
		if o := l.run(t).succeeds(); !strings.HasPrefix(o.stdout, "# backend mpi ") {
			o.fatalf("%s: want the first line to name the backend", name)
		}
	}
	launch{ranks: 2, args: "--backend nccl"}.run(t).fails(1, "no NVIDIA GPU")
	onGPU(3, "").with(`[ $RANK != 1 ] || export SIM_GPUS=0`).run(t).fails(1, "ranks disagree: there is no GPU for rank 1 on .* ranks 0, 2 on")
	launch{ranks: 2, env: []string{simulated("none")}}.run(t).fails(1, "NCCL .*was not found")
}

func TestAGPUThatCannotBeUsedIsNeverAFallback(t *testing.T) {
	t.Parallel()
	onGPU(2, "", "SIM_INIT_ERROR=803").run(t).fails(1, "driver does not work: cuInit: .*CUDA_ERROR_SYSTEM_DRIVER_MISMATCH.*--backend mpi")
	onGPU(2, "", "GOCOMM_NCCL_LIB=libm.so.6").run(t).fails(1, "not NCCL 2.7 or later")
	onGPU(2, "", "NCCL_COMM_BLOCKING=0").run(t).fails(2, "NCCL_COMM_BLOCKING=0")
	onGPU(2, "", "SIM_FAULT=init").run(t).fails(1, "rank 0 on .*ncclCommInitRank: .*simulated failure to initialise")
	onGPU(2, "").with(`[ $RANK = 0 ] || export `+simulated(nccl218)).run(t).fails(1, "has NCCL 2.28.9, but rank 1 on .* has 2.18.5")
	if doc, _ := onGPU(2, oneSmallCall+"--backend mpi", "SIM_INIT_ERROR=803").measure(t); doc.Backend != "mpi" {
		t.Errorf("--backend mpi ran on %s", doc.Backend)
	}
}

func TestEachRankGetsItsOwnGPU(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		launch
		buses string
	}{
		"all visible":   {onGPU(3, oneSmallCall, "SIM_GPUS=6"), "10 11 12"},
		"a list":        {onGPU(3, oneSmallCall, "CUDA_VISIBLE_DEVICES=5,3,4"), "15 13 14"},
		"one each":      {onGPU(3, oneSmallCall).with(`export CUDA_VISIBLE_DEVICES=$((2 - RANK))`), "12 11 10"},
		"meant sharing": {onGPU(3, oneSmallCall, "SIM_GPUS=1").with(`export NCCL_HOSTID=host$RANK`), "10 10 10"},
	} {
		t.Run(name, func(t *testing.T) {
			doc, _ := c.measure(t)
			verified(t, doc, 1)
			var buses []string
			for _, d := range doc.Devices {
				buses = append(buses, strings.Split(d.PCIBusID, ":")[1])
			}
			if got := strings.Join(buses, " "); got != c.buses || doc.Devices[0].Name != "simulated" {
				t.Errorf("devices %+v, want buses %s", doc.Devices, c.buses)
			}
		})
	}
	onGPU(3, "", "SIM_GPUS=2").run(t).fails(1, `ranks 0, 2 on .* would share one GPU.*mpirun -np 2 --map-by ppr:2:node gocomm`)
}

func TestWhatAnOldNCCLOrGPULacksIsNamed(t *testing.T) {
	t.Parallel()
	onGPU(2, "-d f8e4m3", simulated(nccl218)).run(t).fails(2, "fp8 needs NCCL 2.24, found 2.18")
	onGPU(2, oneSmallCall+"-G 1", simulated(oldestNCCL)).run(t).fails(1, "graph capture needs NCCL 2.9, found 2.7")

	doc, o := onGPU(2, oneSmallCall+"--routine all -d all", simulated(nccl218)).measure(t)
	verified(t, doc, 9*10)
	o.saysOnce("skipped: fp8 needs NCCL 2.24")

	doc, o = onGPU(2, oneSmallCall+"--routine allreduce,allgather -d float8_e5m2").with(`export SIM_CAPABILITY=$((90 - 10 * RANK))`).measure(t)
	verified(t, doc, 1)
	o.saysOnce("fp8 reductions need a GPU of sm90 or later, found sm80")
}

func TestNCCLIsFoundWherePyTorchHasIt(t *testing.T) {
	t.Parallel()
	const wheel = "lib/python3.12/site-packages/nvidia/nccl/lib"
	for variable, dir := range map[string]string{"VIRTUAL_ENV": wheel, "CONDA_PREFIX": "lib", "PYTHONPATH": "nvidia/nccl/lib"} {
		prefix := t.TempDir()
		library := filepath.Join(prefix, dir, "libnccl.so.2")
		writeFile(t, library, string(readFile(t, filepath.Join(built, nccl218, "libnccl.so.2"))))
		doc, _ := launch{ranks: 2, args: oneSmallCall, env: []string{simulated("none"), variable + "=" + prefix}}.measure(t)
		if v := doc.Versions; v.NCCLPath != library || v.NCCL != "2.18.5" || v.CUDA != "12.4" {
			t.Errorf("%s: %+v", variable, v)
		}
	}
}

func TestNCCLSettingsAreRecordedAndNothingElse(t *testing.T) {
	t.Parallel()
	conf := writeFile(t, filepath.Join(t.TempDir(), "nccl.conf"), "NCCL_PROTO=LL\nNCCL_DEBUG=WARN\n")
	doc, o := onGPU(2, oneSmallCall, "NCCL_CONF_FILE="+conf, "NCCL_DEBUG=INFO", "TOKEN=hunter2").measure(t)
	if s := doc.NCCLSettings; s["NCCL_PROTO"] != "LL" || s["NCCL_DEBUG"] != "INFO" || *doc.Results[0].Proto != "LL" || doc.Results[0].Algo != nil {
		t.Errorf("settings %v, row %+v", s, doc.Results[0])
	}
	o.saysOnce("note: NCCL_ALGO unset")
	if strings.Contains(o.stdout, "hunter2") || strings.Count(o.stderr, "NCCL INFO") != 2 {
		o.fatalf("want no other variable, and NCCL's log on stderr")
	}
}

func TestTheGPUCheckBundleRunsByItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	launch{program: filepath.Join(root, "scripts/gpu-check"), args: dir, env: []string{"HOME=" + os.Getenv("HOME")}}.run(t).succeeds()
	archive := filepath.Join(dir, "gpu-check.tar.gz")
	if size := len(readFile(t, archive)); size >= 60e6 {
		t.Errorf("the bundle has %d bytes", size)
	}
	launch{program: "tar", args: "-C " + dir + " -xzf " + archive}.run(t).succeeds()
	runBundle := func(t *testing.T, out string, env ...string) outcome {
		_, port := master(t)
		env = append(env, port, simulated(currentNCCL), "SIM_GPUS=1", "GPUS=1", "MAX_BYTES=1M", fmt.Sprint("STEP_SECONDS=", int(hangLimit.Seconds())))
		return launch{program: dir + "/gpu-check/run", args: out, env: env}.run(t)
	}
	t.Run("healthy", func(t *testing.T) {
		t.Parallel()
		out := t.TempDir()
		o := runBundle(t, out, "STEPS=^[^h]|^host-").succeeds()
		if !regexp.MustCompile(`: 2[34] passed, 0 failed`).MatchString(o.stdout) { // one step needs torchrun
			o.fatalf("want every step to pass")
		}
		if doc := decode(t, readFile(t, out+"/allreduce.json")); doc.Ranks != 2 || doc.Versions.MPIPath != "" {
			t.Errorf("ran %d ranks with the MPI library %q, want 2 and none", doc.Ranks, doc.Versions.MPIPath)
		}
	})
	t.Run("faults", func(t *testing.T) {
		t.Parallel()
		o := runBundle(t, t.TempDir(), "STEPS=^hosts", "SIM_MBPS=20") // slow links keep the checks' sizes small
		if strings.Contains(o.stdout, "skip  hosts") {
			t.Skip("needs user namespaces")
		}
		o.succeeds().prints("5 passed, 0 failed")
	})
	t.Run("wrong data", func(t *testing.T) {
		t.Parallel()
		if o := runBundle(t, t.TempDir(), "SIM_FAULT=wrong", "STEPS=^conformance$"); o.code != 1 || !strings.Contains(o.stdout, "FAIL  conformance ") {
			o.fatalf("want wrong data to fail it")
		}
	})
}
