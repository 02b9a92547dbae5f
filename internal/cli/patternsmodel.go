package cli

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/internal/fault"
	"gocomm/internal/results/writer"
	"gocomm/internal/words"
)

// stepFlags are those of patterns --transformer, which comes first.
func stepFlags() []cli.Flag {
	const heading = "A training step's calls, from a model's config; the degrees multiply to the job's GPUs"
	return slices.Concat([]cli.Flag{
		flag(heading, "transformer", "", "FILE: a Hugging Face config.json"),
		flag(heading, "tokens", "", "N: the tokens on each data-parallel rank in each step"),
		flag(heading, "microbatches", "1", "N: the parts in which a rank takes its tokens"),
		checkpointingFlag(heading),
		gpusPerNodeFlag(heading),
	}, degreeFlags(heading, "1"))
}

// refuseStepFlags keeps a flag of --transformer from being ignored without it.
func refuseStepFlags(v *values) {
	for _, f := range stepFlags()[1:] {
		if name := f.Names()[0]; v.IsSet(name) {
			v.refuse("--%s goes with --transformer", name)
		}
	}
}

func readStep(v *values) task {
	if v.Args().Present() {
		v.refuse("give either --transformer or files to convert; see gocomm patterns --help")
	}
	if !v.IsSet("tokens") {
		v.refuse("--transformer needs --tokens; see gocomm patterns --help")
	}
	config, layout, checkpointing := v.String("transformer"), readDegrees(v, 1), v.Bool("checkpointing")
	tokens, microbatches, gpusPerNode := v.optionalWhole("tokens"), int(v.whole("microbatches", 1)), int(v.whole("gpus-per-node", 1))
	return task{alone: func() error {
		model, err := readTransformer(v.inputsKept(writer.Destination{}), config)
		if err != nil {
			return err
		}
		step, err := model.Step(layout, gpusPerNode, tokens, microbatches, checkpointing)
		if err != nil {
			return fault.Usage.Errorf("%w", err)
		}
		v.say(fmt.Sprintf("note: %s with %s parameters on %s, %d in each node",
			model.Family, words.Thousands(model.Parameters()), words.Count(layout.GPUs(), "GPU"), gpusPerNode))
		if layout.PP > 1 {
			v.say(fmt.Sprintf("note: these are the calls of pipeline stage %d of %d, which moves the most bytes", step.Stage+1, layout.PP))
		}
		return step.WriteCSV(v.stdout)
	}}
}
