package cli

import (
	"bytes"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"gocomm/internal/fault"
	"gocomm/internal/results/writer"
	"gocomm/internal/workload/nccllog"
)

var patternsCommand = command{
	name:           "patterns",
	summary:        "turn a job's NCCL_DEBUG=INFO logs into a pattern file, on stdout",
	examples:       []string{"gocomm patterns nccl.*.log > job.csv", "zcat slurm-1234.out.gz | gocomm patterns > job.csv"},
	takesArguments: true,
	flags:          func() []cli.Flag { return nil },
	read: func(v *values) task {
		logs := v.Args().Slice()
		if len(logs) == 0 {
			if _, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err == nil {
				v.refuse("name a log, or pipe one in; see gocomm patterns --help")
			}
			logs = []string{"-"}
		}
		return task{alone: func() error { return convertLogs(logs) }}
	},
}

func convertLogs(names []string) error {
	tally := nccllog.NewTally()
	for _, name := range names {
		if err := readInput(name, tally.Read); err != nil {
			return err
		}
	}
	for _, warning := range tally.Warnings() {
		writer.Say(os.Stderr, "warning: "+warning)
	}
	var text bytes.Buffer
	if err := tally.WriteCSV(&text); err != nil {
		return fault.Usage.Errorf("%w", err)
	}
	_, err := text.WriteTo(os.Stdout)
	return err
}
