package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/nccltests"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
)

// unimplementedFlags are nccl-tests' other flags, each with the one value that asks for nothing.
var unimplementedFlags = []struct{ name, short, off string }{
	{"stream_null", "y", "0"}, {"report_cputime", "C", "0"}, {"report_timestamps", "S", "0"}, {"cta_policy", "x", "-1"},
	{"device_implementation", "D", "0"}, {"device_cta_count", "V", "16"}, {"memory", "M", "0"}, {"unalign", "u", "0"},
	{"per_iter_timing", "I", "0"}, {"per_iter_skip", "K", "0"},
}

// standInCommand is what gocomm is when it is called by a path that has one of nccl-tests' names.
func standInCommand(path string, args []string) command {
	program := filepath.Base(path)
	return command{
		standsInFor: program, summary: "gocomm, standing in for nccl-tests",
		examples: []string{program + " -b 8 -e 128M -f 2 -g 8", "mpirun -np 16 " + program + " -b 8 -e 8G -f 2 -g 1"},
		launched: true, flags: standInFlags,
		read: func(v *values) task { return readStandIn(v, append([]string{path}, args...)) },
	}
}

func standInFlags() []cli.Flag {
	const own, refused = "6. gocomm's own", "7. Not implemented: any value but the default is refused"
	flags := append([]cli.Flag{threadsFlag()},
		flag(what, "op", "sum", "OP: sum, prod, max, min, avg or all", "o"),
		flag(what, "datatype", "float", "TYPE: int8, uint8, int32, uint32, int64, uint64, half, float, double, bfloat16, f8e4m3, f8e5m2 or all", "d"),
		flag(what, "root", "0", "RANK|all: the root of broadcast, reduce, gather and scatter", "r"),
		flag(what, "local_register", "0", "0|1|2: register the buffers with NCCL locally (1) or as symmetric windows (2)", "R"),

		flag(sizes, "minbytes", "32M", "SIZE: the first size", "b"),
		flag(sizes, "maxbytes", "32M", "SIZE: the last size", "e"),
		flag(sizes, "stepbytes", "1M", "SIZE: added for the next size", "i"),
		flag(sizes, "stepfactor", "1", "N: if above 1, multiplies for the next size, in place of -i", "f"),

		flag(timing, "iters", "20", "N: timed iterations", "n"),
		flag(timing, "agg_iters", "1", "N: calls in each iteration, as one NCCL group", "m"),
		flag(timing, "warmup_iters", "1", "N: untimed calls at each doubling of the size, before the sweep", "w"),
		flag(timing, "run_cycles", "1", "N: how often to sweep; 0 runs until killed", "N"),
		flag(timing, "average", "1", "0|1|2|3: report rank 0's time, the mean over ranks, the minimum or the maximum", "a"),
		flag(timing, "blocking", "0", "0|1|2|3: wait after each call, with a barrier (1) or without (2); "+
			"or after each iteration, with a barrier that is not timed (3)", "z"),
		flag(timing, "cudagraph", "0", "N: capture the iterations in a CUDA graph and launch it N times", "G"),

		flag(running, "check", "1", "N: how often to verify each size's data", "c"),
		flag(running, "parallel_init", "0", "0|1: ranks are processes, so they start in parallel either way", "p"),
		flag(running, "timeout", "600", "SECONDS: abort when no call completes for so long; 0 turns both timeouts off", "T"),
		flag(running, "output_file", "", "FILE: also save nccl-tests' JSON; a file that exists is kept, and a number is added", "J"),

		flag(own, "backend", backend.NCCL, "nccl|mpi: mpi measures host memory, and needs no GPU"),
		flag(own, "host-tuning", "on", "on|off: on host memory, use huge pages and keep freed memory"),
		flag(own, "startup-timeout", "600", "SECONDS: -T for start-up and first connections"),
	)
	for _, f := range unimplementedFlags {
		flags = append(flags, flag(refused, f.name, f.off, "N: ", f.short))
	}
	return flags
}

