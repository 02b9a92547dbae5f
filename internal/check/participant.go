package check

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/deadline"
	"gocomm/internal/measure"
)

const (
	minBytes = 64 << 10
	maxCalls = 1000
	// growth is the ratio of one size to the last on the way up to the plateau.
	growth = 4
)

// cause orders errors by how much they say about where a fault is.
type cause int

const (
	noError cause = iota
	peerError
	timedOut
	ownError
)

var errGroupFailed = errors.New("a rank of the group failed")

// report is one rank's view of one measurement.
type report struct {
	BusBW float64 `json:",omitempty"`
	Bytes int64   `json:",omitempty"`
	Wrong int64   `json:",omitempty"`
	Cause cause   `json:",omitempty"`
	Error string  `json:",omitempty"`
}

// participant is one rank's part in a group, for one round. It is the group's measure.Ranks: the ranks
// vote after every call, so all stop at the first failure, while the rest of the job goes on.
type participant struct {
	*runner
	step  step
	ranks bootstrap.Group
	idle  bool
	group
	limit time.Duration

	timer        measure.Timer
	proposedSize int64
	// bytes and calls make a batch of the direction that is being measured, and rates are its bandwidths so far.
	bytes, calls int64
	rates        []float64
	// reports has one for each direction, and finished counts those that are final.
	reports  [2]report
	finished int
	failed   bool
	// fatal is a failure of the control plane, which ends the job.
	fatal error
}

// vote returns the maximum of each of two values, unless any rank has an error.
func (p *participant) vote(local error, a, b float64) ([]float64, error) {
	if p.failed {
		return nil, errGroupFailed
	}
	failure := 0.0
	if local != nil {
		failure = 1
		p.recordError(causeOf(local), local)
		if !p.onGPUs() { // its peers may be inside an MPI call, which nothing ends
			p.job.Failing(local)
			defer p.job.Failing(nil)
		}
	}
	highest, err := p.ranks.Max(a, b, failure)
	p.fatal, p.failed = err, err != nil || highest[2] > 0
	if p.failed {
		return nil, errGroupFailed
	}
	return highest, nil
}

func (p *participant) Agree(local error) error {
	_, err := p.vote(local, 0, 0)
	return err
}

func (p *participant) MinMaxSum(value float64, _ bool) (lowest, highest, sum float64, err error) {
	extremes, err := p.vote(nil, -value, value)
	if err != nil {
		return 0, 0, 0, err
	}
	sums, err := p.ranks.Sum(value)
	if err != nil {
		p.fatal, p.failed = err, true
		return 0, 0, 0, err
	}
	return -extremes[0], extremes[1], sums[0], nil
}

func causeOf(err error) cause {
	switch {
	case errors.Is(err, deadline.ErrPassed):
		return timedOut
	case errors.Is(err, backend.ErrPeer):
		return peerError
	default:
		return ownError
	}
}

// recordError fails the measurements that have not finished.
func (p *participant) recordError(c cause, err error) {
	if errors.Is(err, deadline.ErrPassed) {
		err = fmt.Errorf("%w after %g s", err, p.limit.Seconds())
	}
	for direction := p.finished; direction < len(p.reports); direction++ {
		if r := &p.reports[direction]; c > r.Cause {
			r.Cause, r.Error = c, err.Error()
		}
	}
}

func (p *participant) reserve() error {
	err := p.buffers.Reserve(measure.Extent{Send: minBytes, Recv: minBytes})
	if err != nil {
		p.recordError(ownError, err) // even a timeout, since no peer has a part in it
	}
	return err
}

// join makes the group's communicator, unless it has one.
func (p *participant) join() error {
	if p.timer.Comm != nil {
		return nil
	}
	comm, err := p.backend.Connect(p.ranks)
	if err != nil {
		return err
	}
	p.timer = measure.Timer{Comm: comm, Ranks: p, Active: p.ranks.Size()}
	return nil
}

// connect also makes a first call in each direction, since that is when NCCL opens its connections.
func (p *participant) connect() error {
	if err := p.Agree(p.reserve()); err != nil {
		return err
	}
	if err := p.join(); err != nil {
		return err
	}
	for direction := range p.step.directions() {
		if _, err := p.timeOneCall(p.call(direction, minBytes)); err != nil {
			return err
		}
	}
	return nil
}

func (p *participant) close() error {
	if p.timer.Comm != nil {
		_ = p.timer.Comm.Close() // what cannot be released leaks
	}
	return p.ranks.Close()
}

