package collectives

import (
	"runtime"

	"gocomm/internal/backend"
)

// Handle is an asynchronous tensor operation that has started. It may be copied, and used from any
// goroutine, any number of times. It need not be waited for.
type Handle struct {
	asyncCall
	result *Tensor
}

// Wait returns the operation's result once this rank's part is done.
func (h Handle) Wait() (*Tensor, error) {
	if err := h.wait(); err != nil {
		return nil, err
	}
	return h.result, nil
}

// Done reports, without waiting for another rank, whether the operation has finished. An error means
// that it never will.
func (h Handle) Done() (bool, error) {
	done, err := h.poll()
	if !done {
		runtime.Gosched() // on one core, a loop around Done would starve a goroutine that holds the communicator
	}
	return done, err
}

// asyncCall is a call that a communicator has started. The zero value has finished.
type asyncCall struct {
	comm    *Comm
	request backend.Request
}

func (c *Comm) last() asyncCall { return asyncCall{c, backend.Request(c.started.Load())} }

// oldest returns the first call that is not known to have finished, or the last if all have.
func (c *Comm) oldest() asyncCall {
	return asyncCall{c, backend.Request(min(c.finished.Load()+1, c.started.Load()))}
}

func (t asyncCall) finished() bool {
	return t.comm == nil || t.comm.finished.Load() >= uint64(t.request)
}

func (t asyncCall) wait() error {
	if t.finished() {
		return nil
	}
	t.comm.mu.Lock()
	defer t.comm.mu.Unlock()
	_, err := t.update(func() (bool, error) {
		err := t.comm.backend.Wait(t.request)
		return err == nil, err
	})
	return err
}

// poll skips a communicator that is in use, since its user is already making progress on its calls.
func (t asyncCall) poll() (bool, error) {
	if t.finished() || !t.comm.mu.TryLock() {
		return t.finished(), nil
	}
	defer t.comm.mu.Unlock()
	return t.update(func() (bool, error) { return t.comm.backend.Poll(t.request) })
}

// update records what the backend says of the call. The caller holds the communicator.
func (t asyncCall) update(ask func() (bool, error)) (bool, error) {
	if t.finished() {
		return true, nil
	}
	if err := t.comm.usable(); err != nil {
		return false, err
	}
	done, err := ask()
	if done {
		t.comm.finished.Store(uint64(t.request))
	}
	return done, err
}
