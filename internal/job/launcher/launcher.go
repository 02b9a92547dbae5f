// Package launcher works out from the environment who started this process, and which MPI library
// belongs to it.
package launcher

import (
	"fmt"
	"os"
	"os/exec"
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

// Kind is a way of launching.
type Kind int

// The kinds. Srun is srun with neither PMIx nor PMI-2, and Variables is RANK and WORLD_SIZE set by
// anything else. Kubeflow starts one process in each pod.
const (
	None Kind = iota
	MPI
	Srun
	Torchrun
	Kubeflow
	Variables
)

// Launch is what the launcher tells a process about its job. Without a launcher it is zero.
type Launch struct {
	Name   string
	Kind   Kind
	Family Family
	// Size and LocalSize are 0 where the launcher does not say. SizeVariable is where Size was read.
	Size, LocalSize int
	SizeVariable    string
	Rank, LocalRank int
	// Child is set in a rank that -g started. Kind and Family are then those of the launcher above.
	Child *Child
}

// variables are those that a launcher sets. The marker shows that it is the one.
type variables struct {
	name                                     string
	kind                                     Kind
	family                                   Family
	marker, size, rank, localSize, localRank string
}

// mpiLaunchers are tried in order: mpirun inside a SLURM job leaves SLURM's variables set too.
// SLURM_NTASKS is absent because a batch script has it without having launched anything.
var mpiLaunchers = []variables{
	{
		"Open MPI's mpirun", MPI, OpenMPI, "OMPI_COMM_WORLD_SIZE",
		"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
	},
	{"MPICH's or Intel's mpirun", MPI, MPICH, "MPI_LOCALRANKID", "PMI_SIZE", "PMI_RANK", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"},
	{"the PMI launcher", MPI, Unknown, "PMI_SIZE", "PMI_SIZE", "PMI_RANK", "", "SLURM_LOCALID"},
	{"srun", Srun, Unknown, "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "", "SLURM_LOCALID"},
	{"the PMIx launcher", MPI, Unknown, "PMIX_RANK", "", "PMIX_RANK", "", ""},
}

// otherLaunchers are tried in order: torchrun in a Kubeflow pod leaves PET_NNODES set, and a
// PyTorchJob sets a RANK that counts pods.
var otherLaunchers = []variables{
	{"torchrun", Torchrun, Unknown, torchrunMarker, "WORLD_SIZE", "RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK"},
	{"Kubeflow", Kubeflow, Unknown, "PET_NNODES", "PET_NNODES", "PET_NODE_RANK", "", ""},
	{"the launcher", Variables, Unknown, "WORLD_SIZE", "WORLD_SIZE", "RANK", "LOCAL_WORLD_SIZE", "LOCAL_RANK"},
}

const torchrunMarker = "TORCHELASTIC_RUN_ID"

// Detect returns the launcher that is nearest to this process.
func Detect() Launch {
	launch := DetectMPI()
	other := firstSet(otherLaunchers)
	if other.Launched() && (launch.Size <= 1 || other.Kind == Torchrun && !mpirunHas(torchrunMarker)) {
		launch = other
	}
	if child := readChild(); child != nil {
		return Launch{
			Name: "gocomm -g", Kind: launch.Kind, Family: launch.Family,
			Size: child.Size, Rank: child.Rank, LocalRank: child.Index, Child: child,
		}
	}
	return launch
}

// DetectMPI returns the launcher that an MPI library would take to have started this process.
func DetectMPI() Launch {
	launch := firstSet(mpiLaunchers)
	plugin := os.Getenv("SLURM_MPI_TYPE")
	if launch.Kind == Srun && (plugin != "" && plugin != "none" || os.Getenv("PMIX_RANK") != "") {
		launch.Kind = MPI
	}
	return launch
}

func firstSet(launchers []variables) Launch {
	for _, v := range launchers {
		if os.Getenv(v.marker) != "" {
			return Launch{
				Name: v.name, Kind: v.kind, Family: v.family, Size: number(v.size), SizeVariable: v.size,
				Rank: number(v.rank), LocalSize: number(v.localSize), LocalRank: number(v.localRank),
			}
		}
	}
	return Launch{}
}

// Validate returns an error if the variables do not give this process a rank in a job.
func (l Launch) Validate() error {
	rankVariable := "RANK"
	switch {
	case l.Child != nil || l.Kind == None || l.Kind == MPI || l.Kind == Srun:
		return nil
	case l.Kind == Kubeflow:
		rankVariable = "PET_NODE_RANK"
	}
	if l.Size < 1 {
		return fmt.Errorf("%s is %q, which is not a fixed number of processes", l.SizeVariable, os.Getenv(l.SizeVariable))
	}
	text := strings.TrimSpace(os.Getenv(rankVariable))
	if text == "" && l.Size == 1 {
		return nil
	}
	if rank, err := strconv.Atoi(text); err != nil || rank < 0 || rank >= l.Size {
		return fmt.Errorf("%s is %d, so %s must be a number from 0 to %d, but it is %q. Set it, or unset %[1]s to run alone",
			l.SizeVariable, l.Size, rankVariable, l.Size-1, text)
	}
	return nil
}

// Launched reports whether a launcher started this process.
func (l Launch) Launched() bool { return l.Name != "" }

// PrefersMPI reports whether an MPI library, if there is one, can connect the job's ranks.
func (l Launch) PrefersMPI() bool { return l.Child == nil && (l.Kind == MPI || l.Size <= 1) }

// UnderSrun reports whether the job is a step of srun's, with or without PMI.
func (l Launch) UnderSrun() bool {
	return (l.Kind == Srun || l.Kind == MPI) && l.Family == Unknown && os.Getenv("SLURM_STEP_NUM_TASKS") != ""
}

// LacksPMI reports whether srun started this process with neither PMIx nor PMI-2. Few MPI libraries
// can then find the other ranks.
func (l Launch) LacksPMI() bool { return l.Kind == Srun }

// AbortLosesCode reports whether MPI_Abort would end the job with SIGKILL's exit code, as it does under
// srun --mpi=pmi2.
func (l Launch) AbortLosesCode() bool { return l.SizeVariable == "PMI_SIZE" && l.Family == Unknown }

// KillStep has SLURM kill a step of srun's, which would otherwise wait for a stopped rank for ever.
func (l Launch) KillStep() {
	job, step := os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_STEP_ID")
	if l.UnderSrun() && job != "" && step != "" {
		_ = exec.Command("scancel", "--signal=KILL", job+"."+step).Run() // a container may have no scancel
	}
}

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
	switch {
	case l.Kind == Torchrun:
		return fmt.Sprintf("torchrun --nnodes %d --nproc-per-node %d --no-python %s ...", hosts, perHost, command)
	case l.Kind == Variables || l.Kind == Kubeflow:
		return fmt.Sprintf("%s -g %d ..., once on each host", command, perHost)
	case l.Kind == None && l.Child != nil:
		return fmt.Sprintf("%s -g %d ...", command, perHost)
	case l.Family == OpenMPI:
		return fmt.Sprintf("mpirun -np %d --map-by ppr:%d:node %s ...", hosts*perHost, perHost, command)
	case l.UnderSrun():
		return fmt.Sprintf("srun --nodes=%d --ntasks-per-node=%d --gpus-per-node=%[2]d %s ...", hosts, perHost, command)
	default:
		return fmt.Sprintf("mpirun -np %d -ppn %d %s ...", hosts*perHost, perHost, command)
	}
}

func number(variable string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(os.Getenv(variable)))
	return n
}
