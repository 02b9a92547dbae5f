package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/bench"
	"gocomm/internal/bench/tune"
	"gocomm/internal/coll/algo"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
)

var tuneCommand = command{
	name:    "tune",
	summary: "the NCCL settings that beat its defaults, as an nccl.conf",
	examples: []string{
		"mpirun -np 16 gocomm tune --patternfile job.csv --output nccl.conf",
		"mpirun -np 16 gocomm tune --routine allreduce -b 1M -e 64M",
	},
	launched: true,
	flags: func() []cli.Flag {
		return slices.Concat([]cli.Flag{
			flag(what, "patternfile", "", "FILE: tune for the calls in a pattern CSV, weighted by its calls column, instead of a sweep"),
			listFlag("routine", "allreduce,allgather,reducescatter", "NAMES: these, broadcast or reduce, separated by commas"),
			listFlag("dtype", "float32", "TYPES: the element types, separated by commas", "d", "datatype"),
			listFlag("op", "sum", "OPS: the reductions, separated by commas", "o"),
			flag(what, "placement", "in", "in|out: in place or out of place"),
			listFlag("algo", "all", "NAMES: the algorithms to try beside NCCL's default: "+strings.Join(algo.Algorithms, ", ")),
			listFlag("proto", "all", "NAMES: the protocols to try beside NCCL's default: "+strings.Join(algo.Protocols, ", ")+". LL128 is never recommended"),
			flag(sizes, "minbytes", "1K", "SIZE: the smallest message size", "b"),
			flag(sizes, "maxbytes", "256M", "SIZE: the largest message size", "e"),
			flag(sizes, "stepfactor", "4", "FACTOR: multiply by this to get the next size", "f"),
			flag(timing, "warmup", "5", "N: the number of untimed calls before each measurement", "w", "warmup_iters"),
			flag(timing, "iters", "", "N: time exactly N calls in each measurement. By default gocomm times several batches", "n"),
			formatFlag(reporting),
			outputFlag(reporting, "FILE: write the settings to a .conf file, or save the results to a .json, .csv, .txt or .html file. May be repeated"),
		}, jobFlags(running), groupFlags())
	},
	read: readTune,
}

func readTune(v *values) task {
	options := bench.Options{
		Options: readJob(v), Groups: readGroups(v), Warmup: v.whole("warmup", 0), Iters: int64(v.optionalWhole("iters")),
		Algos: v.tunings("algo", algo.Algorithms), Protos: v.tunings("proto", algo.Protocols),
	}
	sweep := readTuneSweep(v)
	if v.err == nil {
		v.err = sweep.Validate(options)
	}
	to := v.destination()
	confs := slices.DeleteFunc(slices.Clone(to.Files), func(name string) bool { return !strings.EqualFold(filepath.Ext(name), ".conf") })
	to.Files = slices.DeleteFunc(to.Files, func(name string) bool { return slices.Contains(confs, name) })
	workload, replay := bench.Workload(sweep), &bench.Replay{Placements: sweep.Placements}
	t := task{startupTimeout: options.StartupTimeout}
	t.onStart = func(saver *writer.Saver) error {
		if err := checkConfs(confs); err != nil {
			return err
		}
		return v.recording("tune", to)(saver)
	}
	t.onEveryRank = func(r rank) error {
		doc, err := bench.RunTune(r.job, options, workload, v.say)
		if err != nil || r.job.Rank != 0 {
			return err
		}
		if err := r.saver.Save(nil); err != nil { // so that no later error replaces the results
			return err
		}
		return to.Publish(r.stdout, doc, confFiles(confs, doc.WriteConf)...)
	}
	if v.IsSet("patternfile") {
		if !v.IsSet("routine") {
			sweep.Routines = []routine.Routine{routine.AllReduce}
		}
		workload = replay
		t = t.afterFirstRank(patternLoader(v, sweep, v.inputsKept(to), replay))
	}
	return t
}

func readTuneSweep(v *values) bench.Sweep {
	sizes := bw.Sweep{Min: v.size("minbytes"), Max: v.size("maxbytes"), Factor: v.above("stepfactor", 1)}
	if !v.IsSet("maxbytes") {
		sizes.Max = max(sizes.Max, sizes.Min)
	}
	if !v.IsSet("minbytes") {
		sizes.Min = min(sizes.Min, sizes.Max)
	}
	return bench.Sweep{
		Routines: list(v, "routine", routine.All(), routine.Parse), Types: list(v, "dtype", dtype.Types(), dtype.Parse),
		Ops: list(v, "op", dtype.Ops(), parseOp), Placements: []string{v.choice("placement", results.InPlace, results.OutOfPlace)}, Sizes: sizes,
	}
}

func confFiles(names []string, write func(io.Writer) error) (files []writer.Attachment) {
	for _, name := range names {
		files = append(files, writer.Attachment{Flag: "output", Name: name, Write: write})
	}
	return files
}

// checkConfs refuses a file that cannot be written, or that holds settings of the user's own.
func checkConfs(names []string) error {
	if err := (writer.Destination{}).Check(confFiles(names, nil)...); err != nil {
		return err
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fault.Usage.Errorf("--output: %w", err)
		}
		if !tune.Replaceable(string(text)) {
			return fault.Usage.Errorf("--output %q holds lines that tune did not write, and would lose them; name another file, and copy the result into this one", name)
		}
	}
	return nil
}
