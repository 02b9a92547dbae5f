package cli

import (
	"bytes"

	"gocomm/internal/fault"
	"gocomm/internal/input"
	"gocomm/internal/workload/nccllog"
)

var patternsCommand = command{
	name:    "patterns",
	summary: "convert NCCL debug logs or a model's config to a pattern CSV, on stdout",
	examples: []string{
		"gocomm patterns nccl.*.log > job.csv", "zcat slurm-1234.out.gz | gocomm patterns > job.csv",
		"gocomm patterns --transformer config.json --tokens 8192 --tp 8 --fsdp 16 > step.csv",
	},
	takesArguments: true,
	flags:          stepFlags,
	read: func(v *values) task {
		if v.IsSet("transformer") {
			return readStep(v)
		}
		refuseStepFlags(v)
		logs := v.Args().Slice()
		if len(logs) == 0 {
			if isTerminal(v.stdin) {
				v.refuse("name a log, or pipe one in; see gocomm patterns --help")
			}
			logs = []string{"-"}
		}
		return task{alone: func() error { return convertLogs(v.stdio, logs) }}
	},
}

func convertLogs(std stdio, names []string) error {
	tally := nccllog.NewTally()
	for _, name := range names {
		if err := input.Read(name, std.stdin, tally.Read); err != nil {
			return err
		}
	}
	for _, warning := range tally.Warnings() {
		std.say("warning: " + warning)
	}
	var text bytes.Buffer
	if err := tally.WriteCSV(&text); err != nil {
		return fault.Usage.Errorf("%w", err)
	}
	_, err := text.WriteTo(std.stdout)
	return err
}
