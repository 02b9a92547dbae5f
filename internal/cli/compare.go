package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/fault"
	"gocomm/internal/gate"
	"gocomm/internal/results"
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
			flag("2. Judging", "tolerance", strconv.Itoa(gate.DefaultTolerance),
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
			c, err := compareFiles(files, v.Args().Slice(), tolerance)
			if err != nil {
				return err
			}
			v.sayAll(c.Warnings)
			return cmp.Or(to.Publish(v.stdout, c.Answer()), c.Err())
		}}
	},
}

func compareFiles(files *savedFiles, names []string, tolerance float64) (gate.Comparison, error) {
	var runs [2][]results.Document
	var checks [2]*results.Check
	for i, name := range names {
		all, err := files.read(name)
		if err != nil {
			return gate.Comparison{}, err
		}
		if checks[i], err = onlyCheck(all); err != nil {
			return gate.Comparison{}, fault.Usage.Errorf("%q: %w", name, err)
		}
		for _, saved := range all {
			runs[i] = append(runs[i], saved.Document)
		}
	}
	files.noteUnused()
	switch {
	case checks[0] == nil && checks[1] == nil:
		return gate.Compare(runs[0], runs[1], tolerance), nil
	case checks[0] == nil || checks[1] == nil:
		return gate.Comparison{}, fault.Usage.Errorf("not comparable: one file is a check and the other is not; --baseline holds either to the other")
	default:
		return gate.CompareChecks(diagnosedAgain(checks[0]), diagnosedAgain(checks[1]), tolerance), nil
	}
}

// diagnosedAgain keeps the saved findings if they are the worse ones.
func diagnosedAgain(saved *results.Check) *results.Check {
	c := diagnose.Diagnose(*saved)
	if gate.OutcomeOfAll(saved.Findings) > gate.OutcomeOfAll(c.Findings) {
		c.Findings, c.Suspects = saved.Findings, saved.Suspects
	}
	return &c
}

func parseTolerance(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(percent >= 0) || math.IsInf(percent, 0) {
		return 0, fmt.Errorf("%q is not a percentage of 0 or more, such as 10", text)
	}
	return percent, nil
}
