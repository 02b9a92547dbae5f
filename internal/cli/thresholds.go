package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

func thresholdFlags() []cli.Flag {
	const judging = "8. Thresholds; a miss exits with 7, and what cannot be judged with 1"
	return []cli.Flag{
		flag(judging, "min-busbw", "", "GB/S: the minimum bus bandwidth, at the largest sizes of each curve"),
		flag(judging, "min-efficiency", "", "PERCENT: the minimum bus bandwidth, as a share of the ideal"),
		flag(judging, "baseline", "", "FILE: an earlier result, or nccl-tests' output, to compare this run with"),
		flag(judging, "tolerance", strconv.Itoa(gate.DefaultTolerance), "PERCENT: how much slower than the baseline the run may be, beyond the spread of both"),
	}
}

func readThresholds(v *values) gate.Thresholds {
	t := gate.Thresholds{MinBusBW: v.bandwidth("min-busbw"), MinEfficiency: v.percent("min-efficiency")}
	if tolerance := read(v, "tolerance", parseTolerance); v.IsSet("baseline") {
		t.Tolerance = &tolerance
	} else if v.IsSet("tolerance") {
		v.refuse("--tolerance goes with --baseline")
	}
	v.excludes("patternfile", "min-busbw", "min-efficiency")
	return t
}

// baselineLoader returns a function that reads the baseline into the benchmark's options.
func baselineLoader(name string, open opener, b *benchmark) func() error {
	var routine string
	if len(b.Sweep.Routines) == 1 {
		routine = b.Sweep.Routines[0].String()
	}
	return func() (err error) {
		b.Baseline, err = readBaseline(open, name, routine)
		return err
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
