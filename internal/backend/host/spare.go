package host

// #include "loop.h"
import "C"

import "gocomm/internal/backend/host/hostmem"

// reserveSpare returns the address of scratch memory, which is kept for later calls.
func (c *comm) reserveSpare(bytes int64) (address C.uintptr_t, err error) {
	if c.spare == nil || int64(len(c.spare.Bytes)) < bytes {
		if err := c.dropSpare(); err != nil {
			return 0, err
		}
		c.spare, err = hostmem.Map(bytes, c.tuned)
		if err != nil {
			return 0, err
		}
	}
	return C.uintptr_t(memory{c.spare}.Address()), nil
}

// dropSpare leaves alone what a started call may be using.
func (c *comm) dropSpare() error {
	spare := c.spare
	if spare == nil || c.queue.begun {
		return nil
	}
	c.spare = nil
	return spare.Unmap()
}
