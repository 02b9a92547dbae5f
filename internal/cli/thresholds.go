package cli

import (
	"io"
	"strconv"

	"github.com/urfave/cli/v2"

	"gocomm/internal/gate"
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
	var routine string // for a log that does not name its own
	if len(b.Sweep.Routines) == 1 {
		routine = b.Sweep.Routines[0].String()
	}
	return func() error {
		return open(name, func(r io.Reader) (err error) {
			b.Baseline, err = gate.ReadBaseline(r, routine)
			return err
		})
	}
}
