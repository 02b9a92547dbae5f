package cli

import (
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"gocomm/internal/plan"
	"gocomm/internal/plan/zero3"
	"gocomm/internal/results/writer"
)

var planCommand = command{
	name:    "plan",
	summary: "a schedule that hides a graph's all-gathers behind its compute",
	examples: []string{
		"gocomm plan --graph graph.json --model run.json --device-memory 80G --output plan.json",
		"gocomm plan --transformer config.json --tokens 8192 --tflops 400 \\\n    --model run.json --device-memory 80G --trace trace.json",
		"mpirun -np 8 gocomm plan --graph graph.json --model run.json --run",
	},
	launched: true,
	flags:    planFlags,
	read: func(v *values) task {
		o := readPlanOptions(v)
		if v.Bool("run") {
			return readPlanRun(v, o)
		}
		refuseRunFlags(v)
		if o.budget.DeviceMemory == 0 {
			v.refuse("--device-memory is missing; give one device's memory, such as 80G")
		}
		return task{alone: func() error {
			problem, err := o.load()
			if err != nil {
				return err
			}
			return o.publish(v.stdout, problem.Solve(o.budget, o.strategy))
		}}
	},
}

func planFlags() []cli.Flag {
	const graph, schedule = "1. Graph", "3. Schedule (K, M, G and T are powers of 1024)"
	return slices.Concat([]cli.Flag{
		flag(graph, "graph", "", "FILE: the operations of one training step, in JSON"),
		flag(graph, "transformer", "", "FILE: in place of --graph, a Hugging Face config.json"),
		flag(graph, "tokens", "", "N: the number of tokens that each rank processes in a step"),
		flag(graph, "tflops", "", "F: the TFLOPS that each rank achieves, not its peak"),
		flag(graph, "sequence", "", "N: the sequence length. The default is the longest that the config and --tokens allow"),
		flag(graph, "ranks", "", "N: the number of ranks that the parameters are sharded over. The default is that of --model, or else 8"),
		flag(graph, "pass", zero3.Both, "forward|backward|both: the part of the transformer's step to plan"),
		checkpointingFlag(graph),
		flag(graph, "scale", "1", "FACTOR: shrink the graph's sizes, memory peaks and times by this factor, which is at most 1"),

		flag(schedule, "strategy", plan.Gocomm, "gocomm|deepcompile|none: the schedule that goes into the JSON and the trace"),
		flag(schedule, "device-memory", "", "SIZE: the memory of one GPU. With --run, the default is the least that any rank has"),
		flag(schedule, "memory-limit", "90", "PERCENT: do not prefetch above this share of --device-memory"),
		flag(schedule, "max-buffered", "4000000000", "SIZE: the most prefetched data to hold at once"),
		flag(schedule, "max-fused", "1000000000", "SIZE: fuse all-gathers into one call only while it stays below this size"),

		flag(answerHeading, "trace", "", "FILE: save the predicted timeline, for ui.perfetto.dev"),
		flag(answerHeading, "save-graph", "", "FILE: save the graph as planned, in the form that --graph reads"),
	}, modelFlags(), answerFlags(answerHeading), planRunFlags())
}

type planOptions struct {
	stdio
	source     plan.Source
	budget     plan.Budget // with no DeviceMemory unless it was given
	strategy   string
	extraFiles [2]savedFile
	to         writer.Destination
	extraGuard writer.Guard
}

func readPlanOptions(v *values) planOptions {
	source := plan.Source{Graph: v.String("graph"), Transformer: v.String("transformer"), Scale: v.atMost("scale", v.above("scale", 0), 1)}
	switch {
	case (source.Graph == "") == (source.Transformer == ""):
		v.refuse("give either --graph or --transformer; see gocomm plan --help")
	case source.Graph == "":
		source.Training = readTraining(v)
	default:
		for _, name := range []string{"tokens", "tflops", "sequence", "ranks", "pass", "checkpointing"} {
			if v.IsSet(name) {
				v.refuse("--%s goes with --transformer, not --graph", name)
			}
		}
	}
	source.Model, source.Choice = v.model()
	budget := plan.Budget{
		MemoryPercent: v.atMost("memory-limit", v.percent("memory-limit"), 100), Buffered: v.size("max-buffered"), Fused: v.size("max-fused"),
	}
	if v.IsSet("device-memory") {
		budget.DeviceMemory = v.size("device-memory")
		if budget.DeviceMemory == 0 {
			v.refuse("--device-memory is 0; give one device's memory, such as 80G")
		}
	}
	strategy := v.choice("strategy", plan.Gocomm, plan.DeepCompile, plan.None)
	extraFiles := [2]savedFile{{"trace", v.String("trace")}, {"save-graph", v.String("save-graph")}}
	o := planOptions{v.stdio, source, budget, strategy, extraFiles, v.destination(), v.guard()}
	v.savedApart(o.to, o.extraFiles[:]...)
	return o
}

func readTraining(v *values) zero3.Training {
	if !v.IsSet("tokens") || !v.IsSet("tflops") {
		v.refuse("--transformer needs --tokens and --tflops; see gocomm plan --help")
	}
	t := zero3.Training{
		Tokens: v.optionalWhole("tokens"), Sequence: v.optionalWhole("sequence"), Ranks: v.optionalWhole("ranks"),
		TFLOPS: v.above("tflops", 0), Pass: v.choice("pass", zero3.Forward, zero3.Backward, zero3.Both), Checkpointing: v.Bool("checkpointing"),
	}
	if t.Sequence > t.Tokens {
		v.refuse("--sequence %d is more than --tokens %d", t.Sequence, t.Tokens)
	}
	return t
}

func (v *values) atMost(name string, number, limit float64) float64 {
	if number > limit {
		v.refuse("--%s: %g is more than %g", name, number, limit)
	}
	return number
}

func (o planOptions) load() (*plan.Problem, error) {
	return plan.Load(o.source, o.inputsKept(o.to, o.extraFiles[:]...))
}

// attachments returns the files of --trace and --save-graph, if they were asked for.
func (o planOptions) attachments(report *plan.Report) (all []writer.Attachment) {
	for i, write := range []func(io.Writer) error{report.WriteTrace, report.WriteGraph} {
		if file := o.extraFiles[i]; file.name != "" {
			all = append(all, writer.Attachment{Flag: file.flag, Name: file.name, Write: write})
		}
	}
	return all
}

// checkAttachments finds a file that cannot be saved, before there is a report.
func (o planOptions) checkAttachments() error {
	return writer.Destination{Guard: o.extraGuard}.Check(o.attachments(nil)...)
}

func (o planOptions) publish(stdout io.Writer, report *plan.Report) error {
	o.sayAll(report.Warnings)
	return o.to.Publish(stdout, report, o.attachments(report)...)
}
