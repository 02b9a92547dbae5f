package launcher

import (
	"slices"
	"strings"
	"testing"
)

func TestDetect(t *testing.T) {
	const srun = "SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1 "
	for env, want := range map[string]struct {
		size, rank, localRank int
		line                  string
	}{
		"SLURM_NTASKS=8 SLURM_PROCID=0": {},
		srun:                            {8, 5, 1, "srun --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 "},
		srun + "PMI_SIZE=8 PMI_RANK=5":  {8, 5, 1, "srun "},
		srun + "PMI_SIZE=16 PMI_RANK=9 MPI_LOCALRANKID=3":                                    {16, 9, 3, "mpirun -np 8 -ppn 4 "},
		srun + "OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_LOCAL_RANK=2": {16, 9, 2, "mpirun -np 8 --map-by ppr:4:node "},
	} {
		t.Run(env, func(t *testing.T) {
			for _, c := range slices.Concat(mpiLaunchers, otherLaunchers) {
				t.Setenv(c.marker, "")
			}
			for assignment := range strings.FieldsSeq(env) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			got := Detect()
			if got.Size != want.size || got.Rank != want.rank || got.LocalRank != want.localRank ||
				got.Launched() != (want.size > 0) || !strings.HasPrefix(got.Line(2, 4), want.line) {
				t.Errorf("%+v, %s", got, got.Line(2, 4))
			}
		})
	}
}

func TestLibrariesAreTriedInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		hints
		inOrder []string
		never   string
	}{
		"the launcher's own first": {
			hints{ancestor: "/opt/ompi/bin/prted", mpirun: "/usr/bin/orterun", libraryPath: []string{"", "/mod"}},
			[]string{"/opt/ompi/lib/libmpi.so.40", "/mod/libmpi.so.40", "/usr/lib/libmpi.so.40", "libmpi.so.40"}, "libmpi.so.12",
		},
		"Intel's layout": {
			hints{ancestor: "/intel/bin/hydra_pmi_proxy"}, []string{"/intel/lib/release/libmpi.so.12", "libmpich.so.12"}, "libmpi.so.40",
		},
		"a container hides the parents": {hints{family: MPICH, mpirun: "/usr/bin/orterun"}, []string{"libmpich.so.12"}, "libmpi.so.40"},
		"srun --mpi=pmi2":               {hints{slurmMPIType: "pmi2", mpirun: "/usr/bin/orterun"}, []string{"/usr/lib/libmpich.so.12", "/usr/lib/libmpi.so.40"}, ""},
		"srun --mpi=pmix":               {hints{slurmMPIType: "pmix_v4", mpirun: "/usr/bin/mpiexec.hydra"}, []string{"libmpi.so.40", "libmpi.so.12"}, ""},
		"MPICH on PATH":                 {hints{mpirun: "/usr/bin/mpiexec.hydra"}, []string{"libmpich.so.12", "libmpi.so.40"}, ""},
	} {
		got := c.libraries()
		kept := slices.DeleteFunc(slices.Clone(got), func(path string) bool { return !slices.Contains(c.inOrder, path) })
		if !slices.Equal(kept, c.inOrder) || slices.Contains(got, c.never) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
