package check

import (
	"errors"
	"fmt"
	"time"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job/bootstrap"
	"gocomm/internal/job/deadline"
	"gocomm/internal/measure/verify"
)

const (
	smallest = 64 << 10
	// samples is how many timings a figure is the best of. Noise only ever slows one.
	samples   = 4
	mostCalls = 1000
	// growth is the ratio of one size to the last on the way up to the plateau.
	growth = 4
)

// cause ranks errors by how much they say about where a fault is.
type cause int

const (
	none cause = iota
	echo
	timeout
	own
)

// report is one rank's view of one measurement.
type report struct {
	BusBW float64 `json:",omitempty"`
	Bytes int64   `json:",omitempty"`
	Wrong int64   `json:",omitempty"`
	Cause cause   `json:",omitempty"`
	Error string  `json:",omitempty"`
}

// trial is one rank's part in a group. The members vote after every call, over MPI, so they all take
// the same path, and all stop at the first failure.
type trial struct {
	*runner
	step  step
	ranks bootstrap.Group
	idle  bool
	turn  int
	limit time.Duration

	group    backend.Comm
	reports  [2]report
	finished int // ways
	failed   bool
	// fatal is MPI's own failure, which ends the job.
	fatal error
}

func (t *trial) working() bool { return !t.idle && !t.failed }

// vote returns the members' longest time, and whether all succeeded.
func (t *trial) vote(elapsed time.Duration, err error) (time.Duration, bool) {
	failures := 0.0
	if err != nil {
		failures = 1
		t.blame(causeOf(err), err)
		if !t.onGPUs() { // its peers may be inside an MPI call, which nothing ends
			t.job.Failing(err)
			defer t.job.Failing(nil)
		}
	}
	worst, err := t.ranks.Max(failures, float64(elapsed))
	if t.fatal, t.failed = err, err != nil || worst[0] > 0; t.failed {
		return 0, false
	}
	return max(time.Duration(worst[1]), 1), true
}

func causeOf(err error) cause {
	switch {
	case errors.Is(err, deadline.ErrPassed):
		return timeout
	case errors.Is(err, backend.ErrPeer):
		return echo
	default:
		return own
	}
}

// blame fails the measurements that are yet to finish.
func (t *trial) blame(c cause, err error) {
	if errors.Is(err, deadline.ErrPassed) {
		err = fmt.Errorf("%w after %g s", err, t.limit.Seconds())
	}
	for way := t.finished; way < len(t.reports); way++ {
		if r := &t.reports[way]; c > r.Cause {
			r.Cause, r.Error = c, err.Error()
		}
	}
}

func (t *trial) agree(err error) bool {
	_, ok := t.vote(0, err)
	return ok
}

// connect also makes a first call each way, since that is when NCCL opens its connections.
func (t *trial) connect() {
	err := t.buffer.clear(t.backend, 2*smallest)
	if err != nil {
		t.blame(own, err) // even a timeout, since no peer has a part in it
	}
	if !t.agree(err) {
		return
	}
	if t.group, err = t.backend.Connect(t.ranks); !t.agree(err) {
		return
	}
	for way := 0; way < t.step.ways() && t.working(); way++ {
		t.time(t.call(way, smallest), 1)
	}
}

func (t *trial) close() error {
	if t.group != nil {
		_ = t.group.Close() // what cannot be released leaks
	}
	return t.ranks.Close()
}

// call is in place, except on one rank, where that would move nothing.
func (t *trial) call(way int, bytes int64) backend.Call {
	start := t.buffer.Address()
	c := backend.Call{Routine: routine.AllReduce, Send: start, Recv: start, Count: bytes / dtype.Float32.Size(), Type: dtype.Float32, Op: dtype.Sum}
	switch rank := t.ranks.Rank(); {
	case t.step.oneWay && rank == way:
		c.Routine, c.To, c.From = routine.SendRecv, 1-rank, backend.NoPeer
	case t.step.oneWay:
		c.Routine, c.To, c.From = routine.SendRecv, backend.NoPeer, 1-rank
	case t.ranks.Size() == 1:
		c.Recv += uintptr(bytes)
	}
	return c
}

// time returns the time of one call on the slowest member: a sender may be done well before its data is.
func (t *trial) time(call backend.Call, calls int64) (time.Duration, bool) {
	elapsed, ok := t.vote(t.group.Time(backend.Batch{Call: call, Calls: calls}))
	return max(elapsed/time.Duration(calls), 1), ok
}

// climb goes up to a size, or stops at one whose call takes longer than enough.
func (t *trial) climb(way int, size int64, enough time.Duration) (bytes int64, each time.Duration, ok bool) {
	for bytes = size; bytes/growth >= smallest; {
		bytes /= growth
	}
	for ; t.agree(t.buffer.clear(t.backend, bytes)); bytes *= growth {
		if each, ok = t.time(t.call(way, bytes), 1); ok && each > enough { // it may have been connecting
			each, ok = t.time(t.call(way, bytes), 1)
		}
		if !ok || bytes == size || each > enough {
			return bytes, each, ok
		}
	}
	return 0, 0, false
}

// calibrate returns the largest size whose call fits in a sample, or 0.
func (t *trial) calibrate() int64 {
	if t.ranks.Size() == 1 {
		return 0
	}
	bytes, each, ok := t.climb(0, t.largest, t.step.sample)
	if !ok {
		return 0
	}
	for ; each > t.step.sample && bytes > smallest; each /= 2 {
		bytes /= 2
	}
	return bytes
}

func (t *trial) measure(way int, size int64) {
	r := &t.reports[way]
	if t.ranks.Size() == 1 {
		t.verify(way, smallest)
		return
	}
	bytes, best, ok := t.climb(way, size, growth*t.step.sample)
	if !ok {
		return
	}
	call, calls := t.call(way, bytes), min(max(int64(t.step.sample/best), 1), mostCalls)
	for sample := range samples {
		each, ok := t.time(call, calls)
		if !ok {
			return
		}
		if sample == 0 || each < best {
			best = each
		}
	}
	r.Bytes, r.BusBW = bytes, bw.Algorithm(bytes, float64(best)/float64(time.Microsecond))*call.Routine.BusFactor(t.ranks.Size())
	t.verify(way, min(bytes, t.step.verified))
}

// verify makes one more call, on known data.
func (t *trial) verify(way int, bytes int64) {
	room := bytes
	if t.step.oneWay || t.ranks.Size() == 1 { // out of place
		room *= 2
	}
	if !t.agree(t.buffer.reserve(t.backend, room)) {
		return
	}
	c := verify.Case{
		Call: t.call(way, bytes), Member: routine.Member{Rank: t.ranks.Rank(), Ranks: t.ranks.Size()}, SendMemory: t.buffer, RecvMemory: t.buffer,
	}
	if t.step.oneWay {
		c.Recv += uintptr(bytes)
	}
	t.buffer.cleared = 0
	if !t.agree(t.checker.Fill(c)) {
		return
	}
	if _, ok := t.time(c.Call, 1); !ok {
		return
	}
	var mismatch verify.Mismatch
	var err error
	if !t.step.oneWay || c.To == backend.NoPeer {
		mismatch, err = t.checker.Check(c)
	}
	t.reports[way].Wrong = mismatch.Elements
	if t.agree(err) {
		t.finished++
	}
}
