package cli

import (
	"fmt"
	"reflect"

	"github.com/urfave/cli/v2"

	"gocomm/internal/backend"
	"gocomm/internal/backend/open"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/plan"
	"gocomm/internal/plan/execute"
	"gocomm/internal/results"
)

const (
	rehearsing = "5. Running the schedules, under a launcher"
	// longRehearsal, in µs, is worth a word before it starts.
	longRehearsal = 30e6
)

func planRunFlags() []cli.Flag {
	return append([]cli.Flag{
		&cli.BoolFlag{Category: rehearsing, Name: "run", Usage: "run real all-gathers beside a timed stand-in for compute, and report the measured step"},
		flag(rehearsing, "steps", "5", "N: report the best of so many steps"),
	}, jobFlags(rehearsing)...)
}

// refuseRunFlags keeps a flag of --run from being ignored without it.
func refuseRunFlags(v *values) {
	for _, f := range planRunFlags()[1:] {
		if name := f.Names()[0]; v.IsSet(name) {
			v.refuse("%s goes with --run", v.spelling(name))
		}
	}
}

func readPlanRun(v *values, o planOptions) task {
	config := readJob(v)
	options := execute.Options{Steps: int(v.whole("steps", 1)), Timeout: config.Timeout, StartupTimeout: config.StartupTimeout}
	o.to.Guard = nil // it measures
	return task{startupTimeout: config.StartupTimeout, onStart: v.recording("plan", o.to), onEveryRank: func(r rank) error {
		j, own := r.job, []any{config.Backend, float64(options.Steps)}
		if first, err := job.Broadcast(j, own); err != nil {
			return err
		} else if !reflect.DeepEqual(first, own) {
			return fault.Usage.Errorf("the options differ from rank 0's; all ranks need the same ones")
		}
		problem, err := o.loadOnFirstRank(j)
		if err != nil {
			return err
		}
		comm, err := open.World(j, backend.Options{Name: config.Backend, TuneHost: config.HostTuning})
		if err != nil {
			return err
		}
		memory, err := comm.Capacity()
		if err != nil {
			return err
		}
		smallest, err := j.Max(-float64(memory))
		if err != nil {
			return err
		}
		var report *plan.Report
		var programs []execute.Program
		if j.Rank == 0 {
			report, programs = o.compile(problem, int64(-smallest[0]), j.Size, options.Steps)
		}
		best, err := execute.Run(j, comm, programs, options)
		if err != nil {
			return err
		}
		if err := comm.Close(); err != nil || j.Rank != 0 {
			return err
		}
		for i, outcome := range report.Outcomes {
			outcome.Measured = &best[i]
		}
		report.Ran = &plan.Run{Backend: comm.Info().Backend, Ranks: j.Size, Nodes: j.Hosts, Steps: options.Steps}
		if err := r.saver.Save(nil); err != nil { // so that no later error replaces the plan
			return err
		}
		return o.publish(r.stdout, problem, report)
	}}
}

// loadOnFirstRank also finds an unwritable output, before any time is spent.
func (o planOptions) loadOnFirstRank(j *job.Job) (*plan.Problem, error) {
	if j.Rank != 0 {
		return nil, nil
	}
	if _, err := o.extras(); err != nil {
		return nil, err
	}
	o.source.JobRanks = j.Size
	return o.load()
}

func (o planOptions) compile(problem *plan.Problem, smallestDevice int64, ranks, steps int) (report *plan.Report, programs []execute.Program) {
	if o.budget.DeviceMemory == 0 {
		o.budget.DeviceMemory = smallestDevice
	}
	report = problem.Solve(o.budget, o.strategy)
	var total float64
	for _, outcome := range report.Outcomes {
		programs, total = append(programs, execute.Compile(report.Nodes, outcome.Schedule, ranks)), total+outcome.Time*float64(steps)
	}
	if total > longRehearsal {
		o.say(fmt.Sprintf("note: running the schedules will take about %s; --scale or --steps shortens that", results.Duration(total)))
	}
	return report, programs
}
