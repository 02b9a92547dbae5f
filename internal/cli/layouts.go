package cli

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/internal/fault"
	"gocomm/internal/predict"
	"gocomm/internal/predict/layouts"
	"gocomm/internal/results/curve"
	"gocomm/internal/workload/transformer"
)

var layoutsCommand = command{
	name:    "layouts",
	summary: "a model's parallel layouts, ranked by predicted step time",
	examples: []string{
		"gocomm layouts --transformer config.json --gpus 512 --gpus-per-node 8 --tokens 4194304 \\\n" +
			"    --tflops 400 --device-memory 80G --model model.json --output layouts.html",
	},
	flags: func() []cli.Flag {
		const job, degrees = "1. Job", "3. Rank only the layouts with these degrees"
		return slices.Concat([]cli.Flag{
			flag(job, "transformer", "", "FILE: a Hugging Face config.json"),
			flag(job, "gpus", "", "N: the GPUs in the job"),
			gpusPerNodeFlag(job),
			flag(job, "tokens", "", "N: the tokens in one step, on all GPUs together"),
			flag(job, "sequence", "", "N: the tokens in a sequence; by default 4096, or the model's context if that is shorter"),
			flag(job, "tflops", "", "F: the TFLOPS that each GPU achieves while it computes, not its peak"),
			flag(job, "device-memory", "", "SIZE: one GPU's memory, such as 80G"),
			flag(answerHeading, "top", "10", "N: the layouts that the table and the page show; CSV and JSON have all"),
		}, modelFlagsNamed("model", "algo", "proto", "placement"), degreeFlags(degrees, ""), answerFlags(answerHeading))
	},
	read: func(v *values) task {
		for _, name := range []string{"transformer", "gpus", "tokens", "tflops", "device-memory"} {
			if v.String(name) == "" {
				v.refuse("--%s is missing; see gocomm layouts --help", name)
			}
		}
		job, top := readLayoutsJob(v), int(v.whole("top", 1))
		config := v.String("transformer")
		modelFile, choice := v.model()
		to := v.destination()
		open := v.inputsKept(to)
		return task{alone: func() error {
			model, err := readTransformer(open, config)
			if err != nil {
				return err
			}
			p := &predict.Predictor{Choice: choice, Method: predict.Piecewise}
			if err := open(modelFile, func(r io.Reader) (err error) { p.Curves, err = curve.Read(r, choice); return err }); err != nil {
				return err
			}
			doc, err := layouts.Rank(model, job, p)
			if err != nil {
				return fault.Usage.Errorf("%w", err)
			}
			doc.Top = top
			v.sayAll(doc.Warnings)
			return to.Publish(v.stdout, doc)
		}}
	},
}

func readLayoutsJob(v *values) layouts.Job {
	const minTFLOPS, maxTFLOPS = 1e-9, 1e9 // which keep every time finite and above 0
	job := layouts.Job{
		GPUs: v.optionalWhole("gpus"), GPUsPerNode: int(v.whole("gpus-per-node", 1)), Tokens: v.optionalWhole("tokens"),
		Sequence: v.optionalWhole("sequence"), TFLOPS: v.atMost("tflops", v.above("tflops", minTFLOPS), maxTFLOPS),
		DeviceMemory: v.size("device-memory"), Fixed: readDegrees(v, 0),
	}
	if job.DeviceMemory == 0 {
		v.refuse("--device-memory is 0; give one device's memory, such as 80G")
	}
	if job.Sequence > job.Tokens {
		v.refuse("--sequence %d is more than --tokens %d", job.Sequence, job.Tokens)
	}
	return job
}

func modelFlagsNamed(names ...string) []cli.Flag {
	return slices.DeleteFunc(modelFlags(), func(f cli.Flag) bool { return !slices.Contains(names, f.Names()[0]) })
}

func gpusPerNodeFlag(category string) cli.Flag {
	return flag(category, "gpus-per-node", "8", "N: the GPUs in each node")
}

func checkpointingFlag(category string) cli.Flag {
	return &cli.BoolFlag{Category: category, Name: "checkpointing", Usage: "keep only each layer's input, and run its forward again before its backward"}
}

func degreeFlags(category, absent string) (flags []cli.Flag) {
	usage := [transformer.Axes]string{
		transformer.TP:   "N: tensor parallelism, which splits each layer's heads and MLP",
		transformer.CP:   "N: context parallelism, which splits each sequence",
		transformer.EP:   "N: expert parallelism, which splits the experts and the batch",
		transformer.FSDP: "N: data parallelism that shards the parameters, as ZeRO-3 does",
		transformer.DP:   "N: data parallelism that copies the parameters",
		transformer.PP:   "N: pipeline parallelism, which splits the layers",
	}
	for axis := range transformer.Axes {
		flags = append(flags, flag(category, axis.String(), absent, usage[axis]))
	}
	return flags
}

func readDegrees(v *values, absent int) transformer.Layout {
	var degrees [transformer.Axes]int
	for axis := range transformer.Axes {
		degrees[axis] = max(v.optionalWhole(axis.String()), absent)
	}
	return transformer.NewLayout(degrees)
}

func readTransformer(open opener, name string) (model *transformer.Model, err error) {
	err = open(name, func(r io.Reader) (err error) { model, err = transformer.Read(r); return err })
	return model, err
}
