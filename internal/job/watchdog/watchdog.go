// Package watchdog ends a job that has stopped making progress.
package watchdog

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"gocomm/internal/fault"
)

const (
	// tick is long so that the watchdog seldom takes the core from a timed loop.
	tick = 250 * time.Millisecond
	// killDelay is how long a launcher needs to end the other ranks once one has aborted.
	killDelay = 3 * time.Second
)

// Watchdog watches one rank.
type Watchdog struct {
	pulse *atomic.Uint32
	stop  chan struct{}

	mu      sync.Mutex
	stagger time.Duration
	phase   string
	limit   time.Duration
	idle    time.Duration
	failure error
}

// Start calls expire, once and on another goroutine, when a limit passes. Higher ranks wait longer,
// so that the lowest one still running prints the error and ends the others before they print it too.
func Start(rank int, expire func(error)) *Watchdog {
	w := newWatchdog(rank)
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-w.stop:
				return
			case <-ticker.C:
				if err := w.advance(); err != nil {
					expire(err)
					return
				}
			}
		}
	}()
	return w
}

func newWatchdog(rank int) *Watchdog {
	return &Watchdog{pulse: new(atomic.Uint32), stagger: Stagger(rank), stop: make(chan struct{})}
}

// Stagger returns how long a rank delays a message that a lower rank may be about to print.
func Stagger(rank int) time.Duration { return killDelay * time.Duration(min(bits.Len(uint(rank)), 4)) }

// SetStagger is for ranks that have a quicker way to choose which one prints the error.
func (w *Watchdog) SetStagger(delay time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stagger = delay
}

// State returns what the rank is doing, whether it has made progress in the last tick or two, and the
// error that it is failing with.
func (w *Watchdog) State() (phase string, progressing bool, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.phase, w.idle <= tick, w.failure
}

// Expect names what the rank does next, and how long it may go without progress. 0 is no limit.
func (w *Watchdog) Expect(phase string, limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.phase, w.limit, w.idle = phase, limit, 0
}

// Failing says that this rank is waiting to tell the others of an error. They may be blocked in a
// call that it has left, so the watchdog soon expires with that error, unless Failing(nil) comes first.
func (w *Watchdog) Failing(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle, w.failure = 0, err
}

// Beat reports progress.
func (w *Watchdog) Beat() { w.pulse.Store(1) }

// Pulse returns a flag that C code sets to 1 in place of calling Beat.
func (w *Watchdog) Pulse() *atomic.Uint32 { return w.pulse }

// Stop ends the watch.
func (w *Watchdog) Stop() { close(w.stop) }

// advance counts ticks instead of reading a clock, so time spent suspended does not count.
func (w *Watchdog) advance() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pulse.Swap(0) != 0 {
		w.idle = 0
		return nil
	}
	w.idle += tick
	switch {
	// The others time out after the limit, so a rank that knows the cause must come well before it.
	case w.failure != nil && (w.idle > killDelay+w.stagger || w.limit > 0 && w.idle > w.limit/2):
		return w.failure
	case w.failure == nil && w.limit > 0 && w.idle-w.stagger > w.limit:
		return fault.Timeout.Errorf("timeout: no progress for %g s in %s", w.limit.Seconds(), w.phase)
	}
	return nil
}
