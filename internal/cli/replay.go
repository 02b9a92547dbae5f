package cli

import (
	"fmt"
	"io"

	"gocomm/internal/bench"
	"gocomm/internal/workload/pattern"
)

// patternLoader returns a function that reads --patternfile into replay. The sweep has the rows' defaults.
func patternLoader(v *values, sweep bench.Sweep, open opener, replay *bench.Replay) func() error {
	v.excludes("patternfile", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	if len(sweep.Routines) != 1 || len(sweep.Types) != 1 || len(sweep.Ops) != 1 {
		v.refuse("with --patternfile, --routine, --dtype and --op take one value each, for the rows that name none")
		return nil
	}
	replay.Name = v.String("patternfile")
	defaults := pattern.Defaults{Routine: sweep.Routines[0], HasRoutine: v.IsSet("routine"), Type: sweep.Types[0], Op: sweep.Ops[0]}
	return func() (err error) {
		replay.File, err = v.readPattern(open, replay.Name, defaults)
		return err
	}
}

func (s stdio) readPattern(open opener, name string, defaults pattern.Defaults) (file *pattern.File, err error) {
	err = open(name, func(r io.Reader) (err error) {
		file, err = pattern.Read(r, defaults)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		s.say(fmt.Sprintf("warning: %q: %s", name, warning))
	}
	return file, nil
}
