// Package liveness is a side channel over TCP on which the ranks of a stuck job find out who is still
// there, and choose one of them to say so. It needs nothing of MPI once it is set up.
//
// Each rank listens, and holds one idle connection to the next rank: the tether, which proves at
// start-up that the channel works, and breaks if that rank dies. Nothing else is sent until a rank
// raises an alarm with the ranks senior to it. The one that finds no senior calls the roll.
package liveness

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"gocomm/internal/fault"
)

// Status is what a rank says of itself.
type Status struct {
	Phase string
	// Moving is whether it has made progress of late.
	Moving bool
	// Failure is an error that it has yet to tell the others.
	Failure *Cause
}

// Cause is an error in a form that travels.
type Cause struct {
	Code    fault.Code
	Message string
}

// CauseOf returns nil for nil.
func CauseOf(err error) *Cause {
	if err == nil {
		return nil
	}
	return &Cause{fault.CodeOf(err), err.Error()}
}

// Err returns the error again.
func (c Cause) Err() error { return c.Code.Errorf("%s", c.Message) }

// Hooks are how the channel reaches its rank. They are called on other goroutines.
type Hooks struct {
	Status func() Status
	// Alarm says that the job is ending. It should call Raise, unless the rank already has.
	Alarm func(cause error)
	// Lost says that the next rank has died.
	Lost func()
}

type kind int

const (
	tether kind = iota
	alarm
	roll
	dismissal
)

type request struct {
	Kind  kind
	Cause Cause
}

type reply struct {
	Status
	Calling bool // the roll, itself
	line    *line
}

// Channel is one rank's end.
type Channel struct {
	listener net.Listener
	rank     int
	book     Book
	hooks    Hooks

	open     context.Context
	close    context.CancelFunc
	tethered chan struct{}
	verdict  chan Cause

	mu              sync.Mutex
	called, calling bool
	holders         []*line
}

// Listen opens a port, on loopback alone if all ranks share a network stack.
func Listen(hostname string, oneStack bool) (*Channel, Seat, error) {
	seat := Seat{Machine: Machine{Name: hostname, Stack: Stack()}}
	address := netip.AddrPortFrom(loopback, 0).String()
	if !oneStack {
		address, seat.Addresses = ":0", ownAddresses()
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, seat, err
	}
	seat.Port = netip.MustParseAddrPort(listener.Addr().String()).Port()
	c := &Channel{listener: listener, tethered: make(chan struct{}, 1), verdict: make(chan Cause, 1)}
	c.open, c.close = context.WithCancel(context.Background())
	return c, seat, nil
}

// Close tells the previous rank that this one has not died, and stops answering.
func (c *Channel) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close()
	for _, l := range c.holders {
		_, _ = l.Write([]byte{goodbye}) // it may have left first
		_ = l.Close()
	}
	_ = c.listener.Close()
}

func (c *Channel) serve() {
	for {
		conn, err := c.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, for now
			time.Sleep(routeGap)
		default:
			go c.answer(&line{Conn: conn, token: c.book.Token, callee: c.rank})
		}
	}
}

func (c *Channel) answer(l *line) {
	r, err := l.hear()
	if err == nil {
		err = send(l, reply{Status: c.hooks.Status(), Calling: c.note(r)})
	}
	if err == nil && r.Kind == tether {
		c.hold(l)
		return
	}
	_ = l.Close()
	if r.Kind != tether {
		c.hooks.Alarm(r.Cause.Err())
	}
}

// note records that another rank has taken charge, and returns whether this one had already.
func (c *Channel) note(r request) (calling bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.called = c.called || r.Kind == roll || r.Kind == dismissal
	if r.Kind == dismissal {
		offer(c.verdict, r.Cause)
	}
	return c.calling
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
