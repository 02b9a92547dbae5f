package liveness

import (
	"context"
	"errors"
	"syscall"
	"time"
)

const (
	// joinPatience is what start-up loses where a firewall drops the channel's packets.
	joinPatience = 2 * time.Second
	// launcherTurn lets a launcher that ends the job when a rank dies do so first.
	launcherTurn = 3 * time.Second

	goodbye = '.'
)

// Join starts answering, and reports whether this rank and the ones beside it reach each other.
// Unless that holds for all ranks, silence proves nothing, and all must Close.
func (c *Channel) Join(rank int, book Book, hooks Hooks) bool {
	c.rank, c.book, c.hooks = rank, book, hooks
	go c.serve()
	ctx, cancel := context.WithTimeout(c.open, joinPatience)
	defer cancel()
	l, err := c.tie(ctx)
	if err != nil {
		return false
	}
	go c.watch(l)
	select { // once this rank spins in MPI on its one core, it is slow to answer
	case <-c.tethered:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *Channel) tie(ctx context.Context) (*line, error) {
	next := (c.rank + 1) % len(c.book.Ports)
	answer, err := c.call(ctx, next, request{Kind: tether}, 0)
	return answer.line, err
}

// hold keeps the previous rank's tether until Close.
func (c *Channel) hold(l *line) {
	_ = l.SetDeadline(time.Time{}) // it fails only on a line that is closed
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holders = append(c.holders, l)
	offer(c.tethered, struct{}{})
}

// watch waits for the tether to break. A firewall may break it too, so the rank is dead only if its
// port has closed.
func (c *Channel) watch(l *line) {
	for !c.endsInPeace(l) {
		select {
		case <-c.open.Done():
			return
		case <-time.After(launcherTurn):
		}
		ctx, cancel := context.WithTimeout(c.open, joinPatience)
		var err error
		l, err = c.tie(ctx)
		cancel()
		if errors.Is(err, syscall.ECONNREFUSED) && c.open.Err() == nil {
			c.hooks.Lost()
		}
		if err != nil {
			return
		}
	}
}

func (c *Channel) endsInPeace(l *line) bool {
	defer context.AfterFunc(c.open, func() { _ = l.Close() })()
	n, _ := l.Read(make([]byte, 1))
	_ = l.Close()
	return n == 1
}
