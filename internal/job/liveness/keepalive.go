package liveness

import (
	"context"
	"time"

	"gocomm/internal/job/wire"
)

const (
	// joinTimeout is what start-up loses where a firewall drops the channel's packets.
	joinTimeout = 2 * time.Second
	// launcherDelay lets a launcher that ends the job when a rank dies do so first.
	launcherDelay = 3 * time.Second
)

// Join starts answering, and reports whether this rank and the ones beside it reach each other.
// Unless that holds for all ranks, silence proves nothing, and all must Close.
func (c *Channel) Join(rank int, directory Directory, hooks Hooks) bool {
	c.rank, c.directory, c.hooks = rank, directory, hooks
	go wire.Serve(c.listener, c.answer)
	timeout := time.After(joinTimeout)
	next, err := c.dialNext()
	if err != nil {
		return false
	}
	go c.watch(next)
	select { // once this rank spins in MPI on its one core, it is slow to answer
	case <-c.previousJoined:
		return true
	case <-timeout:
		return false
	}
}

func (c *Channel) dialNext() (*wire.Conn, error) {
	ctx, cancel := context.WithTimeout(c.open, joinTimeout)
	defer cancel()
	next, _, err := c.call(ctx, (c.rank+1)%len(c.directory.Ports), request{Kind: keepAlive}, 0)
	return next, err
}

// hold keeps the previous rank's connection until Close.
func (c *Channel) hold(previous *wire.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keepAlives = append(c.keepAlives, previous)
	trySend(c.previousJoined, struct{}{})
}

// watch waits for the connection to break. A firewall may break it too, so the next rank is dead only
// if its port has closed.
func (c *Channel) watch(next *wire.Conn) {
	var err error
	for err == nil && !c.awaitGoodbye(next) {
		select {
		case <-c.open.Done():
			return
		case <-time.After(launcherDelay):
		}
		next, err = c.dialNext()
	}
	if stateOf(err) == Exited && c.open.Err() == nil {
		c.hooks.OnNextDied()
	}
}

func (c *Channel) awaitGoodbye(next *wire.Conn) (received bool) {
	defer context.AfterFunc(c.open, func() { _ = next.Close() })()
	err := next.Receive(new(string))
	_ = next.Close()
	return err == nil
}
