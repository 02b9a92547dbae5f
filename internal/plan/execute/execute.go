// Package execute runs prefetch schedules: real all-gathers and reduce-scatters, beside a
// timed stand-in for the compute.
package execute

import (
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"gocomm/internal/backend"
	"gocomm/internal/backend/open"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/plan"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
	"gocomm/internal/words"
)

// longRun, in µs, is worth a note before it starts.
const longRun = 30e6

// Options say how to run. They must be the same on all ranks.
type Options struct {
	measure.Options
	Steps int
}

type runner struct {
	Options
	job      *job.Job
	comm     backend.Comm
	buffers  *measure.Buffers
	requests []backend.Request
	ends     []time.Time // of the blocking calls
}

// Run has rank 0 solve its problem for the least memory that any rank has, and runs the schedules on
// all ranks. On rank 0 it returns the report, with each schedule's best step.
func Run(j *job.Job, options Options, solve func(deviceMemory int64) *plan.Report, stderr io.Writer) (*plan.Report, error) {
	if err := measure.SameOptions(j, options); err != nil {
		return nil, err
	}
	comm, err := open.World(j, options.Backend)
	if err != nil {
		return nil, err
	}
	memory, err := measure.MinCapacity(j, comm)
	if err != nil {
		return nil, err
	}
	var report *plan.Report
	var programs []Program
	if j.Rank == 0 {
		report = solve(memory)
		var total float64
		for _, outcome := range report.Outcomes {
			programs = append(programs, Compile(report.Nodes, outcome.Schedule, j.Size))
			total += outcome.Time * float64(options.Steps)
		}
		if total > longRun {
			writer.Say(stderr, fmt.Sprintf("note: running the schedules will take about %s; --scale or --steps shortens that", results.Duration(total)))
		}
	}
	r := &runner{Options: options, job: j, comm: comm, buffers: measure.NewBuffers(comm.Alloc, j.Watchdog.Beat)}
	steps, err := r.timeAll(programs)
	if err != nil {
		return nil, err
	}
	if j.Rank == 0 {
		for i, outcome := range report.Outcomes {
			outcome.Measured = results.Some(steps[i].Microseconds())
		}
		report.Ran = &plan.Run{Backend: comm.Info().Backend, Bootstrap: j.Bootstrap, Ranks: j.Size, Nodes: j.Hosts, Steps: options.Steps}
	}
	return report, comm.Close()
}

// timeAll runs rank 0's programs in turn, so that a disturbance does not fall on one alone.
func (r *runner) timeAll(programs []Program) ([]measure.Result, error) {
	programs, err := job.Broadcast(r.job, programs)
	if err != nil {
		return nil, err
	}
	r.job.Watchdog.Expect("start-up, making the first all-gather", r.StartupTimeout)
	if err := r.prepare(slices.Concat(programs...)); err != nil {
		return nil, err
	}
	timer := measure.Timer{Ranks: r.job, Active: r.job.Size}
	steps := slices.Repeat([]measure.Result{{Calls: 1, Statistic: measure.BestOnSlowestRank}}, len(programs))
	for step := range r.Steps {
		r.job.Watchdog.Expect(fmt.Sprintf("step %d of the schedules", step+1), r.Timeout)
		for i, p := range programs {
			took, err := r.step(p)
			if err != nil {
				return nil, job.During("running a schedule", err)
			}
			sample, err := timer.Combine(took)
			if err != nil {
				return nil, err
			}
			steps[i].Samples = append(steps[i].Samples, sample)
		}
	}
	return steps, r.buffers.Free()
}

