package collectives

import (
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

// do makes a blocking call. Its cost shows beside MPI's smallest calls, so it has no closure and copies little.
func (c *Comm) do(call *Call) error {
	err := call.waitForOtherComms(c)
	if err == nil {
		c.mu.Lock()
		if c.latest.is(call) && c.usable() == nil {
			err = c.repeater.Repeat()
		} else {
			err = c.bindAndDo(call)
		}
		c.mu.Unlock()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call.routine, err)
	}
	return nil
}

func (c *Comm) bindAndDo(call *Call) error {
	if err := c.usable(); err != nil {
		return err
	}
	if call.sendsTo(c.rank) != call.receivesFrom(c.rank) {
		return errUnpaired
	}
	var bound backend.Call
	if err := c.bind(call, &bound, 0); err != nil || bound.Count == 0 {
		return err
	}
	if err := c.doBound(bound); err != nil {
		return err
	}
	if c.repeater != nil && call.routine != routine.SendRecv && call.routine != routine.AllToAllV && call.send.isLive() && call.recv.isLive() {
		c.latest = latestCall{true, call.routine, call.op, call.root, *call.send, *call.recv}
	}
	return nil
}

// doBound is the only caller of the backend's Do, since Repeat follows the latest one.
func (c *Comm) doBound(bound backend.Call) error {
	c.latest = latestCall{}
	return c.backend.Do(bound)
}

// latestCall is a communicator's last blocking call, if it had two live buffers, and no peers or counts. On host
// memory, a loop that repeats a collective checks it once.
type latestCall struct {
	valid      bool
	routine    routine.Routine
	op         Op
	root       int
	send, recv Buffer
}

func (l *latestCall) is(call *Call) bool {
	return l.valid && call.routine == l.routine && call.op == l.op && call.root == l.root &&
		call.send != nil && *call.send == l.send && l.send.memory != nil &&
		call.recv != nil && *call.recv == l.recv && l.recv.memory != nil
}

func (b *Buffer) isLive() bool { return b != nil && b.allocation != nil && b.memory != nil }
