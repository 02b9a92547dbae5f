package cli

import (
	"bytes"
	"io"
	"slices"

	"gocomm/internal/fault"
	"gocomm/internal/workload/nccllog"
)

var patternsCommand = command{
	name:    "patterns",
	summary: "convert NCCL logs, PyTorch traces or a model's config to a pattern CSV, on stdout",
	examples: []string{
		"gocomm patterns nccl.*.log > job.csv", "gocomm patterns traces/ > job.csv", "zcat slurm-1234.out.gz | gocomm patterns > job.csv",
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
		return task{alone: func() error { return convertToPattern(v.stdio, logs) }}
	},
}

// A converter has read a job's calls.
type converter interface {
	Warnings() []string
	WriteCSV(io.Writer) error
}

func convertToPattern(std stdio, paths []string) error {
	tally, logs := nccllog.NewTally(), 0
	job, err := std.readJob(paths, func(r io.Reader) error {
		logs++
		return tally.Read(r)
	})
	if err != nil {
		return err
	}
	var calls converter = tally
	if len(job.Files) > 0 {
		if logs > 0 {
			return fault.Usage.Errorf("%q is PyTorch's, and some of the other files are not; give either NCCL logs, or traces and dumps", job.Files[0])
		}
		calls = job.Pattern()
	}
	std.warn(slices.Concat(job.Warnings, calls.Warnings()))
	var text bytes.Buffer
	if err := calls.WriteCSV(&text); err != nil {
		return fault.Usage.Errorf("%w", err)
	}
	_, err = text.WriteTo(std.stdout)
	return err
}
