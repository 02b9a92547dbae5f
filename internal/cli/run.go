package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"gocomm/internal/bench"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/watchdog"
	"gocomm/internal/results/writer"
)

// rank is what a task has to work with under a launcher.
type rank struct {
	job    *job.Job
	stdout io.Writer
	end    *ending
}

// runJob starts MPI even for a bad command line, so that the ranks can report it once.
func runJob(std stdio, launch launcher.Launch, t task, usageErr error, recode func(error) error) fault.Code {
	var stdoutErr error
	if std.stdout == os.Stdout { // to which the libraries write their logs
		std.stdout, stdoutErr = writer.ClaimStdout()
	}
	end := ending{stdio: std}
	startup := job.DefaultStartupTimeout
	if usageErr == nil {
		startup = t.startupTimeout
	}
	if usageErr == nil && stdoutErr == nil && launch.Rank == 0 {
		usageErr = t.start(&end)
	}
	if launch.LacksPMI() && launch.Size > 1 && launch.Rank == 0 { // Open MPI 4 exits without returning an error
		std.say("note: if MPI fails to start, give srun --mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH, Intel MPI)")
	}
	j, err := job.Start(job.Options{StartupTimeout: startup, OnAbort: end.report, WithExitCode: recode})
	if err != nil && t.withoutMPI != nil && !launch.Launched() && stdoutErr == nil {
		watchdog.Start(0, func(err error) { os.Exit(int(failAlone(std, launch, err))) }).Expect("reading the hardware", startup)
		if err = t.withoutMPI(std.stdout, err); err == nil {
			return fault.Success
		}
	}
	if err != nil {
		err = recode(cmp.Or(usageErr, err))
		if saveErr := end.close(err); saveErr != nil {
			std.say(saveErr)
		}
		end.settle(err, recode)
		return failAlone(std, launch, err)
	}
	switch { // an unknown launcher leaves a process wrong about its rank until now
	case j.Rank != 0:
		end.save.Store(nil)
	case launch.Rank != 0 && usageErr == nil && stdoutErr == nil:
		usageErr = t.start(&end)
	}
	if err = cmp.Or(usageErr, stdoutErr); err == nil {
		err = t.onEveryRank(rank{j, std.stdout, &end})
	}
	said := fault.CodeOf(err) == fault.WrongData // when it was found
	if err = j.Agree(err); err == nil {
		err = j.Agree(end.close(nil))
	}
	if err != nil && j.Rank == 0 {
		end.report(err, !said)
	}
	if j.Rank == 0 {
		end.settle(err, recode)
	}
	if finishErr := j.Finish(); finishErr != nil && err == nil {
		return failAlone(std, launch, finishErr)
	}
	return fault.CodeOf(err)
}

// start runs onStart, which may wait for a file or for stdin, under the start-up timeout.
func (t task) start(end *ending) error {
	if t.onStart == nil {
		return nil
	}
	watch := watchdog.Start(0, func(err error) {
		end.report(err, true)
		os.Exit(int(fault.CodeOf(err)))
	})
	defer watch.Stop()
	watch.Expect("start-up, opening the files", t.startupTimeout)
	return t.onStart(end)
}

// recording returns the onStart of a command that measures, and saves a document of this kind.
func (v *values) recording(kind string, to writer.Destination) func(*ending) error {
	return func(end *ending) error {
		if err := v.inputsApart(to); err != nil {
			return err
		}
		recorder, err := writer.NewRecorder(end.stdout, end.stderr, to.Format, to.Files)
		if err != nil {
			return err
		}
		return end.record(recorder, kind, to)
	}
}

// recorder returns where this rank's measurements go. They are saved however the job ends.
func (r rank) recorder() bench.Recorder {
	if r.job.Rank != 0 {
		return writer.Discard{}
	}
	return r.end.recorder
}

// failAlone reports an error that the ranks cannot share, because MPI is not running. Usually all
// ranks have it, so rank 0 speaks at once. Another rank speaks only if it outlives rank 0's turn:
// Open MPI would have killed it by then, had a lower rank failed. The other launchers may kill no one,
// so under them only the first rank of a host speaks.
func failAlone(std stdio, launch launcher.Launch, err error) fault.Code {
	if launch.Rank == 0 {
		std.say(err)
		return fault.CodeOf(err)
	}
	if launch.Family != launcher.OpenMPI && launch.LocalRank != 0 {
		time.Sleep(watchdog.Stagger(1))
		return fault.CodeOf(err)
	}
	time.Sleep(watchdog.Stagger(launch.Rank))
	hostname, _ := os.Hostname()
	std.say(fmt.Sprintf("rank %d on %s: %v", launch.Rank, hostname, err))
	return fault.CodeOf(err)
}
