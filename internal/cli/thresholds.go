package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"gocomm/internal/bench"
	"gocomm/internal/gate"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

func barFlags() []cli.Flag {
	const judging = "8. Thresholds; a miss exits with 7, and what cannot be judged with 1"
	return []cli.Flag{
		flag(judging, "min-busbw", "", "GB/S: the least bus bandwidth, at the largest sizes of each curve"),
		flag(judging, "min-efficiency", "", "PERCENT: the same, as a share of the ideal"),
		flag(judging, "baseline", "", "FILE: an earlier result, or nccl-tests' output, to hold this run to, as gocomm compare does"),
		flag(judging, "tolerance", strconv.Itoa(gate.DefaultTolerance), "PERCENT: by how much it may trail, beyond the runs' own spread"),
	}
}

func readThresholds(v *values) gate.Thresholds {
	b := gate.Thresholds{MinBusBW: v.bandwidth("min-busbw"), MinEfficiency: v.percent("min-efficiency")}
	if tolerance := read(v, "tolerance", parseTolerance); v.IsSet("baseline") {
		b.Tolerance = &tolerance
	} else if v.IsSet("tolerance") {
		v.refuse("--tolerance goes with --baseline")
	}
	v.excludes("patternfile", "min-busbw", "min-efficiency")
	return b
}

// withBaseline has rank 0 read the baseline before anything is measured.
func withBaseline(open opener, name string, measure measurement) measurement {
	return func(j *job.Job, config bench.Config, recorder bench.Recorder) error {
		if j.Rank == 0 {
			var routine string // for a log that does not name its own
			if len(config.Routines) == 1 {
				routine = config.Routines[0].String()
			}
			baseline, err := readBaseline(open, name, routine)
			if err != nil {
				return err
			}
			config.Baseline = baseline
		}
		return measure(j, config, recorder)
	}
}

// readBaseline reads the file of --baseline, for the benchmark and the check alike. The routine is
// for a log that does not name its own.
func readBaseline(open opener, name, routine string) (baseline gate.Baseline, err error) {
	err = open(name, func(r io.Reader) error {
		all, err := reader.ReadAny(r)
		if err != nil {
			return err
		}
		baseline.Check, err = onlyCheck(all)
		if err == nil && baseline.Check == nil {
			baseline.Runs, err = reader.Runs(all, routine)
		}
		return err
	})
	return baseline, err
}

// onlyCheck returns a file's check, or nil if it holds runs.
func onlyCheck(all []results.Saved) (*results.Check, error) {
	switch {
	case !slices.ContainsFunc(all, func(saved results.Saved) bool { return saved.Check != nil }):
		return nil, nil
	case len(all) > 1:
		return nil, fmt.Errorf("it holds a check among %d documents; give a file with only the check", len(all))
	default:
		return all[0].Check, nil
	}
}
