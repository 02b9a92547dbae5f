package cli

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/predict"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/pattern"
)

var predictCommand = command{
	name:    "predict",
	summary: "the time of a call of any size, or of a whole job, from a model",
	examples: []string{
		"gocomm predict --model run.json --routine allgather 4096 32M 1.5G",
		"gocomm predict --model run.json --patternfile job.csv",
	},
	takesArguments: true,
	flags: func() []cli.Flag {
		const heading = "1. What to predict"
		return slices.Concat([]cli.Flag{
			flag(heading, "patternfile", "", "FILE: predict every call of a pattern CSV, in place of sizes. --routine, -d and -o fill in what it leaves out"),
		}, modelFlags(), []cli.Flag{
			flag("3. Method", "method", predict.Piecewise, "piecewise|alphabeta: interpolate between the measured sizes, or use alpha + beta x size"),
		}, answerFlags(answerHeading))
	},
	read: func(v *values) task {
		model, choice := v.model()
		p := &predict.Predictor{Choice: choice, Method: v.choice("method", predict.Piecewise, predict.AlphaBeta)}
		to := v.destination()
		open := v.inputsKept(to)
		run := readWhatToPredict(v, p, open)
		return task{alone: func() error {
			if err := open(model, func(r io.Reader) (err error) { p.Curves, err = curve.Read(r, choice); return err }); err != nil {
				return err
			}
			doc, err := run()
			if err != nil {
				return fault.Usage.Errorf("%w", err)
			}
			v.sayAll(doc.Warnings)
			return to.Publish(v.stdout, doc)
		}}
	},
}

func readWhatToPredict(v *values, p *predict.Predictor, open opener) func() (predict.Document, error) {
	name := v.String("patternfile")
	if v.Args().Present() == (name != "") {
		v.refuse("give either sizes or --patternfile; see gocomm predict --help")
	}
	if name == "" {
		sizes := make([]int64, v.NArg())
		for i, text := range v.Args().Slice() {
			var err error
			if sizes[i], err = bw.ParseSize(text); err != nil {
				v.refuse("%w", err)
			}
		}
		return func() (predict.Document, error) { return p.Sizes(sizes) }
	}
	defaults := pattern.Defaults{
		Routine: readOr(v, "routine", routine.Parse, routine.AllReduce), HasRoutine: v.IsSet("routine"),
		Type: readOr(v, "dtype", dtype.Parse, dtype.Float32), Op: readOr(v, "op", dtype.ParseOp, dtype.Sum),
	}
	return func() (predict.Document, error) {
		file, err := v.readPattern(open, name, defaults)
		if err != nil {
			return predict.Document{}, err
		}
		return p.Job(file)
	}
}

func readOr[T any](v *values, name string, parse func(string) (T, error), absent T) T {
	if !v.IsSet(name) {
		return absent
	}
	return read(v, name, parse)
}
