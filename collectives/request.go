package collectives

import (
	"runtime"

	"gocomm/internal/backend"
)

// Request is an asynchronous call that has started. It may be copied, and used from any goroutine, any
// number of times. It need not be waited for. The zero Request has finished.
type Request struct {
	comm    *Comm
	request backend.Request
}

// Done reports, without waiting for another rank, whether the call has finished. An error means that it
// never will.
func (r Request) Done() (bool, error) {
	done, err := r.poll()
	if !done {
		runtime.Gosched() // on one core, a loop around Done would starve a goroutine that holds the communicator
	}
	return done, err
}

// Handle is a [Request] for a tensor operation, which also has a result.
type Handle struct {
	started Request
	result  *Tensor
}

// Wait returns the operation's result once this rank's part is done.
func (h Handle) Wait() (*Tensor, error) {
	if err := h.started.Wait(); err != nil {
		return nil, err
	}
	return h.result, nil
}

// Done is [Request.Done].
func (h Handle) Done() (bool, error) { return h.started.Done() }

// start begins calls as one request. The caller holds c.
func (c *Comm) start(calls []backend.Call) (Request, error) {
	request, err := c.backend.Start(calls...)
	if err != nil {
		return Request{}, err
	}
	c.started.Store(uint64(request))
	c.session.wakePoller()
	return Request{c, request}, nil
}

func (c *Comm) last() Request { return Request{c, backend.Request(c.started.Load())} }

// oldest returns the first call that is not known to have finished, or the last if all have.
func (c *Comm) oldest() Request {
	return Request{c, backend.Request(min(c.finished.Load()+1, c.started.Load()))}
}

func (r Request) finished() bool {
	return r.comm == nil || r.comm.finished.Load() >= uint64(r.request)
}

// Wait returns once this rank's part of the call is done, and so of every earlier call on its communicator.
func (r Request) Wait() error {
	if r.finished() {
		return nil
	}
	r.comm.mu.Lock()
	defer r.comm.mu.Unlock()
	_, err := r.update(func() (bool, error) {
		err := r.comm.backend.Wait(r.request)
		return err == nil, err
	})
	return err
}

// poll skips a communicator that is in use, since its user is already making progress on its calls.
func (r Request) poll() (bool, error) {
	if r.finished() || !r.comm.mu.TryLock() {
		return r.finished(), nil
	}
	defer r.comm.mu.Unlock()
	return r.update(func() (bool, error) { return r.comm.backend.Poll(r.request) })
}

// pollInTurn is poll, after any call that another goroutine is making on the communicator.
func (r Request) pollInTurn() (bool, error) {
	if r.finished() {
		return true, nil
	}
	r.comm.mu.Lock()
	defer r.comm.mu.Unlock()
	return r.update(func() (bool, error) { return r.comm.backend.Poll(r.request) })
}

// update records what the backend says of the call. The caller holds the communicator.
func (r Request) update(ask func() (bool, error)) (bool, error) {
	if r.finished() {
		return true, nil
	}
	if err := r.comm.usable(); err != nil {
		return false, err
	}
	done, err := ask()
	if done {
		r.comm.finished.Store(uint64(r.request))
	}
	return done, err
}
