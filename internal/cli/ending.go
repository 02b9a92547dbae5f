package cli

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"gocomm/internal/fault"
	"gocomm/internal/results/writer"
)

// ending is how rank 0 finishes its output, whichever goroutine gets there first.
type ending struct {
	stdio
	save         atomic.Pointer[func(cause error) error]
	catchSignals sync.Once

	// These are set by keepPrevious, and used on the main goroutine.
	beforeRun       writer.Snapshot
	discardPrevious func()
	// recorder is set by record, on rank 0.
	recorder *writer.Recorder
}

// saveWith has save called however the job ends, perhaps more than once. A later call replaces it.
func (e *ending) saveWith(save func(cause error) error) {
	e.save.Store(&save)
	e.catchSignals.Do(func() { go e.saveOnSignal(stopSignals()) })
}

// keepPrevious keeps each output file as FILE.previous until the run has succeeded. If the command
// line is refused later, as when it does not suit the job's size, the files are put back.
func (e *ending) keepPrevious(to writer.Destination) (err error) {
	for _, name := range to.Files {
		for _, each := range []string{name, writer.PreviousName(name), writer.IncompleteName(name)} {
			if err := e.beforeRun.Add(each); err != nil {
				return fault.Usage.Errorf("--output: cannot keep the earlier %q: %w", each, err)
			}
		}
	}
	e.discardPrevious, err = to.KeepPrevious()
	return err
}

// record sets the earlier results aside, and has the files say that the run is incomplete.
func (e *ending) record(recorder *writer.Recorder, kind string, to writer.Destination) error {
	if err := e.keepPrevious(to); err != nil {
		return err
	}
	e.recorder = recorder
	e.saveWith(recorder.Close)
	return recorder.MarkIncomplete(kind)
}

// settle does what keepPrevious promised, once the outcome is known. recode is the command's.
func (e *ending) settle(outcome error, recode func(error) error) {
	refused := fault.CodeOf(outcome) == fault.CodeOf(recode(fault.Usage.Errorf("bad usage")))
	measured := e.recorder != nil && e.recorder.HasRows() // a threshold may prove unusable only then
	switch {
	case outcome == nil && e.discardPrevious != nil:
		e.discardPrevious()
	case refused && !measured:
		if err := e.beforeRun.Restore(); err != nil {
			e.say(fmt.Sprintf("cannot put the earlier result back: %v", err))
		}
	}
}

// close saves what has been measured.
func (e *ending) close(cause error) error {
	if save := e.save.Load(); save != nil {
		return (*save)(cause)
	}
	return nil
}

// report prints an error if this rank speaks, and saves what was measured before it.
func (e *ending) report(cause error, speaks bool) {
	if speaks {
		e.say(cause)
	}
	if err := e.close(cause); err != nil {
		e.say(err)
	}
}

// stopSignals catches the signals by which users and schedulers end a job.
func stopSignals() chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGXCPU)
	if !signal.Ignored(syscall.SIGHUP) { // by nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// stoppedBy returns an error whose exit code is the one that a shell gives for the signal.
func stoppedBy(received os.Signal) error {
	number, _ := received.(syscall.Signal)
	return fault.Code(128+number).Errorf("stopped by a signal (%s)", received)
}

// saveOnSignal uses the moment between SIGTERM and SIGKILL. It adds no message of its own, because
// the signal is often the launcher's answer to an error that another rank has printed.
func (e *ending) saveOnSignal(signals chan os.Signal) {
	cause := stoppedBy(<-signals)
	signal.Stop(signals) // a second one ends the process even if saving blocks
	e.report(cause, false)
	os.Exit(int(fault.CodeOf(cause)))
}
