package watchdog

import (
	"errors"
	"testing"
	"time"

	"gocomm/internal/fault"
)

// timeToExpire returns how long the watchdog takes to expire, up to an hour, and its error.
func timeToExpire(w *Watchdog) (time.Duration, error) {
	for waited := tick; waited < time.Hour; waited += tick {
		if err := w.advance(); err != nil {
			return waited, err
		}
	}
	return time.Hour, nil
}

func TestLowerRanksExpireFirst(t *testing.T) {
	for rank, want := range map[int]time.Duration{0: 10 * time.Second, 1: 13 * time.Second, 3: 16 * time.Second, 5000: 22 * time.Second} {
		w := newWatchdog(rank)
		w.Expect("a test", 10*time.Second)
		if got, err := timeToExpire(w); got != want+tick || fault.CodeOf(err) != fault.Timeout {
			t.Errorf("rank %d: %v after %v", rank, err, got)
		}
	}
}

func TestBeatsKeepItQuiet(t *testing.T) {
	w := newWatchdog(0)
	w.Expect("a test", time.Second)
	for i := range 100 {
		if i%5 == 0 {
			w.Beat()
		}
		if err := w.advance(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFailureExpiresEvenWithNoLimit(t *testing.T) {
	w, cause := newWatchdog(0), errors.New("cause")
	w.Expect("a test", 0)
	w.Failing(cause)
	if got, err := timeToExpire(w); got != killDelay+tick || !errors.Is(err, cause) {
		t.Errorf("%v after %v", err, got)
	}
	w.Failing(nil)
	if _, err := timeToExpire(w); err != nil {
		t.Error(err)
	}
}
