package cli

import (
	"path/filepath"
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
	const report, own = "6. The report", "7. gocomm's own"
	return []cli.Flag{
		threadsFlag(),
		flag(what, "op", "sum", "OP: sum, prod, max, min, avg, mulsum or all", "o"),
		flag(what, "datatype", "float", "TYPE: int8, uint8, int32, uint32, int64, uint64, half, float, double, bfloat16, f8e4m3, f8e5m2 or all", "d"),
		flag(what, "root", "0", "RANK|all: the root of broadcast, reduce, gather and scatter", "r"),
		flag(what, "local_register", "0", "0|1|2: register the buffers with NCCL locally (1) or as symmetric windows (2)", "R"),
		flag(what, "unalign", "0", "N: start the buffers N elements into their allocations", "u"),
		flag(what, "cta_policy", "-1", "0|1|2: NCCL's CTA policy: its default, efficiency, or zero CTAs; -1 sets none", "x"),
		flag(what, "stream_null", "0", "0|1: make the calls on CUDA's default stream", "y"),
		flag(what, "device_implementation", "0", "N: only 0 is implemented, since gocomm has no kernels of its own", "D"),
		flag(what, "device_cta_count", "16", "N: has no effect without -D", "V"),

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

		flag(report, "report_cputime", "0", "0|1: show the time to enqueue a call, in place of its whole time", "C"),
		flag(report, "report_timestamps", "0", "0|1: end each row with the date and time", "S"),
		flag(report, "per_iter_timing", "0", "0|1: time each iteration, and add their minimum, maximum, 99th percentile and variation", "I"),
		flag(report, "per_iter_skip", "0", "N: leave the first N iterations out of -I's statistics", "K"),
		flag(report, "memory", "0", "0|1: end with the GPU memory that the run took", "M"),

		flag(own, "backend", backend.NCCL, "nccl|mpi: mpi measures host memory, and needs no GPU"),
		flag(own, "host-tuning", "on", "on|off: on host memory, use huge pages and keep freed memory"),
		flag(own, "startup-timeout", "600", "SECONDS: -T for start-up and first connections"),
	}
}

func readStandIn(v *values, args []string) task {
	each, known := nccltests.RoutineOf(args[0])
	if !known {
		v.refuse("%s: %w", v.App.Name, nccltests.ErrUnimplemented)
	}
	s := &nccltests.StandIn{Table: nccltests.Table{Program: v.App.Name}}
	makeNumbersPlain(v, &s.Table)
	if v.whole("device_implementation", 0) > 0 {
		v.refuse("%s %s: %w", v.spelling("device_implementation"), v.String("device_implementation"), nccltests.ErrUnimplemented)
	}
	s.Config, s.Threads, s.ParallelInit = readStandInConfig(v, each), int(v.whole("nthreads", 1)), v.nonzero("parallel_init")
	if v.err == nil {
		v.err = s.Reconcile()
	}
	if err := s.ReadEnvironment(); err != nil {
		v.refuse("%w", err)
	}
	jsonName := v.String("output_file")
	if v.IsSet("output_file") && !strings.EqualFold(filepath.Ext(jsonName), ".json") {
		s.Ignore("-J is ignored: nothing is saved, because %q does not end in .json", jsonName)
		jsonName = ""
	}
	return task{
		startupTimeout: s.Config.StartupTimeout,
		onStart:        func(saver *writer.Saver) error { return recordStandIn(saver, &s.Table, jsonName, args) },
		onEveryRank:    func(r rank) error { return s.Run(r.job, r.saver.Recorder) },
	}
}

// makeNumbersPlain rewrites in decimal the numbers that only nccl-tests reads, such as 0x10 and 1e4.
func makeNumbersPlain(v *values, table *nccltests.Table) {
	for _, f := range v.App.Flags {
		name := f.Names()[0]
		text := v.String(name)
		plain, cut := nccltests.PlainWhole(text)
		switch name {
		case "op", "datatype", "output_file", "backend", "bootstrap", "host-tuning", "startup-timeout":
			continue
		case "minbytes", "maxbytes", "stepbytes":
			plain, cut = nccltests.PlainSize(text), false
		case "timeout":
			if cut { // 0.5 must not become 0, which is no timeout
				continue
			}
		}
		if cut {
			table.Ignore("%s %q is read as %s, as in nccl-tests", v.spelling(name), text, plain)
		}
		if plain == text || !v.IsSet(name) {
			continue
		}
		if err := v.Set(name, plain); err != nil {
			v.refuse("%s: %w", v.spelling(name), err)
		}
	}
}

func (v *values) nonzero(name string) bool { return v.whole(name, 0) > 0 }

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
			Ops:   oneOrAll(v, "op", nccltests.Ops(), nccltests.ParseOp),
			Sizes: bw.Sweep{Min: v.size("minbytes"), Max: v.size("maxbytes"), Step: v.size("stepbytes")},
		},
		Cycles: v.whole("run_cycles", 0), Register: byIndex(v, "local_register", nccltests.Registrations), Unalign: v.whole("unalign", 0),
		CPUTime: v.nonzero("report_cputime"), Timestamps: v.nonzero("report_timestamps"), MemoryReport: v.nonzero("memory"),
		PerIteration: v.nonzero("per_iter_timing"), SkipIterations: v.whole("per_iter_skip", 0),
	}
	c.Backend.DefaultStream = v.nonzero("stream_null")
	if policy := int(v.whole("cta_policy", -1)); policy >= 0 {
		c.Backend.NCCL.CTAPolicy = &policy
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
	for _, name := range []string{"patternfile", "shape", "matrix"} {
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
