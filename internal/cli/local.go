package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"gocomm/internal/backend"
	"gocomm/internal/backend/gpu"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/spawn"
	"gocomm/internal/words"
)

// allFlags adds to a command's own flags those of every command that can run on several ranks.
func (c command) allFlags() []cli.Flag {
	if !c.launched {
		return c.flags()
	}
	return append([]cli.Flag{
		flag(launching, "ngpus", "1", "N|all: start N ranks, one for each GPU. Under a launcher, each of its processes starts N", "g"),
		flag(launching, "bootstrap", job.Auto, "auto|mpi|tcp: how the ranks find each other. auto uses MPI where the launcher has it"),
	}, c.flags()...)
}

func threadsFlag() cli.Flag {
	return flag(launching, "nthreads", "1", "N: multiplies -g, as in nccl-tests", "t")
}

// localRanks is what -g and -t ask for. count may be spawn.All.
type localRanks struct {
	count int
	flags string
}

func readLocalRanks(v *values, launch launcher.Launch) localRanks {
	count, err := spawn.DefaultCount(launch)
	asked := localRanks{count, "-g " + v.String("ngpus")}
	switch {
	case v.String("ngpus") == "all":
		asked.count = spawn.All
	case v.IsSet("ngpus"):
		asked.count = int(v.whole("ngpus", 1))
	case err != nil:
		v.refuse("%w", err)
	default:
		asked.flags = "PET_NPROC_PER_NODE"
	}
	if threads := v.optionalWhole("nthreads"); threads > 1 {
		if asked.count == spawn.All {
			v.refuse("-t cannot multiply -g all")
		}
		asked.count *= threads
		asked.flags = fmt.Sprintf("-t %d -g %d", threads, asked.count/threads)
	}
	if asked.count > spawn.MaxCount {
		v.refuse("%s: one host runs at most %d ranks", asked.flags, spawn.MaxCount)
	}
	return asked
}

// readBootstrap takes --backend mpi to ask for MPI.
func readBootstrap(v *values) string {
	chosen := v.choice("bootstrap", job.Auto, job.MPI, job.TCP)
	if v.String("backend") != backend.MPI {
		return chosen
	}
	if chosen == job.TCP {
		v.refuse("--backend mpi measures host memory through MPI, so it cannot use --bootstrap tcp")
	}
	return job.MPI
}

// withLaunchFlags returns the task that -g and --bootstrap make of t.
func (c command) withLaunchFlags(v *values, t task) task {
	if t.onEveryRank == nil {
		for _, name := range []string{"ngpus", "bootstrap"} {
			if v.IsSet(name) {
				v.refuse("%s is for a run that measures, and this one only reads files", v.spelling(name))
			}
		}
		return t
	}
	launch := launcher.Detect()
	t.bootstrap = readBootstrap(v)
	asked := readLocalRanks(v, launch)
	switch {
	case v.err != nil || asked.count == 1 || launch.Child != nil:
		return t
	case launcher.StartedAs() != "":
		return t.after(func(r rank) error {
			if j := r.job; asked.count != spawn.All && j.Size != asked.count || j.Hosts != 1 {
				return fmt.Errorf("%s needs %d ranks on this host, and mpirun started %d on %s", asked.flags, asked.count, j.Size, words.Count(j.Hosts, "host"))
			}
			return nil
		})
	case launch.Size > 1 || launcher.DetectMPI().Launched():
		if t.bootstrap == job.MPI {
			return t.after(func(r rank) error { return cannotMultiply(v, r.job, asked) })
		}
	case needsMpirun(v, t.bootstrap):
		return task{alone: func() error { return runThroughMpirun(v, t, asked) }}
	}
	return task{alone: func() error {
		return passedOn(spawn.Run(spawn.Options{
			Count: asked.count, GPUs: gpu.UUIDs,
			Job:   job.Options{Bootstrap: t.bootstrap, StartupTimeout: t.startupTimeout, WithExitCode: c.recode},
			Stdin: v.stdin, Stdout: v.stdout, Stderr: v.stderr, Say: v.say,
		}))
	}}
}

// needsMpirun reports whether the ranks of -g must be an MPI job, as they must on host memory.
func needsMpirun(v *values, bootstrap string) bool {
	if bootstrap != job.Auto {
		return bootstrap == job.MPI
	}
	return os.Getenv("GOCOMM_MPIRUN") != "" || v.String("backend") != backend.NCCL && gpu.Absent()
}

func cannotMultiply(v *values, j *job.Job, asked localRanks) error {
	return fault.Usage.Errorf("%s cannot add ranks to an MPI job, which host memory and --bootstrap mpi need; the same job is: %s",
		asked.flags, j.Launch.LineFor(v.App.Name+" -g 1", j.Hosts, (j.Size+j.Hosts-1)/j.Hosts*max(asked.count, 1)))
}

// after returns a task that runs on every rank once a condition has passed.
func (t task) after(condition func(r rank) error) task {
	run := t.onEveryRank
	t.onEveryRank = func(r rank) error {
		if err := condition(r); err != nil {
			return err
		}
		return run(r)
	}
	return t
}
