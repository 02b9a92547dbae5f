package liveness

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"
)

// The waits add up to less than the 10 s after a timeout in which a job promises to name its ranks.
const (
	deputyDelay, juniorDelay = 500 * time.Millisecond, 3 * time.Second
	// alarmPatience and rollPatience outlast a lost SYN, which is sent again after a second.
	alarmPatience     = 1500 * time.Millisecond
	rollPatience      = 3 * time.Second
	dismissalPatience = time.Second
	// minorityDelay gives the other side of a broken network time to speak, and to end the job.
	minorityDelay = 2 * time.Second
	// verdictPatience is how long a rank waits for a senior that has taken charge.
	verdictPatience = 20 * time.Second

	routeGap = 100 * time.Millisecond
)

// Presence is how a rank met the roll call.
type Presence int

// A silent rank is stopped, or its host is down or cut off. A gone one's host says that it has exited.
const (
	Present Presence = iota
	Silent
	Gone
)

// Answer is one rank's line of the roll. Only a rank that is present has a status.
type Answer struct {
	Host     string
	Presence Presence
	Status
	calling bool
}

// Role is a rank's part in ending the job.
type Role int

// A Speaker prints the verdict for the job, and a Listener has been told it. An Orphan was left
// waiting for one.
const (
	Speaker Role = iota
	Listener
	Orphan
)

// Delay returns how long this rank should hold back an alarm. Most then hear of it before they raise it.
func (c *Channel) Delay() time.Duration {
	switch {
	case c.rank == 0:
		return 0
	case c.book.isDeputy(c.rank):
		return deputyDelay
	default:
		return juniorDelay
	}
}

// Raise tells the job that it must end, and returns the job's one verdict, which the speaker's judge
// makes from the roll. Call it once.
func (c *Channel) Raise(cause error, judge func(cause error, roll []Answer) error) (Role, error) {
	if c.takeCharge(cause) {
		answers := c.callAll(request{roll, *CauseOf(cause)}, rollPatience, func(int) bool { return true })
		if !slices.ContainsFunc(answers[:c.rank], func(a Answer) bool { return a.calling }) {
			verdict := judge(cause, answers)
			c.dismiss(verdict, answers)
			return Speaker, verdict
		}
	}
	select {
	case verdict := <-c.verdict:
		return Listener, verdict.Err()
	case <-time.After(verdictPatience):
		return Orphan, cause
	}
}

// takeCharge reports whether no senior takes the alarm, and no other rank has called the roll.
func (c *Channel) takeCharge(cause error) bool {
	c.mu.Lock()
	called := c.called
	c.mu.Unlock()
	if called {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), alarmPatience)
	defer cancel()
	seniors := c.book.seniors(c.rank)
	_, err := race(ctx, len(seniors), func(_ context.Context, i int) (reply, error) {
		return c.call(ctx, seniors[i], request{alarm, *CauseOf(cause)}, routeGap)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calling = err != nil && !c.called
	return c.calling
}

// dismiss hands out the verdict, so that ranks save their results and leave even if the launcher
// cannot reach them.
func (c *Channel) dismiss(verdict error, answers []Answer) {
	silent := 0
	for _, a := range answers {
		if a.Presence == Silent {
			silent++
		}
	}
	c.callAll(request{dismissal, *CauseOf(verdict)}, dismissalPatience, func(rank int) bool { return answers[rank].Presence == Present })
	if answers[0].Presence == Silent && 2*silent > len(answers) {
		time.Sleep(minorityDelay)
	}
}

func (c *Channel) callAll(r request, patience time.Duration, wanted func(rank int) bool) []Answer {
	answers := make([]Answer, len(c.book.Ports))
	slots := make(chan struct{}, callsAtOnce())
	var calls sync.WaitGroup
	for rank := range answers {
		a := &answers[rank]
		a.Host = c.book.machine(rank).Name
		if rank == c.rank {
			a.Status = c.hooks.Status()
		} else if wanted(rank) {
			slots <- struct{}{}
			calls.Add(1)
			go func() {
				defer calls.Done()
				ctx, cancel := context.WithTimeout(context.Background(), patience)
				defer cancel()
				answer, err := c.call(ctx, rank, r, routeGap)
				a.Presence, a.Status, a.calling = presence(err), answer.Status, answer.Calling
				<-slots
			}()
		}
	}
	calls.Wait()
	return answers
}

func presence(err error) Presence {
	switch {
	case err == nil:
		return Present
	case errors.Is(err, syscall.ECONNREFUSED):
		return Gone
	default:
		return Silent
	}
}

// callsAtOnce leaves half of the descriptors free, even if every call tries all its routes: a call
// that failed for want of one would blame a good rank.
func callsAtOnce() int {
	const fewest, most = 16, 4096
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // 0 gives the fewest
	return int(max(fewest, min(files.Cur/(2*mostAddresses), most)))
}
