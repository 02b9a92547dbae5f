package cli

import (
	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/job"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
	"gocomm/internal/topo/ideal"
)

var benchmarkCommand = command{
	summary: "measure a cluster's interconnect with NCCL and MPI collectives",
	examples: []string{
		"gocomm -g 8 --routine allreduce",
		"mpirun -np 16 gocomm --routine allreduce -b 8 -e 1G -f 2",
		"srun --mpi=pmix --nodes=2 --ntasks-per-node=8 gocomm --routine all --output run.json",
	},
	launched: true,
	flags:    benchmarkFlags,
	read:     readBenchmark,
}

// measurement is one of package bench's ways to run.
type measurement = func(*job.Job, bench.Config, bench.Recorder) error

func readBenchmark(v *values) task {
	config, to := readConfig(v), v.destination(ncclTestsFormat)
	if to.Format == nil {
		to.Format = tableFor(v, &config)
	}
	measure := bench.Run
	if v.IsSet("patternfile") {
		measure = readReplay(v, config, to)
	}
	if v.IsSet("baseline") {
		measure = withBaseline(v.inputsKept(to), v.String("baseline"), measure)
	}
	return withLocalRanks(v, measuring(config, v.recording("benchmark", to), measure))
}

func measuring(config bench.Config, onStart func(*writer.Saver) error, measure measurement) task {
	return task{
		startupTimeout: config.StartupTimeout,
		onStart:        onStart,
		onEveryRank:    func(r rank) error { return measure(r.job, config, r.recorder()) },
	}
}

func readConfig(v *values) bench.Config {
	c := readRun(v)
	c.Routines, c.Tensor = readRoutines(v)
	c.Types, c.Ops = list(v, "dtype", dtype.Types(), dtype.Parse), list(v, "op", dtype.Ops(), parseOp)
	c.Placement = v.choice("placement", results.InPlace, results.OutOfPlace, bench.BothPlacements)
	c.Sweep, c.Replays = readSweep(v), v.IsSet("patternfile")
	c.Algos, c.Protos = v.names("algo", bench.Algos), v.names("proto", bench.Protos)
	c.Thresholds = readThresholds(v)
	c.Warmup, c.Iters = v.whole("warmup", 0), int64(v.optionalWhole("iters"))
	c.Blocking, c.GraphLaunches = v.choice("blocking", "0", "1") == "1", v.whole("cudagraph", 0)
	if v.err == nil {
		v.err = c.Validate()
	}
	return c
}

// readRun reads runFlags, groupFlags, linkFlags and the root.
func readRun(v *values) bench.Config {
	c := readJob(v)
	c.Timer, c.Check = v.choice("timer", "auto", results.EventTimer, results.HostTimer), v.choice("check", "0", "1") == "1"
	c.Root, c.Groups = int(v.whole("root", 0)), readGroups(v)
	c.Links = ideal.Overrides{Intra: v.bandwidth("intra-bw"), Inter: v.bandwidth("inter-bw")}
	return c
}

// readJob reads jobFlags.
func readJob(v *values) bench.Config {
	c := bench.Config{
		Backend:        v.choice("backend", backend.Auto, backend.NCCL, backend.MPI),
		HostTuning:     v.choice("host-tuning", "on", "off") == "on",
		Timeout:        v.seconds("timeout"),
		StartupTimeout: v.seconds("startup-timeout"),
	}
	if !v.IsSet("startup-timeout") && (c.Timeout == 0 || c.Timeout > c.StartupTimeout) {
		c.StartupTimeout = c.Timeout
	}
	return c
}

func readSweep(v *values) bw.Sweep {
	sweep := bw.Sweep{Min: v.size("minbytes"), Max: v.size("maxbytes"), Step: v.size("stepbytes")}
	if !v.IsSet("maxbytes") {
		sweep.Max = max(sweep.Max, sweep.Min)
	}
	if !v.IsSet("minbytes") {
		sweep.Min = min(sweep.Min, sweep.Max)
	}
	if v.IsSet("stepfactor") {
		sweep.Factor = v.above("stepfactor", 1)
	}
	return sweep
}

func readGroups(v *values) groups.Rule {
	rule := groups.Rule{Size: v.optionalWhole("group-size"), Stride: v.optionalWhole("group-stride")}
	if v.IsSet("groups") {
		rule.By = v.choice("groups", groups.ByNode, groups.ByRail)
	}
	v.excludes("groups", "group-size", "group-stride")
	return rule
}
