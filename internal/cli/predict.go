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

const (
	modelHeading  = "2. Model (the flags after --model choose among its curves)"
	answerHeading = "4. Results"
)

func modelFlags() []cli.Flag {
	return []cli.Flag{
		flag(modelHeading, "model", "", "FILE: any gocomm result, the output of nccl-tests, OSU or IMB, or a CSV of bytes,time_us"),
		flag(modelHeading, "routine", "", "NAME: use the curve of this routine"),
		flag(modelHeading, "group-size", "", "N: the ranks in the group"),
		flag(modelHeading, "group-nodes", "", "N: the nodes that the group spans"),
		flag(modelHeading, "last-axis", "", "N: use the curve that was measured on a tensor whose last axis has this length"),
		flag(modelHeading, "algo", "", "NAME: use the curve of this NCCL_ALGO, or default"),
		flag(modelHeading, "proto", "", "NAME: use the curve of this NCCL_PROTO, or default"),
		flag(modelHeading, "placement", "", "in|out: use the in-place or the out-of-place curve. The default is in-place"),
		flag(modelHeading, "dtype", "", "TYPE: use the curve of this type. The default is the first of bfloat16, float16 and float32 that the file has", "d", "datatype"),
		flag(modelHeading, "op", "", "OP: use the curve of this reduction. The default is sum", "o"),
		flag(modelHeading, "root", "", "RANK: use the curve of this root. The default is 0", "r"),
	}
}

// model reads modelFlags.
func (v *values) model() (file string, choice curve.Key) {
	if v.String("model") == "" {
		v.refuse("--model is missing; name a saved result, or a CSV of bytes,time_us")
	}
	v.optionalWhole("group-size")
	v.optionalWhole("group-nodes")
	v.optionalWhole("last-axis")
	return v.String("model"), curve.FromFlags(v.String)
}
