package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"gocomm/internal/backend"
	"gocomm/internal/check"
	"gocomm/internal/check/publish"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
	"gocomm/internal/topo/ideal"
)

var checkCommand = command{
	name:    "check",
	summary: "say whether the interconnect is healthy, and name what is not",
	examples: []string{
		"srun --mpi=pmix --nodes=64 --ntasks-per-node=8 gocomm check --output check.json",
		"gocomm check --from pairs.csv",
	},
	launched: true,
	flags:    checkFlags,
	read:     readCheck,
}

func checkFlags() []cli.Flag {
	const measuring, judging, printing = "1. Measuring", "2. Thresholds", "3. Results"
	return slices.Concat([]cli.Flag{
		flag(measuring, "from", "", "FILE: diagnose a saved check's JSON, or a CSV of host_a,host_b,busbw_gb_s, without measuring"),
		flag(measuring, "topology", "", "FILE: the switches, from topology.conf or .yaml, scontrol show topology, ibnetdiscover or a CSV; under srun, SLURM's is the default"),
		&cli.BoolFlag{Category: measuring, Name: "all-pairs", Usage: "measure every pair of hosts, which also finds a bad link between two good hosts"},
		flag(measuring, "duration", "", "TIME: repeat the check for this long, such as 90 (seconds) or 30m, and report the worst interval"),
		flag(measuring, "backend", "auto", "auto|nccl|mpi: nccl measures GPU memory, and mpi host memory. auto picks nccl if any host has GPUs"),
		flag(measuring, "timeout", "60", "SECONDS: how long a group has to connect, and then for each measurement; 0 is no limit", "T"),
		flag(measuring, "startup-timeout", strconv.Itoa(int(job.DefaultStartupTimeout.Seconds())), "SECONDS: how long the ranks may take to join, and NCCL to make its first connection. On one host, that gets at most 3 times -T by default"),

		flag(judging, "tolerance", strconv.Itoa(results.DefaultTolerance), "PERCENT: how far a bandwidth may be below its peers or the baseline"),
		flag(judging, "oversubscription", "", "RATIO: how many times slower than within a leaf the paths between leaves are by design, such as 2"),
		flag(judging, "min-busbw", "", "GB/S: the minimum bus bandwidth of the whole job's allreduce"),
		flag(judging, "min-efficiency", "", "PERCENT: the minimum bus bandwidth of that allreduce, as a share of the ideal"),
		&cli.StringSliceFlag{
			Category: judging, Name: "expect", KeepSpace: true, Usage: "LIST: fail a host that has less hardware than this, such as " + expectExample,
		},
		&cli.BoolFlag{Category: judging, Name: "strict", Usage: "make every warning an error"},
		flag(judging, "baseline", "", "FILE: an earlier check or allreduce benchmark, to compare this check with"),

		flag(printing, "format", "table", "table|csv|json: the format of stdout. csv has the transfers between hosts"),
		&cli.StringSliceFlag{
			Category: printing, Name: "output", KeepSpace: true, Usage: "FILE: also save as .json, .csv, .txt, .html or Prometheus's .prom; may be repeated",
		},
		forceFlag(printing),
	}, linkFlags(judging))
}

