// Package execute runs prefetch schedules: real asynchronous all-gathers, beside a timed stand-in for
// the compute.
package execute

import (
	"fmt"
	"io"
	"slices"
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

// prepare allocates for the largest call, and makes it once. Calls run one after another, and nothing
// reads their data, so one buffer serves them all.
func (r *runner) prepare(all Program) error {
	largest := int64(routine.ShareAlignment)
	for _, a := range all {
		largest = max(largest, a.Fetch)
	}
	call := r.allGather(largest)
	extent := call.Extent()
	err := r.comm.Fits(call.Call, extent.Recv)
	if err == nil {
		err = r.comm.Supports(call.Call)
	}
	if err != nil {
		return fmt.Errorf("cannot run the largest call, of %s: %w; --scale shrinks the graph", words.Bytes(extent.Recv), err)
	}
	if err := r.job.Agree(nil); err != nil { // every rank has looked at the free memory
		return err
	}
	if err := r.buffers.Reserve(extent); err != nil {
		return err
	}
	_, err = r.step(Program{{Fetch: largest}, {Await: 1}})
	return err
}

func (r *runner) allGather(share int64) measure.Call {
	call := backend.Call{Routine: routine.AllGather, Type: dtype.Uint8, Count: share}
	return measure.Call{Call: call, Rank: r.job.Rank, Ranks: r.job.Size, InPlace: true}
}

func (r *runner) step(p Program) (time.Duration, error) {
	defer measure.PauseGC()()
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
			request, err = r.comm.Start(r.buffers.Batch(r.comm, r.allGather(a.Fetch)).Call)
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
