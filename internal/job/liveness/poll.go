package liveness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"gocomm/internal/job/wire"
)

// The waits add up to less than 10 s, within which a job that has timed out names the ranks at fault.
const (
	candidateDelay, otherDelay = 500 * time.Millisecond, 3 * time.Second
	// alertTimeout and pollTimeout outlast a lost SYN, which is sent again after a second.
	alertTimeout = 1500 * time.Millisecond
	pollTimeout  = 3 * time.Second
	exitTimeout  = time.Second
	// minorityDelay gives the larger side of a broken network time to report, and to end the job.
	minorityDelay      = 2 * time.Second
	coordinatorTimeout = 20 * time.Second
)

// State is how a rank met the poll.
type State int

// An unresponsive rank is stopped, or its host is down or cut off. An exited one's port is closed.
const (
	Alive State = iota
	Unresponsive
	Exited
)

// Answer is what the poll found of one rank. Only a rank that is alive has a status.
type Answer struct {
	Host  string
	State State
	Status
	coordinating bool
}

// Role is a rank's part in an abort.
type Role int

// The Coordinator prints the job's error, and a Follower has received it. An Isolated rank waited for it in vain.
const (
	Coordinator Role = iota
	Follower
	Isolated
)

// Delay returns how long this rank should put off an abort. Most ranks then hear of it before they start one.
func (c *Channel) Delay() time.Duration {
	switch {
	case c.rank == 0:
		return 0
	case c.directory.isCandidate(c.rank):
		return candidateDelay
	default:
		return otherDelay
	}
}

// Abort tells the job that it must end. It returns the job's one error, which the coordinator makes by
// calling explain with every rank's answer. Call it once.
func (c *Channel) Abort(cause error, explain func(cause error, answers []Answer) error) (Role, error) {
	if c.becomeCoordinator(cause) {
		answers := c.callAll(request{poll, *CauseOf(cause)}, pollTimeout, func(int) bool { return true })
		if !slices.ContainsFunc(answers[:c.rank], func(a Answer) bool { return a.coordinating }) {
			final := explain(cause, answers)
			c.orderExit(final, answers)
			return Coordinator, final
		}
	}
	select {
	case final := <-c.final:
		return Follower, final.Err()
	case <-time.After(coordinatorTimeout):
		return Isolated, cause
	}
}

// becomeCoordinator succeeds if no lower candidate answers, and no other rank has polled this one.
func (c *Channel) becomeCoordinator(cause error) bool {
	c.mu.Lock()
	polled := c.polled
	c.mu.Unlock()
	if polled {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), alertTimeout)
	defer cancel()
	candidates := c.directory.candidatesBelow(c.rank)
	_, err := wire.FirstSuccess(ctx, len(candidates), func(ctx context.Context, i int) error {
		_, _, err := c.call(ctx, candidates[i], request{alert, *CauseOf(cause)}, wire.RouteDelay)
		return err
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.coordinating = err != nil && !c.polled
	return c.coordinating
}

// orderExit sends out the job's error, so that ranks save their results and exit even if the launcher
// cannot reach them.
func (c *Channel) orderExit(final error, answers []Answer) {
	c.callAll(request{exit, *CauseOf(final)}, exitTimeout, func(rank int) bool { return answers[rank].State == Alive })
	unresponsive := slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return a.State != Unresponsive })
	if answers[0].State == Unresponsive && 2*len(unresponsive) > len(answers) {
		time.Sleep(minorityDelay)
	}
}

func (c *Channel) callAll(r request, timeout time.Duration, wanted func(rank int) bool) []Answer {
	answers := make([]Answer, len(c.directory.Ports))
	slots := make(chan struct{}, maxConcurrentCalls())
	var calls sync.WaitGroup
	for rank := range answers {
		a := &answers[rank]
		a.Host = c.directory.host(rank).Name
		if rank == c.rank {
			a.Status = c.hooks.Status()
		} else if wanted(rank) {
			slots <- struct{}{}
			calls.Add(1)
			go func() {
				defer calls.Done()
				ctx, cancel := context.WithTimeout(context.Background(), timeout)
				defer cancel()
				_, answer, err := c.call(ctx, rank, r, wire.RouteDelay)
				*a = Answer{a.Host, stateOf(err), answer.Status, answer.Coordinating}
				<-slots
			}()
		}
	}
	calls.Wait()
	return answers
}

func stateOf(err error) State {
	switch {
	case err == nil:
		return Alive
	case errors.Is(err, syscall.ECONNREFUSED):
		return Exited
	default:
		return Unresponsive
	}
}

// maxConcurrentCalls leaves half of the file descriptors free, even if every call tries all its routes.
// A call that failed for lack of one would blame a good rank.
func maxConcurrentCalls() int {
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // a failure leaves 0, and so the lower bound
	return int(max(16, min(files.Cur/(2*wire.MaxAddresses), 4096)))
}
