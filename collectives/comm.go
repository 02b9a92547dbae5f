package collectives

import (
	"errors"
	"sync"
	"sync/atomic"

	"gocomm/internal/backend"
)

var (
	errEnded  = errors.New("world.Run has returned")
	errClosed = errors.New("the communicator is closed")
)

// Comm is a group of ranks. Any goroutine may use it; its calls run one at a time.
type Comm struct {
	backend    backend.Comm
	session    *session
	isWorld    bool
	rank, size int
	gpu        backend.OnGPU    // nil on host memory
	repeater   backend.Repeater // nil on a GPU
	device     int
	// started is the last asynchronous call, and finished the last that is known to be done.
	started, finished atomic.Uint64

	mu           sync.Mutex
	closed       bool
	buffers      map[Named]*namedBuffer
	checksShapes bool
	descriptions backend.Memory // see compareShapes
	token        *Buffer        // see barrierCall
	latest       latestCall

	// These are kept to spare each call an allocation.
	resultShape []int
	group       []backend.Call
	splits      []*backend.Splits
	spans       []span
}

// FromBackend is for package world, which alone can supply its argument. After end, nothing made from
// the communicator can be used. If the program succeeded on all ranks, end also waits for its
// asynchronous operations and closes the communicator.
func FromBackend(b backend.Comm) (comm *Comm, end func(succeeded bool) error) {
	s := newSession()
	c := s.join(b, false)
	c.isWorld = true
	return c, func(succeeded bool) (err error) {
		if succeeded {
			err = s.drain()
		}
		s.end()
		if !succeeded || err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.close()
	}
}

// Rank returns this process's number in c, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return c.size }

// Backend returns "nccl" if c's buffers are on a GPU, and "mpi" if they are in host memory.
func (c *Comm) Backend() string { return c.backend.Info().Backend }

// Split returns a communicator of the ranks that gave the same color, ordered by key and then by
// rank. It is collective. A color is not negative.
func (c *Comm) Split(color, key int) (part *Comm, err error) {
	err = c.use(func() error {
		b, err := c.backend.Split(color, key)
		if err == nil {
			part = c.session.join(b, c.checksShapes)
		}
		return err
	})
	return part, err
}

// Close releases a communicator that came from Split, and its named buffers. It is collective. Other
// buffers and tensors stay usable.
func (c *Comm) Close() error {
	if c.isWorld {
		return errors.New("the communicator of all ranks is closed by world.Run")
	}
	return c.use(c.close)
}

func (c *Comm) close() error {
	c.session.leave(c)
	err := c.backend.Wait(c.last().request)
	if err == nil {
		c.finished.Store(c.started.Load())
		c.session.wakePoller() // to free what those calls kept
	}
	c.closed = true
	for _, b := range c.buffers {
		err = errors.Join(err, b.release())
	}
	if c.descriptions != nil {
		err = errors.Join(err, c.descriptions.Free())
	}
	if c.token != nil {
		err = errors.Join(err, c.token.release())
	}
	return errors.Join(err, c.backend.Close())
}

func (c *Comm) use(work func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.usable(); err != nil {
		return err
	}
	return work()
}

func (c *Comm) usable() error {
	switch {
	case c.session.ended.Load():
		return errEnded
	case c.closed:
		return errClosed
	}
	return nil
}
