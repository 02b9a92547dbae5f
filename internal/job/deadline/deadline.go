// Package deadline stops waiting for work that may never return, such as a call into a stuck driver.
// The work is abandoned, not stopped, so it must not write to anything that its caller goes on using.
package deadline

import (
	"errors"
	"runtime"
	"time"
)

// ErrPassed is the error of work that was not done in time.
var ErrPassed = errors.New("timed out")

// After returns the deadline that lies a limit from now. A limit of 0 is never reached.
func After(limit time.Duration) time.Time {
	if limit == 0 {
		return time.Now().AddDate(100, 0, 0)
	}
	return time.Now().Add(limit)
}

// Get returns what work does, or ErrPassed.
func Get[T any](until time.Time, work func() (T, error)) (T, error) {
	return await(until, func(run func()) { go run() }, work)
}

// Do is Get for work that has no value.
func Do(until time.Time, work func() error) error {
	_, err := Get(until, noValue(work))
	return err
}

// Thread does its work in order, on one OS thread.
type Thread chan func()

// maxQueued is how much work may queue behind some that is stuck.
const maxQueued = 16

// NewThread returns a thread that ends when it is closed.
func NewThread() Thread {
	t := make(Thread, maxQueued)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for run := range t {
			run()
		}
	}()
	return t
}

// Do is the function Do, on the thread.
func (t Thread) Do(until time.Time, work func() error) error {
	_, err := await(until, func(run func()) { t <- run }, noValue(work))
	return err
}

func noValue(work func() error) func() (struct{}, error) {
	return func() (struct{}, error) { return struct{}{}, work() }
}

func await[T any](until time.Time, start func(run func()), work func() (T, error)) (none T, err error) {
	var value T
	done := make(chan error, 1)
	start(func() {
		var err error
		value, err = work()
		done <- err
	})
	select {
	case err := <-done:
		return value, err
	case <-time.After(time.Until(until)):
		return none, ErrPassed
	}
}
