package launcher

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

var programs = map[string]Family{
	"orterun": OpenMPI, "orted": OpenMPI, "prterun": OpenMPI, "prte": OpenMPI, "prted": OpenMPI,
	"hydra_pmi_proxy": MPICH, "hydra_bstrap_proxy": MPICH, "mpiexec.hydra": MPICH,
}

var sonames = map[Family][]string{
	OpenMPI: {"libmpi.so.40"},
	MPICH:   {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"},
}

var multiarch = map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}

// hints is what a process can see of the MPI installation that it is meant to use.
type hints struct {
	family       Family
	ancestor     string // the launcher's program among this process's parents
	mpirun       string // on PATH, with links resolved
	libraryPath  []string
	slurmMPIType string
}

// Libraries returns the paths and names of the MPI libraries to try, likeliest first.
func (l Launch) Libraries() []string {
	_, ancestor := mpirunAmongParents()
	h := hints{
		family:       l.Family,
		ancestor:     ancestor,
		libraryPath:  filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")),
		slurmMPIType: os.Getenv("SLURM_MPI_TYPE"),
	}
	if path, err := exec.LookPath("mpirun"); err == nil {
		h.mpirun, _ = filepath.EvalSymlinks(path)
	}
	return h.libraries()
}

func (h hints) libraries() []string {
	var found []string
	names := h.sonames()
	for _, dir := range slices.Concat(libraryDirs(h.ancestor), h.libraryPath, libraryDirs(h.mpirun)) {
		for _, name := range names {
			if dir != "" {
				found = append(found, filepath.Join(dir, name))
			}
		}
	}
	return append(found, names...)
}

// sonames leaves out a family that the launcher rules out: its library would run each rank alone.
func (h hints) sonames() []string {
	for _, family := range []Family{programs[filepath.Base(h.ancestor)], h.family} {
		if family != Unknown {
			return sonames[family]
		}
	}
	pmix := strings.HasPrefix(h.slurmMPIType, "pmix")
	if h.slurmMPIType == "pmi2" || !pmix && programs[filepath.Base(h.mpirun)] == MPICH {
		return slices.Concat(sonames[MPICH], sonames[OpenMPI])
	}
	return slices.Concat(sonames[OpenMPI], sonames[MPICH])
}

// libraryDirs returns where an installation keeps its libraries, given one of its programs.
func libraryDirs(program string) []string {
	if program == "" {
		return nil
	}
	var dirs []string
	for _, dir := range []string{"lib", "lib64", "lib/release", "lib/" + multiarch[runtime.GOARCH]} {
		dirs = append(dirs, filepath.Join(filepath.Dir(program), "..", dir))
	}
	return dirs
}

// mpirunAmongParents returns the nearest ancestor that is an MPI launcher's program, and its path or "".
func mpirunAmongParents() (procfs.Proc, string) {
	for pid := os.Getppid(); pid > 0; {
		process, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		if path, err := process.Executable(); err == nil && programs[filepath.Base(path)] != Unknown {
			return process, path
		}
		stat, err := process.Stat()
		if err != nil {
			break
		}
		pid = stat.PPID
	}
	return procfs.Proc{}, ""
}

// MpirunPID returns the process of mpirun's that started this host's ranks, or 0 if it cannot be seen.
func MpirunPID() int {
	process, _ := mpirunAmongParents()
	return process.PID
}

// mpirunHas reports whether a variable was set before mpirun ran.
func mpirunHas(variable string) bool {
	process, path := mpirunAmongParents()
	if path == "" {
		return false
	}
	settings, _ := process.Environ() // one that cannot be read has none
	return slices.ContainsFunc(settings, func(s string) bool { return strings.HasPrefix(s, variable+"=") })
}
