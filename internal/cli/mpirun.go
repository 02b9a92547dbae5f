package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"gocomm/internal/backend/gpu"
	"gocomm/internal/fault"
	"gocomm/internal/job/deadline"
	"gocomm/internal/job/launcher"
	"gocomm/internal/job/spawn"
	"gocomm/internal/results/writer"
)

// orphanWait is how long a process that outlives mpirun may hold its output open.
const orphanWait = 5 * time.Second

// passedOn is the exit code of ranks that have already said what went wrong.
type passedOn fault.Code

func (p passedOn) Error() string { return fmt.Sprintf("the ranks ended with exit code %d", int(p)) }

// runThroughMpirun runs the ranks of -g as an MPI job, and marks their files as incomplete if they never
// got that far.
func runThroughMpirun(v *values, t task, asked localRanks) error {
	ranks := asked.count
	if ranks == spawn.All {
		gpus, err := deadline.Get(deadline.After(t.startupTimeout), gpu.UUIDs)
		if err != nil {
			return fault.Usage.Errorf("%s starts a rank for each GPU, but %w. Give -g a number", asked.flags, err)
		}
		ranks = len(gpus)
	}
	files := v.StringSlice("output")
	var before os.FileInfo
	if len(files) > 0 {
		before, _ = os.Stat(files[0])
	}
	err := runMpirun(v, ranks)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s starts %d ranks: %w", asked.flags, ranks, err)
	if len(files) == 0 || errors.Is(err, passedOn(fault.Usage)) {
		return err
	}
	if now, _ := os.Stat(files[0]); now == nil || os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) {
		saver := &writer.Saver{Stdout: io.Discard, Stderr: v.stderr}
		if saveErr := errors.Join(t.onStart(saver), saver.Save(err)); saveErr != nil {
			v.say(saveErr)
		}
	}
	return err
}

// runMpirun passes signals on, and reports them itself: MPICH's mpirun often exits with 0 after one.
func runMpirun(v *values, ranks int) error {
	mpirun, err := launcher.LocalCommand(ranks, os.Args)
	if err != nil {
		return err
	}
	mpirun.Stdout, mpirun.Stderr, mpirun.WaitDelay = v.stdout, v.stderr, orphanWait
	if v.IsSet("output") || v.IsSet("output_file") { // mpirun would end the job at a closed pipe
		mpirun.Stdout, mpirun.Stderr = writer.IgnoreBrokenPipe(v.stdout), writer.IgnoreBrokenPipe(v.stderr)
	}
	// Otherwise mpirun gets no stdin, since it would swallow the input of a script's loop.
	if slices.ContainsFunc([]string{v.String("patternfile"), v.String("baseline")}, mayBeStdin) {
		mpirun.Stdin = v.stdin
	}
	signals := fault.StopSignals()
	if err := mpirun.Start(); err != nil {
		return err
	}
	done := make(chan error)
	go func() { done <- mpirun.Wait() }()
	var stopped error
	for {
		select {
		case received := <-signals:
			stopped = fault.StoppedBy(received)
			_ = mpirun.Process.Signal(syscall.SIGTERM) // it may have ended already
		case err := <-done:
			return outcomeOf(mpirun.ProcessState, stopped, err)
		}
	}
}

func mayBeStdin(name string) bool {
	return name == "-" || strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/")
}

func outcomeOf(state *os.ProcessState, stopped, waitErr error) error {
	if stopped != nil {
		return stopped
	}
	if state == nil || state.Success() {
		return waitErr
	}
	if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return fault.StoppedBy(status.Signal())
	}
	return passedOn(state.ExitCode())
}
