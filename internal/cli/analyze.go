package cli

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/internal/analyze"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/torchjob"
)

var analyzeCommand = command{
	name:    "analyze",
	summary: "why a PyTorch job was slow, or which ranks hung it, from its traces or dumps",
	examples: []string{
		"gocomm analyze traces/ --output traces.html",
		"gocomm analyze traces/ --model idle.json",
		"gocomm analyze /tmp/nccl_trace_rank_*",
	},
	takesArguments: true,
	flags: func() []cli.Flag {
		// Each call chooses the rest of its curve.
		chosenByUser := []string{"model", "group-size", "group-nodes", "algo", "proto", "placement"}
		model := slices.DeleteFunc(modelFlags(), func(f cli.Flag) bool { return !slices.Contains(chosenByUser, f.Names()[0]) })
		return slices.Concat(model, answerFlags(answerHeading))
	},
	read: func(v *values) task {
		if !v.Args().Present() {
			v.refuse("name a job's profiler traces or flight-recorder dumps, or their folder; see gocomm analyze --help")
		}
		v.optionalWhole("group-size")
		v.optionalWhole("group-nodes")
		to := v.destination()
		return task{alone: func() error {
			if err := to.Check(); err != nil { // before a long read
				return err
			}
			model, err := v.readIdleModel(v.inputsKept(to))
			if err != nil {
				return err
			}
			job, err := v.readJob(v.Args().Slice(), analyze.RefuseOther)
			if err != nil {
				return err
			}
			for _, name := range job.Files {
				if err := v.checkNotOutput(name, allSaved(to, nil)); err != nil {
					return err
				}
			}
			doc, err := analyze.Analyze(job, model)
			if err != nil {
				v.warn(job.Warnings)
				return err
			}
			v.warn(doc.Warnings)
			if err := to.Publish(v.stdout, doc); err != nil {
				return err
			}
			return doc.Err()
		}}
	},
}

// readIdleModel returns nil without --model.
func (v *values) readIdleModel(open opener) (model *analyze.Model, err error) {
	if !v.IsSet("model") {
		return nil, nil
	}
	model = &analyze.Model{Choice: curve.FromFlags(v.String)}
	return model, open(v.String("model"), func(r io.Reader) (err error) {
		model.Curves, err = curve.Read(r, model.Choice)
		return err
	})
}

// readJob passes the files that are not PyTorch's to other.
func (s stdio) readJob(paths []string, other func(io.Reader) error) (*torchjob.Job, error) {
	return torchjob.Reader{Stdin: s.stdin, Progress: func(line string) { s.say("progress: " + line) }, Other: other}.Read(paths)
}

func (s stdio) warn(warnings []string) {
	for _, warning := range warnings {
		s.say("warning: " + warning)
	}
}
