package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// startedAs marks the ranks that LocalCommand starts, and holds the name by which gocomm was called.
const startedAs = "GOCOMM_STARTED_AS"

// localDefaults, which only Open MPI reads, let it start the ranks wherever one process could run: as
// root, beyond its slots, and with no rank tied to one core beside NCCL's threads.
var localDefaults = [][2]string{
	{"OMPI_ALLOW_RUN_AS_ROOT", "1"}, {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
	{"OMPI_MCA_rmaps_base_oversubscribe", "1"}, {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
	{"OMPI_MCA_hwloc_base_binding_policy", "none"}, {"PRTE_MCA_hwloc_default_binding_policy", "none"},
}

// StartedAs returns the first argument that LocalCommand was given, in a process that it started.
func StartedAs() string { return os.Getenv(startedAs) }

// LocalCommand returns an mpirun that runs this process's command line on so many ranks of this host.
// It has a session of its own, so that a terminal's Ctrl-C reaches it only once, through the caller:
// after a second one it would leave the ranks no time to save. It ends if the calling thread does.
func LocalCommand(ranks int, args []string) (*exec.Cmd, error) {
	mpirun, err := findMpirun()
	if err != nil {
		return nil, err
	}
	program, err := ownPath(args[0])
	if err != nil {
		return nil, err
	}
	env := append(os.Environ(), startedAs+"="+args[0])
	// Open MPI gives a named host one slot, and would yield while it waits even with cores to spare.
	yields := [2]string{"OMPI_MCA_mpi_yield_when_idle", strconv.FormatBool(ranks > runtime.NumCPU())}
	for _, d := range append(localDefaults, yields) {
		if _, set := os.LookupEnv(d[0]); !set {
			env = append(env, d[0]+"="+d[1])
		}
	}
	// Naming the host keeps the ranks off the other nodes of a SLURM allocation.
	where := []string{"-np", strconv.Itoa(ranks), "-host", "localhost", program}
	command := exec.Command(mpirun[0], slices.Concat(mpirun[1:], where, args[1:])...)
	command.Env = env
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	return command, nil
}

// findMpirun reads GOCOMM_MPIRUN as a program, or else as one with options.
func findMpirun() ([]string, error) {
	chosen := strings.TrimSpace(os.Getenv("GOCOMM_MPIRUN"))
	if path, err := exec.LookPath(cmp.Or(chosen, "mpirun")); err == nil {
		return []string{path}, nil
	}
	if chosen == "" {
		return nil, errors.New("that needs mpirun, and there is none on PATH: install an MPI, or set GOCOMM_MPIRUN")
	}
	command := strings.Fields(chosen)
	path, err := exec.LookPath(command[0])
	if err != nil {
		return nil, fmt.Errorf("GOCOMM_MPIRUN: %w", err)
	}
	return append([]string{path}, command[1:]...), nil
}