// prepare allocates for the largest call of each routine, and makes it once. Calls run one after
// another, and nothing reads their data, so one buffer serves them all.
func (r *runner) prepare(all Program) error {
	fetch, reduce := int64(routine.ShareAlignment), int64(0)
	for _, a := range all {
		fetch, reduce = max(fetch, a.Fetch), max(reduce, a.Reduce)
	}
	largest := Program{{Fetch: fetch}}
	if reduce > 0 {
		largest = append(largest, action{Reduce: reduce})
	}
	var extent measure.Extent
	for _, a := range largest {
		call := r.call(a)
		extent = extent.Max(call.Extent())
		err := r.comm.Fits(call.Call, extent.Recv)
		if err == nil {
			err = r.comm.Supports(call.Call)
		}
		if err != nil {
			return fmt.Errorf("cannot run the largest call, of %s: %w; --scale shrinks the graph", words.Bytes(extent.Recv), err)
		}
	}
	if err := r.job.Agree(nil); err != nil { // every rank has looked at the free memory
		return err
	}
	if err := r.buffers.Reserve(extent); err != nil {
		return err
	}
	_, err := r.step(append(largest, action{Await: len(largest)}))
	return err
}

// call returns the collective that an action starts.
func (r *runner) call(a action) measure.Call {
	call := backend.Call{Routine: routine.AllGather, Type: dtype.Uint8, Count: a.Fetch}
	if a.Reduce > 0 {
		call = backend.Call{Routine: routine.ReduceScatter, Type: dtype.Bfloat16, Op: dtype.Sum, Count: a.Reduce / dtype.Bfloat16.Size()}
	}
	return measure.Call{Call: call, Rank: r.job.Rank, Ranks: r.job.Size, InPlace: true}
}

func (r *runner) step(p Program) (time.Duration, error) {
	defer measure.PauseGC()()
	run := r.runQueued
	if r.comm.Info().Backend == backend.MPI {
		run = r.runBlocking
	}
	if err := r.job.Agree(nil); err != nil { // which also lines the ranks up
		return 0, err
	}
	start := time.Now()
	err := run(p)
	return time.Since(start), err
}

// runQueued leaves the calls to a GPU's stream.
func (r *runner) runQueued(p Program) error {
	r.requests = r.requests[:0]
	var awaited int
	for _, a := range p {
		var err error
		switch {
		case a.isCall():
			var request backend.Request
			request, err = r.comm.Start(r.buffers.Batch(r.comm, r.call(a)).Call)
			r.requests = append(r.requests, request)
		case a.Await > 0:
			for ; awaited < a.Await && err == nil; awaited++ { // singly, so that the watchdog sees each
				err = r.comm.Wait(r.requests[awaited])
				r.job.Watchdog.Beat()
			}
		default:
			err = r.idleUntil(time.Now().Add(a.Compute))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runBlocking acts as a communication thread does: it makes each call once the compute has reached it
// and the call before has ended. MPI's nonblocking calls would not do, since they have other algorithms
// than those that a profile measures. Open MPI's nonblocking reduce-scatter can take three times as long.
func (r *runner) runBlocking(p Program) error {
	compute := time.Now() // when it reaches the action in hand
	r.ends = r.ends[:0]
	for _, a := range p {
		switch {
		case a.isCall():
			if err := r.idleUntil(compute); err != nil {
				return err
			}
			if err := r.comm.Do(r.buffers.Batch(r.comm, r.call(a)).Call); err != nil {
				return err
			}
			r.ends = append(r.ends, time.Now())
			r.job.Watchdog.Beat()
		case a.Await == 0:
			compute = compute.Add(a.Compute)
		case r.ends[a.Await-1].After(compute):
			compute = r.ends[a.Await-1]
		}
	}
	return r.idleUntil(compute)
}

// idleUntil spins, since a sleep may overshoot by more than a node's time. Polling finds a call's error.
func (r *runner) idleUntil(end time.Time) error {
	for ; time.Now().Before(end); r.job.Watchdog.Beat() {
		if n := len(r.requests); n > 0 {
			if _, err := r.comm.Poll(r.requests[n-1]); err != nil {
				return err
			}
		}
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // to a rank that shares the core
	}
	return nil
}
