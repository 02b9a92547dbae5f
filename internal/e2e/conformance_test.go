package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// conformanceCases is how many the suite has when the library supports them all.
const conformanceCases = 907

func conforms(t *testing.T, l launch, backend string, cases int) outcome {
	t.Helper()
	l.program, l.args = conformance, backend
	o := l.run(t).succeeds()
	if want := fmt.Sprintf("%d cases pass on backend %s with %d ranks", cases, backend, l.ranks); !strings.Contains(o.stdout, want) {
		o.fatalf("want %q", want)
	}
	return o
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, on := range backends {
		for ranks := 1; ranks <= 4; ranks++ {
			t.Run(fmt.Sprint(name, "/", ranks), func(t *testing.T) {
				t.Parallel()
				conforms(t, on(ranks, ""), name, conformanceCases)
			})
		}
	}
}

// NCCL 2.7 has no split, alltoall, gather or scatter, so this covers what stands in for them.
func TestConformanceOnTheOldestNCCL(t *testing.T) {
	t.Parallel()
	o := conforms(t, onGPU(3, "", simulated(oldestNCCL)), "nccl", 690)
	for _, want := range []string{"avg needs NCCL 2.10, found 2.7", "bfloat16 needs NCCL 2.10", "fp8 needs NCCL 2.24"} {
		if !strings.Contains(o.stdout, want) {
			o.fatalf("want %q", want)
		}
	}
}

func TestConformanceOnRealGPU(t *testing.T) {
	t.Parallel()
	if exec.Command("nvidia-smi", "-L").Run() != nil {
		t.Skip("needs a GPU")
	}
	launch{ranks: 2, program: conformance, args: "nccl", each: "export NCCL_HOSTID=test-$RANK"}.run(t).succeeds()
}

func TestALibraryProgramThatFailsOnOneRankDoesNotHang(t *testing.T) {
	t.Parallel()
	l := onGPU(2, "nccl", "SIM_FAULT=refuse", "SIM_FAULT_RANK=1")
	l.program = conformance
	l.run(t).fails(1, "rank 1 on .*simulated refusal")
}
