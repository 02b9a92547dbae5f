package cli

import (
	"errors"
	"io"
	"os"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/watchdog"
	"gocomm/internal/results/writer"
)

// rank is what a task gets on each rank of a job.
type rank struct {
	job    *job.Job
	stdout io.Writer
	saver  *writer.Saver
}

// runJob runs a task on every rank, and returns the exit code. setupErr is what is wrong with the
// command line. The ranks join even then, so that the ranks can report it once.
func (c command) runJob(std stdio, t task, setupErr error) fault.Code {
	launch := launcher.Detect()
	if setupErr != nil {
		t = task{startupTimeout: job.DefaultStartupTimeout}
		if !launch.PrefersMPI() { // the variables may be left over, with no other rank to wait for
			t.startupTimeout = 5 * time.Second
		}
	}
	if std.stdout == os.Stdout { // to which the libraries write their logs
		var err error
		std.stdout, err = writer.ClaimStdout(c.standsInFor != "") // scripts grep nccl-tests' stdout for NCCL's log
		setupErr = errors.Join(setupErr, err)
	}
	saver := &writer.Saver{Stdout: std.stdout, Stderr: std.stderr}
	if setupErr == nil && launch.Rank == 0 {
		setupErr = t.start(saver)
	}
	if t.bootstrap == job.MPI && launch.LacksPMI() && launch.Size > 1 && launch.Rank == 0 { // Open MPI 4 exits without returning an error
		std.say("note: if MPI fails to start, give srun --mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH, Intel MPI)")
	}
	j, err := job.Start(job.Options{Bootstrap: t.bootstrap, StartupTimeout: t.startupTimeout, OnAbort: saver.Abort, WithExitCode: c.recode})
	switch {
	case err == nil:
	case setupErr != nil:
		return c.failToStart(std, launch, saver, setupErr)
	default:
		return c.failToStart(std, launch, saver, err)
	}
	switch { // under an unknown launcher, a process learns its rank only now
	case j.Rank != 0:
		saver.OnExit(nil)
	case launch.Rank != 0 && setupErr == nil:
		setupErr = t.start(saver)
	}
	if setupErr == nil {
		err = t.onEveryRank(rank{j, std.stdout, saver})
	} else {
		err = setupErr
	}
	err = c.agreeAndSave(j, saver, err)
	if finishErr := j.Finish(); finishErr != nil && err == nil {
		return failAlone(std, launch, finishErr)
	}
	return fault.CodeOf(err)
}

// agreeAndSave returns the same outcome on all ranks. Rank 0 prints it, and saves the results.
func (c command) agreeAndSave(j *job.Job, saver *writer.Saver, own error) error {
	printed := fault.CodeOf(own) == fault.WrongData // when it was found
	err := j.Agree(own)
	if err == nil {
		err = j.Agree(saver.Save(nil))
	}
	switch {
	case j.Rank != 0:
	case err == nil:
		saver.DiscardPrevious()
	default:
		c.saveFailure(saver, err, !printed)
	}
	return err
}

// saveFailure records an error in the output files. Bad usage leaves them as they were before the run.
func (c command) saveFailure(saver *writer.Saver, err error, reports bool) {
	saver.Abort(err, reports)
	if fault.CodeOf(err) == fault.CodeOf(c.recode(fault.Usage.Errorf("bad usage"))) {
		saver.RestorePrevious()
	}
}

func (c command) failToStart(std stdio, launch launcher.Launch, saver *writer.Saver, err error) fault.Code {
	err = c.recode(err)
	c.saveFailure(saver, err, false)
	return failAlone(std, launch, err)
}

// start runs onStart, which may wait for a file or for stdin, under the start-up timeout.
func (t task) start(saver *writer.Saver) error {
	if t.onStart == nil {
		return nil
	}
	watch := watchdog.Start(0, func(err error) {
		saver.Abort(err, true)
		os.Exit(int(fault.CodeOf(err)))
	})
	defer watch.Stop()
	watch.Expect("start-up, opening the files", t.startupTimeout)
	return t.onStart(saver)
}

// recording returns the onStart of a command that measures, and saves a document of this kind.
func (v *values) recording(kind string, to writer.Destination) func(*writer.Saver) error {
	return func(saver *writer.Saver) error {
		if err := v.inputsApart(to); err != nil {
			return err
		}
		recorder, err := writer.NewRecorder(saver.Stdout, saver.Stderr, to.Format, to.Files)
		if err != nil {
			return err
		}
		return saver.Record(recorder, kind, to)
	}
}

// failAlone reports an error that the ranks cannot share, because they are not connected.
func failAlone(std stdio, launch launcher.Launch, err error) fault.Code {
	job.ReportAlone(launch, err, std.say)
	return fault.CodeOf(err)
}
