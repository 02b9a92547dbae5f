// Package execute runs prefetch schedules: real asynchronous all-gathers, beside a timed stand-in for
// the compute.
package execute

import (
	"cmp"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
	"gocomm/internal/words"
)

// Options say how to run.
type Options struct {
	Steps                   int
	Timeout, StartupTimeout time.Duration
}

type runner struct {
	job      *job.Job
	comm     backend.Comm
	buffer   backend.Memory
	requests []backend.Request
}

// Run runs rank 0's programs on all ranks, taking turns. It returns each one's best step in µs. A step
// lasts until the slowest rank has finished.
func Run(j *job.Job, comm backend.Comm, programs []Program, options Options) (best []float64, err error) {
	if programs, err = job.Broadcast(j, programs); err != nil {
		return nil, err
	}
	r := &runner{job: j, comm: comm}
	j.Watchdog.Expect("start-up, making the first all-gather", options.StartupTimeout)
	if err := r.prepare(slices.Concat(programs...)); err != nil {
		return nil, err
	}
	best = slices.Repeat([]float64{math.Inf(1)}, len(programs))
	for step := range options.Steps {
		j.Watchdog.Expect(fmt.Sprintf("step %d of the schedules", step+1), options.Timeout)
		for i, p := range programs {
			took, err := r.step(p)
			if err != nil {
				return nil, job.During("running a schedule", err)
			}
			slowest, err := j.Max(float64(took) / float64(time.Microsecond))
			if err != nil {
				return nil, err
			}
			best[i] = min(best[i], slowest[0])
		}
	}
	return best, r.buffer.Free()
}

// prepare allocates for the largest call, and makes it once. Calls run one after another, and nothing
// reads their data, so one buffer serves them all.
func (r *runner) prepare(all Program) (err error) {
	largest := int64(routine.ShareAlignment)
	for _, a := range all {
		largest = max(largest, a.Fetch)
	}
	bytes := largest * int64(r.comm.Size())
	if err := cmp.Or(r.comm.Fits(allGather(largest), bytes), r.comm.Supports(allGather(largest))); err != nil {
		return fmt.Errorf("cannot run the largest call, of %s: %w; --scale shrinks the graph", words.Bytes(bytes), err)
	}
	if err := r.job.Agree(nil); err != nil { // every rank has looked at the free memory
		return err
	}
	if r.buffer, err = r.comm.Alloc(bytes); err != nil {
		return err
	}
	if err := r.buffer.Zero(0, bytes); err != nil {
		return err
	}
	_, err = r.step(Program{{Fetch: largest}, {Await: 1}})
	return err
}

func allGather(share int64) backend.Call {
	return backend.Call{Routine: routine.AllGather, Type: dtype.Uint8, Count: share}
}

func (r *runner) step(p Program) (time.Duration, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	r.requests = r.requests[:0]
	if err := r.job.Agree(nil); err != nil { // which also lines the ranks up
		return 0, err
	}
	start, awaited := time.Now(), 0
	for _, a := range p {
		var err error
		switch {
		case a.Fetch > 0:
			var request backend.Request
			request, err = r.comm.Start(r.comm.InPlace(allGather(a.Fetch), r.buffer.Address()))
			r.requests = append(r.requests, request)
		case a.Await > 0:
			for ; awaited < a.Await && err == nil; awaited++ { // singly, so that the watchdog sees each
				err = r.comm.Wait(r.requests[awaited])
				r.job.Watchdog.Beat()
			}
		default:
			err = r.compute(a.Compute)
		}
		if err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}

// compute passes the time polling, because MPI moves data only while it is being called.
func (r *runner) compute(duration time.Duration) error {
	for start := time.Now(); time.Since(start) < duration; r.job.Watchdog.Beat() {
		if n := len(r.requests); n > 0 {
			if _, err := r.comm.Poll(r.requests[n-1]); err != nil {
				return err
			}
		}
	}
	return nil
}
