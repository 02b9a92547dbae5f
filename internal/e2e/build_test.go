package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const root = "../.."

// The NCCL releases that the simulation plays.
const (
	currentNCCL = "22809"
	nccl227     = "22707"
	nccl218     = "21805"
	oldestNCCL  = "2708"
)

var built, gocomm, conformance string

// testsPerCore is above one because a launch spends most of its time waiting: for its launcher, or for a timeout.
const testsPerCore = 5

// TestMain builds what the tests launch. Those that compare speeds or need whole cores then run first,
// since other jobs would disturb them. Every other test calls t.Parallel.
func TestMain(m *testing.M) {
	err := flag.Set("test.parallel", strconv.Itoa(min(testsPerCore*runtime.GOMAXPROCS(0), 32))) // the command line overrides it
	if err == nil {
		built, err = os.MkdirTemp("", "gocomm-test")
	}
	if err == nil {
		err = build()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(built)
	os.Exit(code)
}

func build() error {
	gocomm, conformance = filepath.Join(built, "gocomm"), filepath.Join(built, "conformance")
	simulation := make(chan error)
	go func() { simulation <- buildSimulation() }()
	err := runTool("go", "build", "-o", built, root, "./conformance", "./testdata/tensors", "./testdata/uniqueid")
	return errors.Join(err, <-simulation)
}

func buildSimulation() error {
	cuda, _ := filepath.Glob("testdata/sim/cuda_*.c")
	nccl, _ := filepath.Glob("testdata/sim/nccl_*.c")
	errs := []error{
		buildLibrary("sleepy_mpi.so", "testdata/sleepy_mpi.c", "-ldl"),
		buildLibrary("mpi_faults.so", "testdata/mpi_faults.c", "testdata/sleepy_mpi.c", "-ldl"),
		buildLibrary("cuda/libnvidia-ml.so.1", "testdata/sim/nvml.c"),
		buildLibrary("cuda/libcuda.so.1", append(cuda, "-Wl,-soname,libcuda.so.1")...),
	}
	for _, version := range []string{currentNCCL, nccl227, nccl218, oldestNCCL} {
		errs = append(errs, buildLibrary(version+"/libnccl.so.2",
			append(nccl, "-DSIM_NCCL_VERSION="+version, filepath.Join(built, "cuda/libcuda.so.1"), "-lm")...))
	}
	return errors.Join(errs...)
}

func buildLibrary(name string, inputs ...string) error {
	path := filepath.Join(built, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return runTool("cc", append([]string{"-O1", "-Wall", "-fwrapv", "-shared", "-fPIC", "-pthread", "-o", path}, inputs...)...)
}

func runTool(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, output)
	}
	return nil
}

// dependency returns a path in the folder that scripts/test-deps fills, or skips the test.
func dependency(t *testing.T, path string) string {
	t.Helper()
	dir := os.Getenv("GOCOMM_TEST_DEPS")
	if _, err := os.Stat(filepath.Join(dir, path)); dir == "" || err != nil {
		t.Skipf("needs %s: run scripts/test-deps DIR and set GOCOMM_TEST_DEPS=DIR", path)
	}
	return filepath.Join(dir, path)
}

// program returns a program on PATH, or skips the test.
func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("needs %s: run scripts/setup ci", name)
	}
	return path
}
