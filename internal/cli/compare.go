package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/gate"
)

var compareCommand = command{
	name:    "compare",
	summary: "the change between two results or checks, and whether it is a regression",
	examples: []string{
		"gocomm compare old.json new.json",
		"gocomm compare <(cat old-*.json) <(cat new-*.json) --tolerance 5",
	},
	takesArguments: true,
	flags: func() []cli.Flag {
		return slices.Concat([]cli.Flag{
			logRoutineFlag(),
			flag("2. Threshold", "tolerance", strconv.Itoa(gate.DefaultTolerance),
				"PERCENT: how much longer a call may take. If it is slower by more than both this and the runs' spread, compare exits with 7"),
		}, answerFlags("3. Results"))
	},
	read: func(v *values) task {
		if v.NArg() != 2 {
			v.refuse("name two files, the old and the new; see gocomm compare --help")
		}
		to, tolerance := v.destination(), read(v, "tolerance", parseTolerance)
		files := v.savedFiles(to)
		return task{alone: func() error {
			c, err := files.Compare(v.Args().Get(0), v.Args().Get(1), tolerance)
			if err != nil {
				return err
			}
			v.sayAll(c.Warnings)
			if err := to.Publish(v.stdout, c); err != nil {
				return err
			}
			return c.Err()
		}}
	},
}

func parseTolerance(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(percent >= 0) || math.IsInf(percent, 0) {
		return 0, fmt.Errorf("%q is not a percentage of 0 or more, such as 10", text)
	}
	return percent, nil
}
