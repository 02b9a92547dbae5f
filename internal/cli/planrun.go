package cli

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"gocomm/internal/job"
	"gocomm/internal/plan"
	"gocomm/internal/plan/execute"
)

func planRunFlags() []cli.Flag {
	const heading = "5. Running the schedules, under a launcher"
	return append([]cli.Flag{
		&cli.BoolFlag{Category: heading, Name: "run", Usage: "make the real calls while each rank waits out the compute time, and report the measured step"},
		flag(heading, "steps", "5", "N: report the best of so many steps"),
	}, jobFlags(heading)...)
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
	options := execute.Options{Options: readJob(v), Steps: int(v.whole("steps", 1))}
	o.to.Guard = nil // a measurement may replace a measurement
	return task{startupTimeout: options.StartupTimeout, onStart: v.recording("plan", o.to), onEveryRank: func(r rank) error {
		problem, err := o.loadOnFirstRank(r.job)
		if err != nil {
			return err
		}
		report, err := execute.Run(r.job, options, func(deviceMemory int64) *plan.Report {
			o.budget.DeviceMemory = cmp.Or(o.budget.DeviceMemory, deviceMemory)
			return problem.Solve(o.budget, o.strategy)
		}, v.stderr)
		if err != nil || r.job.Rank != 0 {
			return err
		}
		if err := r.saver.Save(nil); err != nil { // so that no later error replaces the plan
			return err
		}
		return o.publish(r.stdout, report)
	}}
}

// loadOnFirstRank also finds an unwritable output, before any time is spent.
func (o planOptions) loadOnFirstRank(j *job.Job) (*plan.Problem, error) {
	if j.Rank != 0 {
		return nil, nil
	}
	if err := o.checkAttachments(); err != nil {
		return nil, err
	}
	o.source.JobRanks = j.Size
	return o.load()
}
