// Package world connects the ranks, picks a backend, and hands out the communicator of all ranks.
package world

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"

	"gocomm/collectives"
	"gocomm/internal/backend"
	"gocomm/internal/backend/gpu"
	"gocomm/internal/backend/open"
	"gocomm/internal/job"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/spawn"
)

// Options configure Run. The zero value suits most programs.
type Options struct {
	// Backend is "nccl", "mpi", or "auto", the default: NCCL if every rank has a GPU, and MPI on host
	// memory if no rank's machine has one.
	Backend string
	// Bootstrap is how the ranks find each other: "mpi", "tcp", or "auto", the default: MPI if the launcher
	// has it and its library is there.
	Bootstrap string
}

// Run calls program on every rank of the job, and disconnects the ranks afterwards. It works once per
// process. The program may call from any goroutine. While it runs, a goroutine keeps its asynchronous
// operations moving, and a rank may wait for another for any length of time.
//
// On host memory, a rank that is bound to one core runs the program with GOMAXPROCS at 2, which keeps Go's
// scheduler from interrupting MPI's calls. Setting the variable GOMAXPROCS overrides that.
//
// The launcher may be mpirun or srun and, on GPUs, also torchrun or anything that sets RANK, WORLD_SIZE,
// MASTER_ADDR and MASTER_PORT. Kubeflow starts one process in each pod and leaves the rest to it. There
// Run starts this executable PET_NPROC_PER_NODE times, and exits with their exit code.
//
// If the program fails on any rank, Run returns one error on all of them, which names the ranks and
// the causes. Print it on every rank that exits with an error: a launcher may kill the rest at the first.
//
// If the others do not return within seconds, being blocked in a collective that the failed rank has
// left, Run prints the error and aborts the job. So it does when start-up or shut-down takes more than
// ten minutes. To name the ranks at fault, each rank listens on a TCP port, unless GOCOMM_ROLL_CALL is
// "off".
func Run(options Options, program func(*collectives.Comm) error) error {
	name := cmp.Or(options.Backend, backend.Auto)
	if name != backend.Auto && name != backend.MPI && name != backend.NCCL {
		return fmt.Errorf("unknown backend %q; the backends are auto, nccl and mpi", name)
	}
	bootstrap := cmp.Or(options.Bootstrap, job.Auto)
	if bootstrap != job.Auto && bootstrap != job.MPI && bootstrap != job.TCP {
		return fmt.Errorf("unknown bootstrap %q; the bootstraps are auto, mpi and tcp", bootstrap)
	}
	if name == backend.MPI && bootstrap == job.Auto {
		bootstrap = job.MPI
	}
	if err := startPodRanks(bootstrap); err != nil {
		return err
	}
	// MPI must end on the thread that started it. That is not the caller's, because a goroutine that is locked
	// to its thread pays for a switch of threads whenever it yields.
	thread := deadline.NewThread()
	defer close(thread)
	var j *job.Job
	err := on(thread, func() (err error) {
		j, err = start(bootstrap)
		return err
	})
	if err != nil {
		return err
	}
	err = j.Agree(run(j, name, program))
	return errors.Join(err, on(thread, j.Finish))
}

func on(thread deadline.Thread, work func() error) error {
	done := make(chan error)
	thread <- func() { done <- work() }
	return <-done
}

func start(bootstrap string) (*job.Job, error) {
	return job.Start(job.Options{
		Bootstrap: bootstrap, AnyThread: true, StartupTimeout: job.DefaultStartupTimeout,
		OnAbort: func(err error, prints bool) {
			if prints {
				say(err)
			}
		},
	})
}

func say(message any) { fmt.Fprintln(os.Stderr, "gocomm:", message) }

// startPodRanks does not return if the launcher has left it to this process to start the ranks.
func startPodRanks(bootstrap string) error {
	count, err := spawn.DefaultCount(launcher.Detect())
	if err != nil || count == 1 || bootstrap == job.MPI {
		return err
	}
	os.Exit(int(spawn.Run(spawn.Options{
		Count: count, GPUs: gpu.UUIDs, Job: job.Options{StartupTimeout: job.DefaultStartupTimeout},
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Say: say,
	})))
	return nil
}

func run(j *job.Job, name string, program func(*collectives.Comm) error) error {
	b, err := open.World(j, backend.Options{Name: name, Tensors: true})
	err = j.Agree(err)
	if err != nil {
		return err
	}
	if b.Info().Backend == backend.MPI && isBoundToOneCore() {
		// With no idle processor, Go's runtime takes the only one from any cgo call of over 20 µs, and wakes
		// other threads on this core to do so. That stalls the rank and its peers in every large call.
		runtime.GOMAXPROCS(2)
		defer runtime.GOMAXPROCS(1)
	}
	j.Watchdog.Expect("the program", 0)
	comm, end := collectives.FromBackend(b)
	err = j.Agree(program(comm))
	j.Watchdog.Expect("shut-down", job.DefaultStartupTimeout)
	return errors.Join(err, end(err == nil))
}

// isBoundToOneCore is false if the user has chosen GOMAXPROCS.
func isBoundToOneCore() bool {
	return runtime.NumCPU() == 1 && runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == ""
}
