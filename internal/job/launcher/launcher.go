// Package launcher works out, before MPI is loaded, who started this process and which MPI library
// belongs to it.
package launcher

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Family is one of the two binary interfaces that MPI libraries come in.
type Family int

// The families. Intel MPI, MVAPICH and Cray MPI belong to MPICH's.
const (
	Unknown Family = iota
	OpenMPI
	MPICH
)

// Launch is what the launcher tells a process about its job. Without a launcher it is zero.
type Launch struct {
	Name   string
	Family Family
	// Size is 0 where the launcher does not say, and SizeVariable is where it was read.
	Size         int
	SizeVariable string
	Rank         int
	LocalRank    int
}

// launchers are tried in order: mpirun inside a SLURM job leaves SLURM's variables set too.
// SLURM_NTASKS is absent because a batch script has it without having launched anything.
var launchers = []struct {
	name, marker          string
	size, rank, localRank string
	family                Family
}{
	{
		"Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE",
		"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", OpenMPI,
	},
	{"MPICH's or Intel's mpirun", "MPI_LOCALRANKID", "PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID", MPICH},
	{"the PMI launcher", "PMI_SIZE", "PMI_SIZE", "PMI_RANK", "SLURM_LOCALID", Unknown},
	{"srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID", Unknown},
	{"the PMIx launcher", "PMIX_RANK", "", "PMIX_RANK", "", Unknown},
}

// Detect reads the launcher's environment variables.
func Detect() Launch {
	for _, c := range launchers {
		if os.Getenv(c.marker) != "" {
			return Launch{
				Name: c.name, Family: c.family, Size: number(c.size), SizeVariable: c.size,
				Rank: number(c.rank), LocalRank: number(c.localRank),
			}
		}
	}
	return Launch{}
}

// WorldSize returns the ranks that torchrun, Kubeflow or Ray says there are, or 0. MPI cannot join those.
func WorldSize() int { return number("WORLD_SIZE") }

// Launched reports whether a launcher started this process.
func (l Launch) Launched() bool { return l.Name != "" }

// LacksPMI reports whether srun started this process with neither PMIx nor PMI-2. Few MPI libraries
// can then find the other ranks.
func (l Launch) LacksPMI() bool { return l.Name == "srun" && os.Getenv("PMIX_RANK") == "" }

// AbortLosesCode reports whether MPI_Abort would end the job with SIGKILL's exit code, as it does under
// srun --mpi=pmi2.
func (l Launch) AbortLosesCode() bool { return l.SizeVariable == "PMI_SIZE" && l.Family == Unknown }

// HideSlurmStep lets a single rank start MPI under plain srun. It needs no PMI, but Open MPI 4 insists
// on one if it sees a job step.
func (l Launch) HideSlurmStep() (restore func()) {
	const variable = "SLURM_STEP_ID"
	step, set := os.LookupEnv(variable)
	if !set || l.Size != 1 || !l.LacksPMI() {
		return func() {}
	}
	_ = os.Unsetenv(variable) // neither call fails with a valid name
	return func() { _ = os.Setenv(variable, step) }
}

// Line returns a command line for this launcher that starts perHost ranks on each of the hosts.
func (l Launch) Line(hosts, perHost int) string { return l.LineFor("gocomm", hosts, perHost) }

// LineFor is Line for the given start of a command.
func (l Launch) LineFor(command string, hosts, perHost int) string {
	return l.prefix(hosts, perHost) + " " + command + " ..."
}

func (l Launch) prefix(hosts, perHost int) string {
	switch {
	case l.Family == OpenMPI:
		return fmt.Sprintf("mpirun -np %d --map-by ppr:%d:node", hosts*perHost, perHost)
	case l.Family == Unknown && os.Getenv("SLURM_STEP_NUM_TASKS") != "":
		return fmt.Sprintf("srun --nodes=%d --ntasks-per-node=%d --gpus-per-node=%[2]d", hosts, perHost)
	default:
		return fmt.Sprintf("mpirun -np %d -ppn %d", hosts*perHost, perHost)
	}
}

func number(variable string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(os.Getenv(variable)))
	return n
}
