package check

import (
	"math"
	"time"

	"gocomm/internal/job/deadline"
)

// ranksPerTimeout is how large a group may be before it gets longer to connect.
const ranksPerTimeout = 1024

// loneHostTimeouts is how many timeouts a lone host has for its first connection, since no other host can show
// how long that takes. A DGX B200 has been seen to need about a minute.
const loneHostTimeouts = 3

// startup follows NCCL's first connections, which can take minutes on sound hosts. They get the start-up
// timeout until half of the ranks have connected. That shows how long it takes here, so a hang need not cost more.
type startup struct {
	begun time.Time
	// waiting is the participant whose first connection is being made.
	waiting *participant
	// allowed is twice what the first connections took, or 0 until that is known.
	allowed time.Duration
}

// connectLimit is how long a group of so many ranks has to connect. 0 is no limit.
func (r *runner) connectLimit(ranks int) time.Duration {
	if r.Timeout == 0 {
		return 0
	}
	return max(r.Timeout*time.Duration(1+ranks/ranksPerTimeout), r.startup.allowed)
}

// firstConnectLimit is how long NCCL's first connection may take on so many hosts. 0 is no limit.
func (c Config) firstConnectLimit(hosts int) time.Duration {
	if c.StartupTimeout == 0 || c.Timeout == 0 {
		return 0
	}
	limit := max(c.StartupTimeout, c.Timeout)
	if hosts == 1 && !c.StartupTimeoutGiven {
		return min(limit, loneHostTimeouts*c.Timeout)
	}
	return limit
}

// connectFirst makes the communicators of the check's first round.
func (r *runner) connectFirst(p *participant, phase string) error {
	if err := p.together(phase+", setting up the GPUs", r.Timeout, true, p.reserve); err != nil {
		return err
	}
	limit := r.firstConnectLimit(r.job.Hosts)
	r.expect(phase+", making the first connections", limit)
	r.startup = startup{begun: time.Now(), waiting: p}
	r.deadline, p.limit = deadline.After(limit), limit
	if !p.idle && !p.failed {
		_ = p.Agree(p.join()) // a failure is now in the reports
	}
	var took time.Duration
	if !p.idle && !p.failed {
		took = time.Since(r.startup.begun)
	}
	for waiting := true; waiting; {
		var err error
		if waiting, err = r.countConnections(false, took); err != nil {
			return err
		}
	}
	r.startup.waiting = nil
	return r.job.Agree(p.fatal)
}

// whileConnecting lets a rank that is waiting for its first connection learn how the others have done.
func (r *runner) whileConnecting() error {
	if r.startup.waiting == nil {
		return nil
	}
	_, err := r.countConnections(true, 0)
	return err
}

// countConnections is called by all ranks. took is 0 unless this one has connected.
func (r *runner) countConnections(waiting bool, took time.Duration) (anyWaiting bool, err error) {
	number := map[bool]float64{true: 1}
	sums, err := r.job.World().Sum(number[waiting], number[took > 0], took.Seconds())
	if err != nil {
		return false, err
	}
	waiters, connected, seconds := sums[0], sums[1], sums[2]
	if s := &r.startup; s.allowed == 0 && connected > 0 && connected >= waiters {
		s.allowed = time.Duration(math.Ceil(2*seconds/connected)) * time.Second
		if limit := r.connectLimit(0); limit > 0 && (s.waiting.limit == 0 || limit < s.waiting.limit) {
			r.deadline, s.waiting.limit = s.begun.Add(limit), limit
		}
	}
	return waiters > 0, nil
}