// call is in place, except on one rank, where that would move nothing.
func (p *participant) call(direction int, bytes int64) measure.Call {
	c := measure.Call{
		Call: backend.Call{Routine: routine.AllReduce, Count: bytes / dtype.Float32.Size(), Type: dtype.Float32, Op: dtype.Sum},
		Rank: p.ranks.Rank(), Ranks: p.ranks.Size(), InPlace: p.ranks.Size() > 1,
	}
	switch {
	case p.step.oneWay && p.onGPUs(): // NCCL gives a send too few channels to fill a NIC
		c.Routine, c.Root = routine.Broadcast, direction
	case p.step.oneWay && c.Rank == direction:
		c.Routine, c.To, c.From = routine.SendRecv, 1-c.Rank, backend.NoPeer
	case p.step.oneWay:
		c.Routine, c.To, c.From = routine.SendRecv, backend.NoPeer, 1-c.Rank
	}
	return c
}

// timeOneCall returns the time on the slowest rank. The buffers grow only as far as the calls do.
func (p *participant) timeOneCall(call measure.Call) (time.Duration, error) {
	if err := p.Agree(p.buffers.Reserve(call.Extent())); err != nil {
		return 0, err
	}
	sample, err := p.timer.Warm(p.buffers.Batch(p.timer.Comm, call), 1)
	return max(sample.Slowest, 1), err
}

// rampUp goes up to a size, or stops at the first one whose call takes longer than limit.
func (p *participant) rampUp(direction int, size int64, limit time.Duration) (bytes int64, callTime time.Duration, err error) {
	for bytes = size; bytes/growth >= minBytes; {
		bytes /= growth
	}
	for ; ; bytes *= growth {
		callTime, err = p.timeOneCall(p.call(direction, bytes))
		if err == nil && callTime > limit { // it may have been connecting
			first := callTime
			callTime, err = p.timeOneCall(p.call(direction, bytes))
			callTime = min(callTime, first)
		}
		if err != nil || bytes == size || callTime > limit {
			return bytes, callTime, err
		}
	}
}

// calibrate proposes the largest size whose call fits in a batch. It makes no call that is sure to be too long,
// since time is in proportion to size by then.
func (p *participant) calibrate() error {
	if p.ranks.Size() == 1 {
		return nil
	}
	bytes, callTime, err := p.rampUp(0, p.maxBytes, p.step.batchTime/growth)
	if err != nil {
		return err
	}
	for ; 2*callTime <= p.step.batchTime && bytes < p.maxBytes; callTime *= 2 {
		bytes *= 2
	}
	for ; callTime > p.step.batchTime && bytes > minBytes; callTime /= 2 {
		bytes /= 2
	}
	p.proposedSize = bytes
	return nil
}

// prepare finds the size and the number of calls for the batches of one direction. If a transfer's batch
// is one call, the last call on the way up was its first batch, unless it had to start together with others.
func (p *participant) prepare(direction int, size int64) error {
	p.bytes, p.rates = minBytes, nil
	if p.ranks.Size() == 1 {
		return nil
	}
	bytes, callTime, err := p.rampUp(direction, size, growth*p.step.batchTime)
	if err != nil {
		return err
	}
	p.bytes, p.calls = bytes, min(max(int64(p.step.batchTime/callTime), 1), maxCalls)
	if p.step.oneWay && p.calls == 1 && !p.Competing {
		p.addRate(direction, float64(callTime)/float64(time.Microsecond))
	}
	return nil
}

// time measures the bandwidth so many times, and keeps the best so far. A group of one rank has none.
func (p *participant) time(direction, times int) error {
	for i := 0; i < times && p.ranks.Size() > 1; i++ {
		result, err := p.timer.Measure(p.buffers.Batch(p.timer.Comm, p.call(direction, p.bytes)), p.step.method(p.calls))
		if err != nil {
			return err
		}
		p.addRate(direction, result.Microseconds())
	}
	return nil
}

func (p *participant) addRate(direction int, microseconds float64) {
	const clockTick = 1e-3 // µs
	call := p.call(direction, p.bytes)
	p.rates = append(p.rates, bw.Algorithm(p.bytes, max(microseconds, clockTick))*call.Routine.BusFactor(call.Ranks))
	p.reports[direction].Bytes, p.reports[direction].BusBW = p.bytes, slices.Max(p.rates)
}

// disturbed reports whether the best rate so far is below a threshold, and too unlike the next two to be the link's own.
func (p *participant) disturbed(threshold float64) bool {
	const steady = 0.98
	rates := slices.Sorted(slices.Values(p.rates))
	last := len(rates) - 1
	return !p.failed && last >= 2 && rates[last] < threshold && rates[last-2] < steady*rates[last]
}

func (p *participant) verify(direction int) error {
	call := p.call(direction, min(p.bytes, p.step.maxVerified))
	if p.step.oneWay { // the verifier fills an input and an output on both ranks
		call.InPlace = false
	}
	if err := p.buffers.Reserve(call.Extent()); err != nil {
		return err
	}
	mismatch, err := p.timer.Verify(p.checker, p.buffers, call, false)
	p.reports[direction].Wrong = mismatch.Elements
	if err := p.Agree(err); err != nil {
		return err
	}
	p.finished++
	return nil
}
