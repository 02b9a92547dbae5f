package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/report"
	"gocomm/internal/results/perflog"
	"gocomm/internal/results/writer"
)

var reportCommand = command{
	name:    "report",
	summary: "show, convert or draw saved results, and the logs of nccl-tests, OSU and IMB",
	examples: []string{
		"gocomm report run.json old.log --output report.html",
		"gocomm report slurm-1234.out --format json",
	},
	takesArguments: true,
	flags: func() []cli.Flag {
		return slices.Concat([]cli.Flag{
			logRoutineFlag(),
			flag("1. Reading", "ranks", "", "N: the number of ranks, if the file does not give it. OSU's output never does"),
			flag("1. Reading", "nodes", "", "N: the number of nodes, if the file does not give it"),
		}, linkFlags("2. Ideal bandwidth, for a log or a CSV"), answerFlags("3. Results"))
	},
	read: func(v *values) task {
		if !v.Args().Present() {
			v.refuse("name a file, or - for stdin; see gocomm report --help")
		}
		to := v.destination()
		cluster := bw.Cluster{
			Intra: v.bandwidth("intra-bw"), Inter: v.bandwidth("inter-bw"), Ranks: v.optionalWhole("ranks"), Nodes: v.optionalWhole("nodes"),
		}
		files := v.savedFiles(to)
		return task{alone: func() error {
			all, err := files.Report(v.Args().Slice(), cluster)
			if err != nil {
				return err
			}
			return to.Publish(v.stdout, all)
		}}
	},
}

func logRoutineFlag() cli.Flag {
	return flag("1. Reading", "routine", "",
		"NAMES: the collective of a log that does not show which one ran. For several such runs, give a comma list in their order")
}

// savedFiles reads logRoutineFlag.
func (v *values) savedFiles(to writer.Destination) report.Files {
	files := report.Files{Open: v.inputsKept(to), Warn: func(text string) { v.say(text) }}
	if v.IsSet("routine") {
		for text := range strings.SplitSeq(v.String("routine"), ",") {
			files.Routines = append(files.Routines, read(v, "routine", func(string) (string, error) { return perflog.ParseRoutine(text) }))
		}
	}
	return files
}
