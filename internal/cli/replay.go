package cli

import (
	"fmt"
	"io"

	"gocomm/internal/bench"
	"gocomm/internal/job"
	"gocomm/internal/results/writer"
	"gocomm/internal/workload/pattern"
)

// readReplay returns the benchmark that --patternfile asks for.
func readReplay(v *values, config bench.Config, to writer.Destination) measurement {
	v.excludes("patternfile", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	if len(config.Routines) != 1 || len(config.Types) != 1 || len(config.Ops) != 1 {
		v.refuse("with --patternfile, --routine, --dtype and --op take one value each, for the rows that name none")
		return nil
	}
	name := v.String("patternfile")
	defaults := pattern.Defaults{Routine: config.Routines[0], HasRoutine: v.IsSet("routine"), Type: config.Types[0], Op: config.Ops[0]}
	return func(j *job.Job, config bench.Config, recorder bench.Recorder) error {
		var file *pattern.File
		if j.Rank == 0 {
			var err error
			if file, err = v.readPattern(v.inputsKept(to), name, defaults); err != nil {
				return err
			}
		}
		return bench.Replay(j, config, name, file, recorder)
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
