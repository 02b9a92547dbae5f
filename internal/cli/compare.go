package cli

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/compare"
	"gocomm/internal/fault"
	"gocomm/internal/result"
)

var compareCommand = command{
	name:    "compare",
	summary: "the change between two results, and whether it is a regression",
	examples: []string{
		"gocomm compare old.json new.json",
		"gocomm compare <(cat old-*.json) <(cat new-*.json) --tolerance 5",
	},
	takesArguments: true,
	flags: func() []cli.Flag {
		return slices.Concat([]cli.Flag{
			logRoutineFlag(),
			flag("2. Judging", "tolerance", strconv.Itoa(compare.DefaultTolerance),
				"PERCENT: how much longer a row may take. A regression is beyond both this and the runs' spread, and exits with 7"),
		}, answerFlags("3. Results"))
	},
	read: func(v *values) task {
		if v.NArg() != 2 {
			v.refuse("name two files, the old and the new; see gocomm compare --help")
		}
		to, tolerance := v.destination(), read(v, "tolerance", parseTolerance)
		files := v.savedFiles(to)
		return task{alone: func() error {
			var sides [2][]result.Document
			for i, name := range v.Args().Slice() {
				all, err := files.read(name)
				if err != nil {
					return err
				}
				for _, saved := range all {
					if saved.HasPairs() {
						return fault.Usage.Errorf("%q: this %q document has no rows to compare", name, saved.Kind)
					}
					sides[i] = append(sides[i], saved.Document)
				}
			}
			files.noteUnused()
			c := compare.Runs(sides[0], sides[1], tolerance)
			sayAll(c.Warnings)
			return cmp.Or(to.Publish(os.Stdout, c.Answer()), c.Err())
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
