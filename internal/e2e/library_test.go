package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tensors returns a launch of testdata/tensors.
func tensors(l launch, args string) launch {
	l.program, l.args = filepath.Join(built, "tensors"), args
	return l
}

func (o outcome) prints(lines ...string) {
	o.t.Helper()
	for _, line := range lines {
		if !strings.Contains(o.stdout, line) {
			o.fatalf("want %q", line)
		}
	}
}

func matchesTheOriginal(t *testing.T, path string) {
	var rows []any
	if err := json.Unmarshal(readFile(t, path), &rows); err != nil || len(rows) == 0 {
		t.Fatalf("%d rows: %v", len(rows), err)
	}
	for name, on := range backends {
		tensors(on(4, ""), "reference "+path).run(t).succeeds().prints(fmt.Sprintf("%d rows match on %s", len(rows), name))
	}
}

// The values are those of MindSpeed's tensor-parallel helpers.
func TestTensorsMatchTheOriginal(t *testing.T) {
	t.Parallel()
	matchesTheOriginal(t, "testdata/tensor.json")
}

func TestTensorsMatchTheOriginalOnSharedData(t *testing.T) {
	t.Parallel()
	path := root + "/../shared/data/reference/tensor.json"
	if _, err := os.Stat(path); err != nil {
		t.Skip("needs ../shared")
	}
	matchesTheOriginal(t, path)
}

func TestAGPUThatRefusesAPitchCopiesRowByRow(t *testing.T) {
	t.Parallel()
	tensors(onGPU(2, "", "SIM_MAX_PITCH=0"), "reference testdata/tensor.json").run(t).succeeds().prints("rows match on nccl")
}

func TestTheKernelPacksTensorsOnlyIfAskedTo(t *testing.T) {
	t.Parallel()
	const asked, noCompiler, job = "GOCOMM_COPY_KERNEL=on", "CUDA_DISABLE_PTX_JIT=1", "reference testdata/tensor.json"
	tensors(onGPU(2, "", asked), job).run(t).succeeds().prints("rows match on nccl")
	tensors(onGPU(2, "", noCompiler, "SIM_NO_LAUNCH=1"), job).run(t).succeeds()
	onGPU(2, "--routine split-last --shape 64,8 -n 1", asked, "SIM_NO_LAUNCH=1").run(t).fails(1, "CUDA_ERROR_OUT_OF_MEMORY")
	tensors(onGPU(1, "", asked, noCompiler), job).run(t).fails(1, "unset that variable: cuModuleLoadData")
}

func TestOperationsMoveWhileTheProgramComputes(t *testing.T) {
	t.Parallel()
	for _, on := range backends {
		tensors(on(2, "", "GOMAXPROCS=1"), "compute "+t.TempDir()).run(t).succeeds()
	}
}

func TestAProgramMayEndWithOperationsUnfinished(t *testing.T) {
	t.Parallel()
	ends := func(t *testing.T, l launch) {
		tensors(l, "forget").run(t).succeeds()
		tensors(l, "fail").run(t).fails(1, "rank 1 on .*out of ideas")
	}
	for name, on := range backends {
		t.Run(name, func(t *testing.T) { ends(t, on(2, "")) })
	}
	for name, find := range otherMPIs {
		t.Run(strings.Trim(name, " ."), func(t *testing.T) { ends(t, onHost(2, "").under(find(t))) })
	}
}

func TestAHandleReportsAnAsynchronousError(t *testing.T) {
	t.Parallel()
	tensors(onGPU(2, "", "SIM_FAULT=async"), "wait").run(t).fails(1, "asynchronous NCCL error")
}

func TestARejectedGPUSplitLeavesNoMPICommunicator(t *testing.T) {
	t.Parallel()
	for _, version := range []string{currentNCCL, oldestNCCL} { // the second has no split, and connects anew
		tensors(onGPU(1, "", simulated(version), "SIM_UNKNOWN_ALGO=Unknown"), "reject").under(program(t, "mpirun.mpich")).run(t).succeeds()
	}
}

// The input takes 1 MiB and each of the two outputs half of that. A tenth is left for everything else.
func TestAGPUsScratchMemoryIsNoLargerThanOneOutput(t *testing.T) {
	t.Parallel()
	const mib = 1 << 20
	tensors(onGPU(2, "", fmt.Sprint("SIM_MEMORY=", 26*mib/10)), "wait").run(t).succeeds()
	tensors(onGPU(2, "", fmt.Sprint("SIM_MEMORY=", 19*mib/10)), "wait").run(t).fails(1, "cannot allocate 512 KiB of GPU memory")
}

func TestTheExamplesBuildInAnotherModuleAndRun(t *testing.T) {
	t.Parallel()
	checkout, err := filepath.Abs(root)
	module := t.TempDir()
	if err == nil {
		err = os.CopyFS(module, os.DirFS(checkout+"/examples"))
	}
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, module+"/go.mod", fmt.Sprintf("module user\n\ngo 1.24.0\n\nrequire gocomm v0.0.0\n\nreplace gocomm => %q\n", checkout))
	writeFile(t, module+"/go.sum", string(readFile(t, checkout+"/go.sum")))
	execute(t, []string{"GOWORK=off", "GOPROXY=off"}, "go", "build", "-C", module, "-mod=mod", "-o", module+"/bin/", "./...")
	for name, on := range backends {
		example := func(program string, ranks int) outcome {
			l := on(ranks, "")
			l.program, l.args = module+"/bin/"+program, ""
			return l.run(t).succeeds()
		}
		example("gather", 2).prints("[2 2] [0 1 10 11]")
		example("linear", 3).prints("y of shape [12 6] on 3 ranks (" + name + ") equals the serial result")
		example("mesh", 4).prints("x 1, y 0 has [2 3]", "x 0, y 1 has [4 5]")
		example("halo", 3).prints("rank 0 has [22 1 2 11]", "rank 2 has [12 21 22 1]")
		if name == "nccl" {
			example("overlap", 2).prints("the layers' sums are 1, 3 and 5")
		} else {
			example("gradients", 2).prints("every rank has [[1 1 1 1] [11 11 11 11] [21 21 21 21]]")
		}
	}
}