func readCheck(v *values) task {
	to := v.destination()
	thresholds := readCheckThresholds(v, v.inputsKept(to))
	if v.IsSet("from") {
		v.excludes("from", "all-pairs", "duration", "backend", "timeout", "startup-timeout", "intra-bw", "inter-bw")
		return task{alone: func() error { return checkSaved(v.stdio, v.String("from"), thresholds, to) }}
	}
	config := check.Config{
		Backend:    v.choice("backend", backend.Auto, backend.NCCL, backend.MPI),
		Thresholds: results.Thresholds{Tolerance: results.DefaultTolerance},
		Links:      ideal.Overrides{Intra: v.bandwidth("intra-bw"), Inter: v.bandwidth("inter-bw")},
		AllPairs:   v.Bool("all-pairs"), Duration: v.duration("duration"), Timeout: v.seconds("timeout"),
		StartupTimeout: v.seconds("startup-timeout"), StartupTimeoutGiven: v.IsSet("startup-timeout"),
	}
	thresholds.Override(&config.Thresholds)
	var publisher *publish.Publisher
	return task{
		startupTimeout: config.StartupTimeout,
		onStart: func(saver *writer.Saver) (err error) {
			// The inputs come first, since they must not be among the files that Begin replaces.
			var inputErr error
			config.Topology, inputErr = thresholds.ReadFiles(&config.Thresholds)
			if errors.Is(inputErr, errOverwritesInput) {
				return inputErr
			}
			publisher, err = publish.NewPublisher(v.stderr, to)
			if err != nil {
				return err
			}
			saver.OnExit(publisher.Close)
			return errors.Join(inputErr, publisher.Begin())
		},
		onEveryRank: func(r rank) error { return check.Run(r.job, config, publisher, r.stdout, v.stderr) },
	}
}

func readCheckThresholds(v *values, open opener) check.GivenThresholds {
	t := check.GivenThresholds{Open: open, MinBusBW: v.bandwidth("min-busbw"), MinEfficiency: v.percent("min-efficiency")}
	if v.IsSet("tolerance") {
		t.Tolerance = read(v, "tolerance", func(text string) (float64, error) {
			percent, err := parseTolerance(text)
			if err != nil || percent == 0 || percent >= 100 {
				return 0, fmt.Errorf("%q is not a percentage above 0 and below 100, such as 10", text)
			}
			return percent, nil
		})
	}
	t.Strict = v.Bool("strict")
	if v.IsSet("expect") {
		t.Expected = read(v, "expect", func(string) (results.Expected, error) {
			return parseExpected(strings.Join(v.StringSlice("expect"), ","))
		})
	}
	if name := v.String("baseline"); v.IsSet("baseline") {
		t.Baseline = &name
	}
	if name := v.String("topology"); v.IsSet("topology") {
		t.Topology = &name
	}
	if v.IsSet("oversubscription") {
		t.Oversubscription = read(v, "oversubscription", parseOversubscription)
	}
	return t
}

// parseOversubscription takes "2", or a ratio such as "2:1" or "3:2".
func parseOversubscription(text string) (float64, error) {
	down, up, isRatio := strings.Cut(text, ":")
	if !isRatio {
		up = "1"
	}
	downlinks, errDown := strconv.ParseFloat(down, 64)
	uplinks, errUp := strconv.ParseFloat(up, 64)
	if ratio := downlinks / uplinks; errDown == nil && errUp == nil && uplinks > 0 && ratio >= 1 && ratio <= 1000 {
		return ratio, nil
	}
	return 0, fmt.Errorf("%q is not a ratio from 1 to 1000, such as 2 or 3:1", text)
}

// duration takes seconds, or Go's units. It returns 0 for a flag that was not given.
func (v *values) duration(name string) time.Duration {
	if !v.IsSet(name) {
		return 0
	}
	return read(v, name, func(text string) (time.Duration, error) {
		for _, unit := range []string{"", "s"} {
			if d, err := time.ParseDuration(text + unit); err == nil && d >= 0 {
				return d, nil
			}
		}
		return 0, fmt.Errorf("%q is not a time such as 90, 30m or 1h", text)
	})
}

func checkSaved(std stdio, name string, thresholds check.GivenThresholds, to writer.Destination) error {
	diagnosed, err := check.From(name, thresholds)
	if err != nil {
		return err
	}
	publisher, err := publish.NewPublisher(std.stderr, to)
	if err != nil {
		return err
	}
	if err := publisher.Publish(std.stdout, diagnosed); err != nil {
		return err
	}
	return gate.Check(diagnosed.Diagnosed).Err()
}