func readStandIn(v *values, args []string) task {
	each, known := nccltests.RoutineOf(args[0])
	if !known {
		v.refuse("%s: %w", v.App.Name, nccltests.ErrUnimplemented)
	}
	for _, f := range unimplementedFlags {
		if value := v.String(f.name); value != f.off {
			v.refuse("%s %s: %w", v.spelling(f.name), value, nccltests.ErrUnimplemented)
		}
	}
	s := &nccltests.StandIn{Table: nccltests.Table{
		Config: readStandInConfig(v, each), Program: v.App.Name, Threads: int(v.whole("nthreads", 1)),
		ParallelInit: v.choice("parallel_init", "0", "1") == "1",
	}}
	if err := s.ReadEnvironment(); err != nil {
		v.refuse("%w", err)
	}
	jsonName := v.String("output_file")
	if v.IsSet("output_file") && !strings.EqualFold(filepath.Ext(jsonName), ".json") {
		v.refuse("%s %q: the name must end in .json", v.spelling("output_file"), jsonName)
	}
	return task{
		startupTimeout: s.Config.StartupTimeout,
		onStart:        func(saver *writer.Saver) error { return recordStandIn(saver, &s.Table, jsonName, args) },
		onEveryRank:    func(r rank) error { return s.Run(r.job, r.saver.Recorder) },
	}
}

// readStandInConfig leaves -b and -e as they are given: nccl-tests moves neither to suit the other.
func readStandInConfig(v *values, each routine.Routine) nccltests.Config {
	c := nccltests.Config{
		Options: bench.Options{
			Options: readJob(v), Warmup: v.whole("warmup_iters", 0), Iters: v.whole("iters", 1), Checks: v.whole("check", 0),
			Average: byIndex(v, "average", nccltests.Averages),
			Style: backend.Style{
				Wait: byIndex(v, "blocking", nccltests.Waits), CallsPerGroup: v.whole("agg_iters", 1), GraphLaunches: v.whole("cudagraph", 0),
			},
		},
		Sweep: bench.Sweep{
			Routines: []routine.Routine{each}, Placements: bothPlacements, Paired: true,
			Types: oneOrAll(v, "datatype", dtype.Types(), dtype.Parse),
			Ops:   oneOrAll(v, "op", slices.Sorted(slices.Values(dtype.Ops())), nccltests.ParseOp),
			Sizes: bw.Sweep{Min: v.size("minbytes"), Max: v.size("maxbytes"), Step: v.size("stepbytes")},
		},
		Cycles: v.whole("run_cycles", 0), Register: byIndex(v, "local_register", nccltests.Registrations),
	}
	c.Backend.Name = v.choice("backend", backend.NCCL, backend.MPI)
	if factor := v.whole("stepfactor", 0); factor > 1 {
		c.Sweep.Sizes.Factor = float64(factor)
	}
	if root := v.String("root"); root == "all" || root == "-1" {
		c.AllRoots = each.Rooted()
	} else if root := v.whole("root", 0); each.Rooted() {
		c.Root = int(root)
	}
	if v.err == nil {
		v.err = c.Sweep.Validate(c.Options)
	}
	return c
}

func oneOrAll[T any](v *values, name string, all []T, parse func(string) (T, error)) []T {
	if v.String(name) == "all" {
		return all
	}
	return []T{read(v, name, parse)}
}

// recordStandIn leaves an earlier JSON file where it is, and takes another name, as nccl-tests does.
func recordStandIn(saver *writer.Saver, table *nccltests.Table, jsonName string, args []string) error {
	recorder, err := writer.NewRecorder(saver.Stdout, saver.Stderr, table, nil)
	if err != nil {
		return err
	}
	var saved writer.Destination
	if jsonName != "" {
		table.JSONName = nccltests.UnusedName(jsonName)
		saved.Files = []string{table.JSONName}
		if err := recorder.AddFile("output_file", table.JSONName, nccltests.JSON{Table: table, Args: args}); err != nil {
			return err
		}
	}
	return saver.Record(recorder, "benchmark", saved)
}

// readSweepTable returns the format of --format nccl-tests, and a sweep that by default fills both its halves.
func readSweepTable(v *values, b benchmark) (results.Format, bench.Source) {
	for _, name := range []string{"patternfile", "shape"} {
		if v.IsSet(name) {
			v.refuse("--format nccl-tests prints a sweep, which --%s is not", name)
		}
	}
	if !v.IsSet("placement") {
		b.Sweep.Placements = bothPlacements
	}
	b.Sweep.Paired = len(b.Sweep.Placements) > 1
	return nccltests.SweepTable(b.Options, b.Sweep)
}
