package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gocomm/internal/backend/host/hostmem"
)

// otherMPIs returns each launcher but the default, by the name that gocomm gives its library.
var otherMPIs = map[string]func(*testing.T) string{
	"MPICH ":      func(t *testing.T) string { return program(t, "mpirun.mpich") },
	"Open MPI 5.": func(t *testing.T) string { return dependency(t, "openmpi5/bin/mpirun") },
	"MPICH 5.":    func(t *testing.T) string { return dependency(t, "mpich5/bin/mpirun") },
	"Intel MPI ":  func(t *testing.T) string { return dependency(t, "intelmpi/bin/mpirun") },
}

func TestOneBinaryUnderEveryMPI(t *testing.T) {
	t.Parallel()
	for name, find := range otherMPIs {
		t.Run(strings.Trim(name, " ."), func(t *testing.T) {
			t.Parallel()
			mpirun := find(t)
			doc, _ := onHost(2, "--routine all -d all -o all --placement both -r 1 -b 20K -e 20K -n 1 -w 0").under(mpirun).measure(t)
			verified(t, doc, everyCombination)
			prefix := filepath.Dir(filepath.Dir(mpirun))
			if v := doc.Versions; doc.Ranks != 2 || !strings.HasPrefix(v.MPI, name) || prefix != "/" && !strings.HasPrefix(v.MPIPath, prefix) {
				t.Errorf("%d ranks on %s (%s), want 2 on %s in %s", doc.Ranks, v.MPI, v.MPIPath, name, prefix)
			}
			conforms(t, launch{mpirun: mpirun, ranks: 2}, "mpi", conformanceCases)
			doc, _ = onGPU(2, "-b 4K -e 4K -n 1").under(mpirun).measure(t)
			verified(t, doc, 1)

			// With more ranks than cores, some are still running when the first has exited.
			onHost(6, "-b 8 -e 8 -n 1").under(mpirun).run(t).succeeds()
			onHost(2, "-b junk").under(mpirun).run(t).fails(2, "minbytes")
			withMPIFaults(2, "-b 4K -e 4K -n 1", "SIM_FAULT=wrong").under(mpirun).run(t).fails(8, "wrong data")
			withMPIFaults(2, "-b 4K -e 4K -T 2", "SIM_FAULT=hang").under(mpirun).run(t).fails(4, "timeout")
		})
	}
}

func TestALibraryThatIsNotTheLaunchers(t *testing.T) {
	t.Parallel()
	mpich := program(t, "mpirun.mpich")
	onHost(3, "", "GOCOMM_MPI_LIB=libmpich.so.12").run(t).fails(1, `started 3 ranks \(OMPI_COMM_WORLD_SIZE\), but MPICH .* sees 1`)
	onHost(2, "", "GOCOMM_MPI_LIB=libmpi.so.40", "OMPI_MCA_ess_singleton_isolated=1").under(mpich).run(t).
		fails(1, `started 2 ranks \(PMI_SIZE\), but Open MPI .* sees 1`)
	onHost(0, "", "GOCOMM_MPI_LIB=libmpich.so.12", "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0").run(t).fails(1, "srun started 4 ranks.*--mpi=pmix")
}

func TestTheStandardABIIsRefused(t *testing.T) {
	t.Parallel()
	onHost(0, "", "GOCOMM_MPI_LIB="+dependency(t, "mpich5/lib/libmpi_abi.so.1")).run(t).fails(1, "binary interface")
}

func TestNoUsableMPILibrary(t *testing.T) {
	t.Parallel()
	onHost(0, "", "GOCOMM_MPI_LIB=libm.so.6").run(t).fails(1, "not an MPI 3 library")
	onHost(4, "", "GOCOMM_MPI_LIB=/no/libmpi.so").run(t).fails(1, "GOCOMM_MPI_LIB: /no/libmpi.so: not found")
	onHost(2, "").with(`[ $RANK = 0 ] || export GOCOMM_MPI_LIB=/no/libmpi.so`).run(t).fails(1, "rank 1 on .*not found")
	onHost(2, "-n 0", "GOCOMM_MPI_LIB=/no/libmpi.so").run(t).fails(2, "--iters")
}

// This runs alone, since it needs most of the memory and whole cores.
func TestMessagesAbove2GiB(t *testing.T) {
	if available, _ := hostmem.Available(); available < 12<<30 {
		t.Skip("needs 12 GiB of memory")
	}
	const size = 1<<31 + 4096
	once := fmt.Sprintf(" -b %d -n 1 -w 0", size)
	for name, l := range map[string]launch{
		"a reduction":             onHost(2, "-d float64"+once),
		"bytes moved as words":    onHost(2, "--routine broadcast -d int8"+once),
		"a count of MPI 4's size": onHost(2, "-d int8"+once),
	} {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(name, "MPI 4") {
				l.mpirun = dependency(t, "mpich5/bin/mpirun")
			}
			doc, _ := l.measure(t)
			if verified(t, doc, 1); doc.Results[0].Bytes != size {
				t.Errorf("moved %d bytes, want %d", doc.Results[0].Bytes, size)
			}
		})
	}
	onHost(2, "-d int8"+once).run(t).fails(2, "count is too large: Open MPI .* at most 2147483647 elements")
}
