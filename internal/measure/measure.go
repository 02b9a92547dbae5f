// Package measure is the one way in which gocomm measures a call: it holds the buffers, times batches
// on all ranks, reduces the samples by a statistic that the caller names, and verifies the data.
package measure

import (
	"encoding/json"
	"runtime/debug"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/measure/verify"
)

// Ranks are those that measure together, such as a job.Job. A rank that meets an error returns it up
// to a call of Agree. The others then get an error from whichever of these methods they call next.
type Ranks interface {
	Agree(local error) error
	// MinMaxSum leaves out the ranks whose value does not count.
	MinMaxSum(value float64, counts bool) (lowest, highest, sum float64, err error)
}

// Timer runs batches on a communicator. All the ranks call each of its methods.
type Timer struct {
	Comm  backend.Comm
	Ranks Ranks
	// Active is how many of the ranks make calls. The others are Idle, and only wait for them.
	Active int
	Idle   bool
	// Timeout is the watchdog's, within which a long batch must show progress. 0 is none.
	Timeout time.Duration
}

// Method says how to time a call.
type Method struct {
	// Warmup is the number of untimed calls that come first.
	Warmup int64
	// WarmupLimit, unless it is 0, ends the warm-up early once its calls have taken so long.
	WarmupLimit time.Duration
	// Pause comes before each timed batch: see backend.Batch.
	Pause     time.Duration
	Sampler   Sampler
	Statistic Statistic
}

// Measure times a batch's call. The method's sampler sets the number of calls.
func (t Timer) Measure(batch backend.Batch, method Method) (Result, error) {
	defer PauseGC()()
	if err := t.Ranks.Agree(nil); err != nil {
		return Result{}, err
	}
	callTime, err := t.warmUp(batch, method)
	if err != nil {
		return Result{}, err
	}
	batch.Pause = method.Pause
	launches := max(batch.GraphLaunches, 1)
	samples, calls, err := method.Sampler(func(calls int64) (Sample, error) {
		batch.Calls, batch.CallsPerBeat = calls, callsPerBeat(t.Timeout, callTime)
		s, err := t.Run(batch)
		callTime = s.Slowest / time.Duration(calls*launches)
		return s, err
	})
	return Result{Samples: samples, Calls: calls * launches, Statistic: method.Statistic}, err
}

// warmUp returns about how long a call takes. The limit goes by the slowest rank's time, so all ranks stop together.
func (t Timer) warmUp(batch backend.Batch, method Method) (time.Duration, error) {
	if method.Warmup == 0 {
		return t.guessCallTime(batch.Call), nil
	}
	if method.WarmupLimit == 0 {
		s, err := t.Warm(batch, method.Warmup)
		return s.Slowest / time.Duration(method.Warmup), err
	}
	var spent time.Duration
	var calls int64
	for ; calls < method.Warmup && spent < method.WarmupLimit; calls++ {
		s, err := t.Warm(batch, 1)
		if err != nil {
			return 0, err
		}
		spent += s.Slowest
	}
	return spent / time.Duration(calls), nil
}

// Warm makes a batch's call so many times, without its graph, groups, barriers or detail.
func (t Timer) Warm(batch backend.Batch, calls int64) (Sample, error) {
	batch.Calls, batch.CallsPerBeat = calls, callsPerBeat(t.Timeout, t.guessCallTime(batch.Call))
	batch.GraphLaunches, batch.CallsPerGroup, batch.Detail = 0, 0, nil
	if batch.Wait.HasBarrier() {
		batch.Wait = backend.WaitAtEnd
	}
	return t.Run(batch)
}

// Run times one batch. The ranks must have agreed that none has an error, or some could wait for ever.
func (t Timer) Run(batch backend.Batch) (Sample, error) {
	own, err := t.Comm.Time(batch)
	if err != nil {
		return Sample{}, err
	}
	return t.Combine(own)
}

// Combine makes a sample of each rank's time for the same work.
func (t Timer) Combine(own time.Duration) (Sample, error) {
	fastest, slowest, sum, err := t.Ranks.MinMaxSum(float64(own), !t.Idle)
	return Sample{Own: own, Mean: time.Duration(sum / float64(t.Active)), Fastest: time.Duration(fastest), Slowest: time.Duration(slowest)}, err
}

// Verify makes a call once on known data, from a CUDA graph if asked, and returns what this rank
// received wrongly. The buffers then hold zeros again.
func (t Timer) Verify(checker *verify.Checker, buffers *Buffers, call Call, inGraph bool) (verify.Mismatch, error) {
	batch := buffers.Batch(t.Comm, call)
	batch.Calls, batch.SkipGraphWarmup = 1, true
	if inGraph {
		batch.GraphLaunches = 1
	}
	c := verify.Case{Call: batch.Call, Member: call.Member()}
	c.SendMemory, c.RecvMemory = buffers.forData(call)
	var mismatch verify.Mismatch
	if err := t.Ranks.Agree(checker.Fill(c)); err != nil {
		return mismatch, err
	}
	_, err := t.Run(batch)
	if onlySends := call.Routine == routine.SendRecv && call.From == backend.NoPeer; err == nil && !onlySends {
		mismatch, err = checker.Check(c)
	}
	if err != nil {
		return mismatch, err
	}
	return mismatch, buffers.clear()
}

// PauseGC keeps a garbage collection from taking the core from timed work, until resume is called.
func PauseGC() (resume func()) {
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}

// guessCallTime assumes 1 GB/s, until there is a batch to go by.
func (t Timer) guessCallTime(call backend.Call) time.Duration {
	return time.Duration(call.BlockBytes()*call.Routine.Blocks(t.Comm.Size())) + 20*time.Microsecond
}

// callsPerBeat spaces a GPU's signs of progress so widely that an ordinary batch has none. Calls can
// still run many times slower than expected before the watchdog misses one.
func callsPerBeat(timeout, callTime time.Duration) int64 {
	const beatsPerTimeout = 16
	if timeout == 0 {
		return 0
	}
	return int64(max(timeout/beatsPerTimeout/max(callTime, 1), 1))
}

// Options are shared by the commands that open a backend.
type Options struct {
	Backend backend.Options
	// Timeout is how long a rank may go without progress, and StartupTimeout is the same while it
	// connects. 0 is no limit.
	Timeout, StartupTimeout time.Duration
}

// SameOptions returns an error unless every rank passes values that have the same JSON. Ranks with
// different options would make different calls, and hang.
func SameOptions(j *job.Job, options ...any) error {
	own, err := json.Marshal(options)
	if err != nil {
		return err
	}
	first, err := job.Broadcast(j, string(own))
	if err == nil && first != string(own) {
		err = fault.Usage.Errorf("the options differ from rank 0's; give every rank the same ones")
	}
	return j.Agree(err)
}

// MinCapacity returns the least memory that any rank has for buffers.
func MinCapacity(j *job.Job, comm backend.Comm) (int64, error) {
	own, err := comm.Capacity()
	if err != nil {
		return 0, err
	}
	negated, err := j.Max(-float64(own))
	if err != nil {
		return 0, err
	}
	return int64(-negated[0]), nil
}
