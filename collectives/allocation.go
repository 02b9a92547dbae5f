package collectives

import (
	"fmt"

	"gocomm/internal/backend"
)

// allocation is the memory that a buffer shares with its slices, and a tensor with its pieces.
type allocation struct {
	memory  backend.Memory // nil once freed
	base    uintptr
	size    int64 // in bytes
	session *session
	// used and written are the last asynchronous calls that used and that wrote it, on one communicator.
	used, written Request
	// aliases counts the results that are this memory itself, as with one rank. Each may be freed once.
	aliases int
	named   bool
	// wrapped means that the program owns the memory, and exposed that it knows the address.
	wrapped, exposed bool
}

// allocate returns memory whose contents are undefined.
func (c *Comm) allocate(bytes int64) (*allocation, error) {
	memory, err := c.backend.Alloc(bytes)
	if err != nil {
		return nil, err
	}
	return c.newAllocation(memory, bytes), nil
}

func (c *Comm) newAllocation(memory backend.Memory, bytes int64) *allocation {
	return &allocation{memory: memory, base: memory.Address(), size: bytes, session: c.session}
}

// check says why the memory of a "buffer" or a "tensor" cannot be used, or returns nil.
func (a *allocation) check(holder string) error {
	if a != nil && a.memory != nil && !a.session.ended.Load() {
		return nil
	}
	return a.whyUnusable(holder)
}

func (a *allocation) whyUnusable(holder string) error {
	switch {
	case a == nil:
		return fmt.Errorf("the %s is missing", holder)
	case a.session.ended.Load():
		return errEnded
	default:
		return fmt.Errorf("the %s has been freed", holder)
	}
}

// waitForOtherComm waits until no communicator but c is using the memory. c's own calls run in order.
func (a *allocation) waitForOtherComm(c *Comm) error {
	if a == nil || a.used.comm == nil || a.used.comm == c {
		return nil
	}
	return a.used.Wait()
}

// release frees the memory, as soon as no call is using it.
func (a *allocation) release() error {
	memory := a.memory
	a.memory = nil
	if a.exposed {
		a.session.forget(a)
	}
	if a.used.finished() {
		return memory.Free()
	}
	a.session.freeAfter(a.used, memory)
	return nil
}
