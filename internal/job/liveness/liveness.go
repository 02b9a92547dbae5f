// Package liveness is a TCP channel on which the ranks of a stuck job find out who is still there, and
// choose a coordinator to report it. Once it is set up, it does not use the control plane.
//
// Each rank listens, and holds one idle keep-alive connection to the next rank. That proves at start-up
// that the channel works, and breaks if the next rank dies. Nothing else is sent until a rank aborts. It
// then alerts some lower ranks, and the one that reaches no lower rank polls them all.
package liveness

import (
	"context"
	"net"
	"sync"
	"time"

	"gocomm/internal/fault"
	"gocomm/internal/job/wire"
)

// Status is what a rank says of itself.
type Status struct {
	Phase       string
	Progressing bool
	// Failure is an error that it has yet to tell the others.
	Failure *Cause
}

// Cause is an error in a form that can be sent.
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
	// OnAbort says that the job is ending. It should call Abort, unless the rank already has.
	OnAbort    func(cause error)
	OnNextDied func()
}

type kind int

const (
	keepAlive kind = iota
	alert
	poll
	exit
)

type request struct {
	Kind  kind
	Cause Cause
}

type reply struct {
	Status
	Coordinating bool
}

// Channel is one rank's end.
type Channel struct {
	listener  net.Listener
	rank      int
	directory Directory
	hooks     Hooks

	open           context.Context
	close          context.CancelFunc
	previousJoined chan struct{}
	final          chan Cause

	mu                   sync.Mutex
	polled, coordinating bool
	keepAlives           []*wire.Conn
}

// Listen opens a port, on loopback alone if all ranks share a network namespace.
func Listen(hostname string, oneNamespace bool) (*Channel, wire.Endpoint, error) {
	listener, endpoint, err := wire.ListenOnAnyPort(hostname, oneNamespace)
	if err != nil {
		return nil, endpoint, err
	}
	c := &Channel{listener: listener, previousJoined: make(chan struct{}, 1), final: make(chan Cause, 1)}
	c.open, c.close = context.WithCancel(context.Background())
	return c, endpoint, nil
}

// Close tells the previous rank that this one has not died, and stops answering.
func (c *Channel) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close()
	for _, previous := range c.keepAlives {
		_ = previous.Send("goodbye") // it may have left first
		_ = previous.Close()
	}
	_ = c.listener.Close()
}

// call returns an open connection only for a keep-alive.
func (c *Channel) call(ctx context.Context, rank int, r request, delay time.Duration) (*wire.Conn, reply, error) {
	callee, answer, err := wire.Call[reply](ctx, c.directory.routes(c.rank, rank), delay, c.directory.token(rank), r)
	if err == nil && r.Kind != keepAlive {
		_ = callee.Close()
	}
	return callee, answer, err
}

func (c *Channel) answer(socket net.Conn) {
	var r request
	caller, err := wire.Answer(socket, c.directory.token(c.rank), &r)
	if err != nil {
		return
	}
	err = caller.Send(reply{Status: c.hooks.Status(), Coordinating: c.record(r)})
	if err == nil && r.Kind == keepAlive {
		c.hold(caller)
		return
	}
	_ = caller.Close()
	if r.Kind != keepAlive {
		c.hooks.OnAbort(r.Cause.Err())
	}
}

// record notes that another rank coordinates, and returns whether this one already does.
func (c *Channel) record(r request) (coordinating bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.polled = c.polled || r.Kind == poll || r.Kind == exit
	if r.Kind == exit {
		trySend(c.final, r.Cause)
	}
	return c.coordinating
}

func trySend[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
