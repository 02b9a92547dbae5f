package collectives

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gocomm/internal/backend"
)

// pollInterval leaves nearly all of a shared core to the program.
const pollInterval = 200 * time.Microsecond

// session is what the communicators and buffers of one world.Run share. Its goroutine polls their
// asynchronous calls, since MPI makes no progress by itself.
type session struct {
	ended         atomic.Bool
	wake, stopped chan struct{}

	mu           sync.Mutex // whoever holds it must not wait for a communicator's
	comms        []*Comm
	pendingFrees []pendingFree
	freeErr      error
	// exposed is the live memory whose address the program knows: what it has wrapped, or taken a pointer to.
	exposed map[*allocation]struct{}
}

// pendingFree is memory that was freed while a call was using it.
type pendingFree struct {
	user   Request
	memory backend.Memory
}

func newSession() *session {
	s := &session{wake: make(chan struct{}, 1), stopped: make(chan struct{}), exposed: map[*allocation]struct{}{}}
	go func() {
		defer close(s.stopped)
		for !s.ended.Load() {
			<-s.wake
			for busy := true; busy && !s.ended.Load(); busy = s.poll() {
				time.Sleep(pollInterval)
			}
		}
	}()
	return s
}

func (s *session) wakePoller() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// poll reports whether there is more to do.
func (s *session) poll() (busy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.comms {
		for !c.last().finished() {
			if done, err := c.oldest().poll(); !done {
				busy = busy || err == nil // the backend keeps an error for the handle
				break
			}
		}
	}
	s.freeFinished()
	return busy
}

func (s *session) freeAfter(user Request, memory backend.Memory) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pendingFrees = append(s.pendingFrees, pendingFree{user, memory})
	s.wakePoller()
}

func (s *session) freeFinished() {
	s.pendingFrees = slices.DeleteFunc(s.pendingFrees, func(o pendingFree) bool {
		finished := o.user.finished()
		if finished {
			s.freeErr = errors.Join(s.freeErr, o.memory.Free())
		}
		return finished
	})
}

func (s *session) join(b backend.Comm, checksShapes bool) *Comm {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &Comm{backend: b, session: s, rank: b.Rank(), size: b.Size(), checksShapes: checksShapes, buffers: map[Named]*namedBuffer{}}
	c.repeater, _ = b.(backend.Repeater)
	c.findGPU()
	s.comms = append(s.comms, c)
	return c
}

func (s *session) leave(c *Comm) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.comms = slices.DeleteFunc(s.comms, func(other *Comm) bool { return other == c })
}

// drain waits for the calls that the program has left unfinished.
func (s *session) drain() (err error) {
	s.mu.Lock()
	comms := slices.Clone(s.comms)
	s.mu.Unlock()
	for _, c := range comms {
		err = errors.Join(err, c.last().Wait())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeFinished()
	for a := range s.exposed {
		if a.wrapped && a.used.finished() { // so that Go can collect a slice
			err = errors.Join(err, a.memory.Free())
		}
	}
	return errors.Join(err, s.freeErr)
}

// end returns once the goroutine has made its last MPI call.
func (s *session) end() {
	s.ended.Store(true)
	s.wakePoller()
	<-s.stopped
}
