package bench

import (
	"runtime/debug"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/results"
)

// slowestGroup is how many times longer than its own a rank waits for another group's batch.
const slowestGroup = 20

// measure times a point.
func (r *runner) measure(pt point, buffers *buffers) (results.Row, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would take the core from a batch
	if err := pt.tuning.apply(); err != nil {
		return results.Row{}, err
	}
	batch := buffers.batch(pt)
	batch.HostClock, batch.Blocking = r.doc.Method.Timer == results.HostTimer, r.config.Blocking
	if err := r.job.Agree(nil); err != nil {
		return results.Row{}, err
	}
	callTime := pt.guessedTime()
	run := func(calls int64) (sample, error) {
		batch.Calls, batch.CallsPerBeat = calls, callsPerBeat(r.config.Timeout, callTime)
		s, err := r.time(pt, batch)
		callTime = s.slowest / time.Duration(calls*max(batch.GraphLaunches, 1))
		return s, err
	}
	if r.config.Warmup > 0 {
		if _, err := run(r.config.Warmup); err != nil {
			return results.Row{}, err
		}
	}
	batch.GraphLaunches = r.config.GraphLaunches
	if r.config.Iters > 0 {
		s, err := run(r.config.Iters)
		if err != nil {
			return results.Row{}, err
		}
		return r.row(pt, results.Mean, []sample{s}, r.config.Iters)
	}
	if r.config.OneByOne {
		samples, err := sampleOneByOne(run)
		if err != nil {
			return results.Row{}, err
		}
		return r.row(pt, results.Median, samples, 1)
	}
	target, limit := batchTarget, int64(mostCalls)
	if r.doc.Backend == backend.MPI && r.job.Hosts == 1 {
		target = sharedMemoryBatchTarget
	}
	if batch.GraphLaunches > 0 {
		limit = mostCapturedCalls
	}
	samples, calls, err := sampleWithinBudget(target, limit, run)
	if err != nil {
		return results.Row{}, err
	}
	return r.row(pt, results.Median, samples, calls)
}

// guessedTime assumes 1 GB/s, for want of a batch to go by.
func (p point) guessedTime() time.Duration { return time.Duration(p.bytes()) + 20*time.Microsecond }

// callsPerBeat spaces a GPU's signs of progress so widely that an ordinary batch has none, yet calls
// can run many times slower than expected before the timeout misses one.
func callsPerBeat(timeout, callTime time.Duration) int64 {
	const beatsPerTimeout = 16
	if timeout == 0 {
		return 0
	}
	return int64(max(timeout/beatsPerTimeout/max(callTime, 1), 1))
}

// time runs a batch on all ranks.
func (r *runner) time(pt point, batch backend.Batch) (sample, error) {
	own, err := pt.comm.Time(batch)
	if err != nil {
		return sample{}, err
	}
	if limit := r.config.Timeout; limit > 0 && len(pt.groups) > 1 { // this rank cannot see the other groups' progress
		r.job.Watchdog.Expect(pt.String(), limit+(slowestGroup*own).Round(time.Second))
		defer r.job.Watchdog.Expect(pt.String(), limit)
	}
	fastest, slowest, sum, err := r.job.MinMaxSum(float64(own), !pt.idle())
	if err != nil {
		return sample{}, err
	}
	return sample{own: own, mean: time.Duration(sum / float64(pt.members())), fastest: time.Duration(fastest), slowest: time.Duration(slowest)}, nil
}
