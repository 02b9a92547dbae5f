package host

// #include "loop.h"
import "C"

import (
	"gocomm/internal/backend"
	"gocomm/internal/backend/host/hostmem"
	"gocomm/internal/coll/routine"
)

// spareAlignment suits every element type, and the vectorised reductions.
const spareAlignment = 64

// spareBytes returns the spare memory that a call without chunks takes on this rank.
func (c *comm) spareBytes(call backend.Call) int64 {
	var bytes int64
	switch {
	case call.Routine == routine.AllToAllV: // a count and an offset for each rank, in each direction
		bytes = 4 * int64(c.Size()) * C.sizeof_int
	case c.mayCrashInPlace(call) && c.Rank() == call.Root && call.Send == call.Recv:
		bytes = call.BlockBytes()
	}
	return (bytes + spareAlignment - 1) / spareAlignment * spareAlignment
}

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
	return C.uintptr_t(byteRange(c.spare.Bytes).Address()), nil
}

// dropSpare leaves alone what a started call may be using.
func (c *comm) dropSpare() error {
	spare := c.spare
	if spare == nil || c.queue.begun {
		return nil
	}
	c.spare = nil
	c.latest.forget()
	return spare.Unmap()
}
