package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"gocomm/internal/fault"
	"gocomm/internal/job/launcher"
	"gocomm/internal/words"
)

// mostLocalRanks keeps a mistyped -g from flooding the host with processes.
const mostLocalRanks = 1024

func localFlags(category string) []cli.Flag {
	return []cli.Flag{
		flag(category, "ngpus", "1", "N: with no launcher, start N ranks on this host through mpirun, or GOCOMM_MPIRUN", "g"),
		flag(category, "nthreads", "1", "N: multiplies -g, as in nccl-tests", "t"),
	}
}

// withLocalRanks reads localFlags, and returns the task that they make of t. A rank drives one GPU.
func withLocalRanks(v *values, t task) task {
	gpus, threads := v.whole("ngpus", 1), v.whole("nthreads", 1)
	ranks, asked := int(gpus*threads), fmt.Sprintf("-g %d", gpus)
	if threads > 1 {
		asked = fmt.Sprintf("-t %d %s", threads, asked)
	}
	switch started := launcher.StartedAs() != ""; {
	case ranks <= 1:
		return t
	case ranks > mostLocalRanks:
		v.refuse("%s: one host runs at most %d ranks", asked, mostLocalRanks)
		return t
	case !started && !launcher.Detect().Launched():
		return task{alone: func() error {
			return runLocalRanks(v, t, ranks, fmt.Sprintf("%s starts %d ranks", asked, ranks))
		}}
	case started:
		return t.after(func(r rank) error {
			if j := r.job; j.Size != ranks || j.Hosts != 1 {
				return fmt.Errorf("%s needs %d ranks on this host, and mpirun started %d on %s", asked, ranks, j.Size, words.Count(j.Hosts, "host"))
			}
			return nil
		})
	}
	return t.after(func(r rank) error {
		j := r.job
		return fault.Usage.Errorf("%s cannot be used under a launcher, where each rank drives one GPU; the same job is: %s",
			asked, j.Launch.LineFor(v.App.Name+" -g 1", j.Hosts, (j.Size+j.Hosts-1)/j.Hosts*ranks))
	})
}

// after returns a task that runs on every rank once a condition has passed.
func (t task) after(condition func(r rank) error) task {
	run := t.onEveryRank
	t.onEveryRank = func(r rank) error {
		if err := condition(r); err != nil {
			return err
		}
		return run(r)
	}
	return t
}
