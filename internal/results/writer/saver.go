package writer

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"gocomm/internal/fault"
)

// Saver finishes rank 0's output however the job ends: normally, by an error, by a timeout or by a
// signal. Save and Abort may be called from any goroutine, and the rest only from the main one.
type Saver struct {
	Stdout, Stderr io.Writer
	// Recorder is set by Record.
	Recorder *Recorder

	save         atomic.Pointer[func(cause error) error]
	catchSignals sync.Once

	beforeRun       Snapshot
	discardPrevious func()
}

// OnExit sets the function that saves, which may be called more than once. nil removes it.
func (s *Saver) OnExit(save func(cause error) error) {
	if save == nil {
		s.save.Store(nil)
		return
	}
	s.save.Store(&save)
	s.catchSignals.Do(func() { go s.saveOnSignal(fault.StopSignals()) })
}

// Record keeps each output file as FILE.previous, and marks the file itself as an incomplete run of
// this kind. From then on the recorder's rows are saved on exit.
func (s *Saver) Record(recorder *Recorder, kind string, to Destination) (err error) {
	for _, name := range to.Files {
		for _, each := range []string{name, PreviousName(name), IncompleteName(name)} {
			if err := s.beforeRun.Add(each); err != nil {
				return fault.Usage.Errorf("--output: cannot keep the earlier %q: %w", each, err)
			}
		}
	}
	s.discardPrevious, err = to.KeepPrevious()
	if err != nil {
		return err
	}
	s.Recorder = recorder
	s.OnExit(recorder.Close)
	return recorder.MarkIncomplete(kind)
}

// Save saves what has been measured. cause is the error that ends the run, if any.
func (s *Saver) Save(cause error) error {
	if save := s.save.Load(); save != nil {
		return (*save)(cause)
	}
	return nil
}

// Abort saves what was measured before an error, and prints the error if this rank reports it.
func (s *Saver) Abort(cause error, reports bool) {
	if reports {
		Say(s.Stderr, cause)
	}
	if err := s.Save(cause); err != nil {
		Say(s.Stderr, err)
	}
}

// DiscardPrevious removes the copies that Record made. Call it once the run has succeeded.
func (s *Saver) DiscardPrevious() {
	if s.discardPrevious != nil {
		s.discardPrevious()
	}
}

// RestorePrevious undoes Record, for a command line that was refused after it. It keeps a run that
// has rows, since a threshold may prove unusable only after measuring.
func (s *Saver) RestorePrevious() {
	if s.Recorder != nil && s.Recorder.HasRows() {
		return
	}
	if err := s.beforeRun.Restore(); err != nil {
		Say(s.Stderr, fmt.Sprintf("cannot put the earlier result back: %v", err))
	}
}

// saveOnSignal uses the time between SIGTERM and SIGKILL. It prints no message, because the signal is
// often the launcher's response to an error that another rank has printed.
func (s *Saver) saveOnSignal(signals chan os.Signal) {
	cause := fault.StoppedBy(<-signals)
	// A later signal ends the process even if saving blocks. One that follows at once is the same signal,
	// passed on by the parent of -g.
	time.AfterFunc(time.Second, func() { signal.Stop(signals) })
	s.Abort(cause, false)
	os.Exit(int(fault.CodeOf(cause)))
}
