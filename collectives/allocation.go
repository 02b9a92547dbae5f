package collectives

import (
	"fmt"

	"gocomm/internal/backend"
)

// allocation is the memory that a buffer shares with its slices, and a tensor with its pieces.
type allocation struct {
	memory  backend.Memory // nil once freed
	session *session
	// used and written are the last asynchronous calls that used and that wrote it, on one communicator.
	used, written asyncCall
	// aliases counts the results that are this memory itself, as with one rank. Each may be freed once.
	aliases int
	named   bool
}

// allocate returns memory whose contents are undefined.
func (c *Comm) allocate(bytes int64) (*allocation, error) {
	memory, err := c.backend.Alloc(bytes)
	return &allocation{memory: memory, session: c.session}, err
}

// check says why the memory of a "buffer" or a "tensor" cannot be used, or returns nil.
func (a *allocation) check(holder string) error {
	switch {
	case a == nil:
		return fmt.Errorf("the %s is missing", holder)
	case a.session.ended.Load():
		return errEnded
	case a.memory == nil:
		return fmt.Errorf("the %s has been freed", holder)
	}
	return nil
}

// waitForOtherComm waits until no communicator but c is using the memory. c's own calls run in order.
func (a *allocation) waitForOtherComm(c *Comm) error {
	if a == nil || a.used.comm == c {
		return nil
	}
	return a.used.wait()
}

// release frees the memory, as soon as no call is using it.
func (a *allocation) release() error {
	memory := a.memory
	a.memory = nil
	if a.used.finished() {
		return memory.Free()
	}
	a.session.freeAfter(a.used, memory)
	return nil
}
