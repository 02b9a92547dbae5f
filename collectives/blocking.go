package collectives

import (
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// do makes a blocking call. Its cost shows beside MPI's smallest calls, so it has no closure and copies little.
func (c *Comm) do(call *Call) error {
	err := call.waitForOtherComms(c)
	if err == nil {
		c.mu.Lock()
		err = c.doLocked(call)
		c.mu.Unlock()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call.routine, err)
	}
	return nil
}

func (c *Comm) doLocked(call *Call) error {
	if err := c.usable(); err != nil {
		return err
	}
	if !c.latest.is(call) {
		if err := c.latest.set(c, call); err != nil {
			return err
		}
	}
	if c.latest.bound.Count == 0 {
		return nil
	}
	return c.backend.Do(c.latest.bound)
}

// latestCall is a communicator's last blocking call, bound. A loop that repeats a collective checks it once.
type latestCall struct {
	bound backend.Call
	// repeatable means that the call had two live buffers, and no peers or counts.
	repeatable bool
	send, recv Buffer
}

func (l *latestCall) is(call *Call) bool {
	return l.repeatable && call.routine == l.bound.Routine && dtype.Op(call.op) == l.bound.Op && call.root == l.bound.Root &&
		call.send != nil && *call.send == l.send && l.send.memory != nil &&
		call.recv != nil && *call.recv == l.recv && l.recv.memory != nil
}

func (l *latestCall) set(c *Comm, call *Call) error {
	l.repeatable = false
	if call.sendsTo(c.rank) != call.receivesFrom(c.rank) {
		return errUnpaired
	}
	if err := c.bind(call, &l.bound, 0); err != nil {
		return err
	}
	if call.routine != routine.SendRecv && call.routine != routine.AllToAllV && call.send.isLive() && call.recv.isLive() {
		l.send, l.recv, l.repeatable = *call.send, *call.recv, true
	}
	return nil
}

func (b *Buffer) isLive() bool { return b != nil && b.allocation != nil && b.memory != nil }
