package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

// The NCCL releases that the simulation plays.
const (
	currentNCCL = "22809"
	nccl218     = "21805"
	oldestNCCL  = "2708"
)

var built, gocomm, conformance string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "gocomm-test"); err == nil {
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
	library := func(output string, inputs ...string) []string {
		return append([]string{"cc", "-O1", "-Wall", "-fwrapv", "-shared", "-fPIC", "-pthread", "-o", filepath.Join(built, output)}, inputs...)
	}
	cuda, _ := filepath.Glob("testdata/sim/cuda_*.c")
	nccl, _ := filepath.Glob("testdata/sim/nccl_*.c")
	commands := [][]string{
		{"go", "build", "-C", root, "-o", built, ".", "./internal/e2e/conformance"},
		library("mpi_faults.so", "testdata/mpi_faults.c", "-ldl"),
		library("cuda/libnvidia-ml.so.1", "testdata/sim/nvml.c"),
		library("cuda/libcuda.so.1", append(cuda, "-Wl,-soname,libcuda.so.1")...),
	}
	for _, version := range []string{currentNCCL, nccl218, oldestNCCL} {
		commands = append(commands, library(version+"/libnccl.so.2",
			append(nccl, "-DSIM_NCCL_VERSION="+version, filepath.Join(built, "cuda/libcuda.so.1"), "-lm")...))
	}
	for _, dir := range []string{"cuda", currentNCCL, nccl218, oldestNCCL} {
		if err := os.Mkdir(filepath.Join(built, dir), 0o755); err != nil {
			return err
		}
	}
	for _, command := range commands {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
		}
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
