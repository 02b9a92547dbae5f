package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func execute(t *testing.T, env []string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

func cudaToolkit(t *testing.T) string { return dependency(t, "nvidia/targets/x86_64-linux") }

func TestBindingsMatchNVIDIAsHeaders(t *testing.T) {
	t.Parallel()
	execute(t, nil, "cc", "-fsyntax-only", "-Wall", "-Werror", "-isystem", cudaToolkit(t)+"/include",
		"-isystem", dependency(t, "nvidia/include"), "testdata/nvidia_headers.c")
}

func TestNVIDIAsAssemblerAcceptsTheKernel(t *testing.T) {
	t.Parallel()
	for _, gpu := range []string{"sm_75", "sm_90", "sm_120"} {
		execute(t, nil, dependency(t, "nvidia/bin/ptxas"), "--warning-as-error", "-arch", gpu, "-o", os.DevNull, "../backend/gpu/copy_rows.ptx")
	}
}

func TestTheMPIBindingMatchesEachRealHeader(t *testing.T) {
	t.Parallel()
	for name, find := range map[string]func(*testing.T) string{
		"Debian's Open MPI": func(t *testing.T) string { return program(t, "mpicc.openmpi") },
		"Debian's MPICH":    func(t *testing.T) string { return program(t, "mpicc.mpich") },
		"Open MPI 5":        func(t *testing.T) string { return dependency(t, "openmpi5/bin/mpicc") },
		"MPICH 5":           func(t *testing.T) string { return dependency(t, "mpich5/bin/mpicc") },
	} {
		t.Run(name, func(t *testing.T) {
			mpicc, check := find(t), filepath.Join(t.TempDir(), "check")
			useCC := []string{"OMPI_CC=cc", "MPICH_CC=cc"}
			// Debian's wrapper is installed even when its header is not.
			probe := exec.Command(mpicc, "-E", "-include", "mpi.h", "-x", "c", os.DevNull)
			probe.Env = append(os.Environ(), useCC...)
			if probe.Run() != nil {
				t.Skip("needs mpi.h: run scripts/setup ci")
			}
			execute(t, useCC, mpicc, "-w", "testdata/mpi_header.c", "-ldl", "-Wl,--allow-shlib-undefined,-rpath,"+filepath.Dir(mpicc)+"/../lib", "-o", check)
			execute(t, nil, check)
		})
	}
}

// The stub has every symbol of the real driver, so reaching cuInit means that all of ours resolved.
func TestEveryCUDASymbolResolvesInNVIDIAsStub(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Symlink(cudaToolkit(t)+"/lib/stubs/libcuda.so", dir+"/libcuda.so.1"); err != nil {
		t.Fatal(err)
	}
	launch{ranks: 2, args: "--backend nccl", env: []string{"LD_LIBRARY_PATH=" + dir}}.run(t).fails(1, "cuInit: .*toolkit's stub")
}

func TestARealNCCLLoadsAndItsIDCrossesMPI(t *testing.T) {
	t.Parallel()
	uniqueID := filepath.Join(built, "uniqueid")
	o := launch{ranks: 2, program: uniqueID, env: []string{"CONDA_PREFIX=" + dependency(t, "nvidia")}}.run(t).succeeds()
	lines := regexp.MustCompile(`(?m)^2\.29\.3 [0-9a-f]{256}$`).FindAllString(o.stdout, -1)
	if len(lines) != 2 || lines[0] != lines[1] || strings.HasSuffix(lines[0], strings.Repeat("0", 256)) {
		o.fatalf("want the same ID, not zero, on both ranks")
	}
}

// The simulated driver takes gocomm as far as the real NCCL, which then finds no real driver.
func TestARealNCCLsFailureIsReported(t *testing.T) {
	t.Parallel()
	onGPU(2, "", "GOCOMM_NCCL_LIB="+dependency(t, "nvidia/lib/libnccl.so.2")).run(t).fails(1, "ncclCommInitRank: unhandled cuda error")
}
