package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/perflog"
	"gocomm/internal/results/reader"
	"gocomm/internal/results/report"
	"gocomm/internal/results/writer"
	"gocomm/internal/words"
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
			flag("1. Reading", "ranks", "", "N: the ranks of a run whose file does not say, as OSU's does not"),
			flag("1. Reading", "nodes", "", "N: the nodes of a run whose file does not say, such as the end of a log"),
		}, linkFlags("2. Ideal bandwidth, for a log or a CSV"), answerFlags("3. Results"))
	},
	read: func(v *values) task {
		if !v.Args().Present() {
			v.refuse("name a file, or - for stdin; see gocomm report --help")
		}
		to, intra, inter := v.destination(), v.bandwidth("intra-bw"), v.bandwidth("inter-bw")
		files, ranks, nodes := v.savedFiles(to), v.optionalWhole("ranks"), v.optionalWhole("nodes")
		return task{alone: func() error {
			var all report.Report
			for _, name := range v.Args().Slice() {
				saved, err := files.read(name)
				if err != nil {
					return err
				}
				all = append(all, saved...)
			}
			files.noteUnused()
			notes, err := all.SetSize(ranks, nodes)
			if err != nil {
				return fault.Usage.Errorf("%w", err)
			}
			v.sayAll(notes)
			if intra > 0 || inter > 0 {
				v.sayAll(all.AddIdeal(intra, inter))
			}
			return to.Stream(v.stdout, all.Write)
		}}
	},
}

func logRoutineFlag() cli.Flag {
	return flag("1. Reading", "routine", "",
		"NAMES: the collective of a log that neither names it nor shows it in its figures; for several such runs, a comma list in their order")
}

// savedFiles reads the files of report and compare.
type savedFiles struct {
	stdio
	open opener
	// routines are in the order in which the next run is offered them. One that is taken goes last.
	routines []string
	present  map[string]bool
}

func (v *values) savedFiles(to writer.Destination) *savedFiles {
	files := &savedFiles{stdio: v.stdio, open: v.inputsKept(to), present: map[string]bool{}}
	if v.IsSet("routine") {
		for text := range strings.SplitSeq(v.String("routine"), ",") {
			files.routines = append(files.routines, read(v, "routine", func(string) (string, error) { return perflog.ParseRoutine(text) }))
		}
	}
	return files
}

func (f *savedFiles) read(name string) (all []results.Saved, err error) {
	err = f.open(name, func(r io.Reader) error {
		if all, err = reader.ReadAny(r); err != nil {
			return err
		}
		for i := range all {
			if err := f.name(&all[i].Document); err != nil {
				return err
			}
			if all[i].File = name; name == "-" {
				all[i].File = "stdin"
			}
			for _, warning := range reader.Warnings(all[i].Document) {
				f.say(words.PrintableLines(strings.Replace(warning, ": ", fmt.Sprintf(": %q: ", all[i].File), 1)))
			}
		}
		return nil
	})
	return all, err
}

func (f *savedFiles) name(doc *results.Document) error {
	if perflog.Unnamed(doc) {
		taken, err := perflog.Name(doc, f.routines)
		if err != nil {
			return err
		}
		f.routines = slices.Concat(f.routines[:taken], f.routines[taken+1:], f.routines[taken:taken+1])
	}
	for i := range doc.Results {
		if doc.Results[i].Routine == "" && len(f.routines) == 1 { // a bare CSV
			doc.Results[i].Routine = f.routines[0]
		}
		f.present[doc.Results[i].Routine] = true
	}
	return nil
}

func (f *savedFiles) noteUnused() {
	for _, name := range f.routines {
		if !f.present[name] {
			f.say("warning: --routine " + name + " has no effect: every run's own text or figures give another collective")
		}
	}
}
