package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/coll/algo"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/groups"
	"gocomm/internal/coll/routine"
	"gocomm/internal/gate"
	"gocomm/internal/measure"
	"gocomm/internal/results"
	"gocomm/internal/results/writer"
	"gocomm/internal/topo/ideal"
	"gocomm/internal/workload/pattern"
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

var bothPlacements = []string{results.OutOfPlace, results.InPlace}

// benchmark is what the benchmark's flags ask for. With --shape the sweep has no routines, and with
// --patternfile it gives the defaults for the file's rows.
type benchmark struct {
	bench.Options
	Sweep  bench.Sweep
	Tensor *bench.Tensor
}

func readBenchmark(v *values) task {
	b, to := readConfig(v), v.destination(ncclTestsFormat)
	source, replay := bench.Source(b.Sweep), &bench.Replay{Placements: b.Sweep.Placements}
	file := &bench.MatrixFile{Sweep: b.Sweep, Name: v.String("matrix")}
	switch {
	case to.Format == nil:
		to.Format, source = readSweepTable(v, b)
	case b.Tensor != nil:
		source = b.Tensor
	case v.IsSet("patternfile"):
		source = replay
	case v.IsSet("matrix"):
		source = file
	}
	t := benchTask(&b.Options, source, v.recording("benchmark", to))
	if v.IsSet("patternfile") {
		t = t.afterFirstRank(patternLoader(v, b.Sweep, v.inputsKept(to), replay))
	}
	if v.IsSet("matrix") {
		t = t.afterFirstRank(matrixLoader(v.inputsKept(to), file))
	}
	if v.IsSet("baseline") {
		t = t.afterFirstRank(baselineLoader(v.String("baseline"), v.inputsKept(to), &b))
	}
	return t
}

func benchTask(options *bench.Options, source bench.Source, onStart func(*writer.Saver) error) task {
	return task{
		startupTimeout: options.StartupTimeout,
		onStart:        onStart,
		onEveryRank:    func(r rank) error { return bench.Run(r.job, *options, source, r.saver.Recorder) },
	}
}

// afterFirstRank returns a task that runs once rank 0 has loaded a file.
func (t task) afterFirstRank(load func() error) task {
	return t.after(func(r rank) error {
		if r.job.Rank != 0 {
			return nil
		}
		return load()
	})
}

func readConfig(v *values) benchmark {
	b := benchmark{Options: readRun(v)}
	s := &b.Sweep
	s.Types, s.Ops = list(v, "dtype", dtype.Types(), dtype.Parse), list(v, "op", dtype.Ops(), parseOp)
	if v.IsSet("shape") {
		b.Tensor, b.Backend.Tensors = readTensor(v, s.Types, s.Ops), true
	} else {
		s.Routines = list(v, "routine", routine.All(), parseCollective)
	}
	readUneven(v, s)
	s.Placements = bothPlacements
	if placement := v.choice("placement", results.InPlace, results.OutOfPlace, "both"); placement != "both" {
		s.Placements = []string{placement}
	}
	s.Sizes = readSweep(v)
	b.Algos, b.Protos = v.tunings("algo", algo.Algorithms), v.tunings("proto", algo.Protocols)
	b.Thresholds = readThresholds(v)
	b.Warmup, b.Iters = v.whole("warmup", 0), int64(v.optionalWhole("iters"))
	b.WarmupIsDefault = !v.IsSet("warmup")
	b.Wait, b.GraphLaunches = byIndex(v, "blocking", []backend.Wait{backend.WaitAtEnd, backend.WaitEachCall}), v.whole("cudagraph", 0)
	if v.err == nil {
		v.err = s.Validate(b.Options)
	}
	return b
}

// readUneven reads the flags of an alltoallv, which --matrix implies.
func readUneven(v *values, s *bench.Sweep) {
	v.excludes("matrix", "skew", "patternfile", "shape", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	v.excludes("skew", "patternfile")
	if only := []routine.Routine{routine.AllToAllV}; v.IsSet("matrix") {
		if v.IsSet("routine") && !slices.Equal(s.Routines, only) {
			v.refuse("--matrix is for --routine alltoallv alone")
		}
		s.Routines = only
	}
	if slices.Contains(s.Routines, routine.AllToAllV) {
		s.Skew = v.number("skew", "a number from 0 to 1", func(n float64) bool { return n >= 0 && n <= 1 })
	} else if v.IsSet("skew") {
		v.refuse("--skew goes with --routine alltoallv")
	}
}

// matrixLoader returns a function that reads --matrix into file.
func matrixLoader(open opener, file *bench.MatrixFile) func() error {
	return func() error {
		return open(file.Name, func(r io.Reader) (err error) {
			file.Matrix, err = pattern.ReadMatrix(r)
			return err
		})
	}
}

// readRun reads runFlags, groupFlags, linkFlags and the root.
func readRun(v *values) bench.Options {
	o := bench.Options{Options: readJob(v)}
	o.Timer, o.Checks = v.choice("timer", "auto", results.EventTimer, results.HostTimer), byIndex(v, "check", []int64{0, 1})
	o.Root, o.Groups = int(v.whole("root", 0)), readGroups(v)
	o.Links = ideal.Overrides{Intra: v.bandwidth("intra-bw"), Inter: v.bandwidth("inter-bw")}
	return o
}

// byIndex reads the number of one of up to four choices, which count from 0.
func byIndex[T any](v *values, name string, choices []T) T {
	numbers := []string{"0", "1", "2", "3"}[:len(choices)]
	return choices[max(slices.Index(numbers, v.choice(name, numbers...)), 0)]
}

// readJob reads jobFlags.
func readJob(v *values) measure.Options {
	o := measure.Options{
		Backend: backend.Options{
			Name:     v.choice("backend", backend.Auto, backend.NCCL, backend.MPI),
			TuneHost: v.choice("host-tuning", "on", "off") == "on",
		},
		Timeout:        v.seconds("timeout"),
		StartupTimeout: v.seconds("startup-timeout"),
	}
	if !v.IsSet("startup-timeout") && (o.Timeout == 0 || o.Timeout > o.StartupTimeout) {
		o.StartupTimeout = o.Timeout
	}
	return o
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

// maxElements is beyond any rank's memory, and keeps the size of a gathered tensor from overflowing.
const maxElements = 1 << 40

// readTensor reads what --shape asks for.
func readTensor(v *values, types []dtype.Type, ops []dtype.Op) *bench.Tensor {
	v.excludes("shape", "patternfile", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	if v.IsSet("placement") && !strings.EqualFold(v.String("placement"), results.OutOfPlace) {
		v.refuse("--placement: the routines that take --shape run only out of place")
	}
	routines := list(v, "routine", routine.AllOnAxes(), routine.ParseOnAxis)
	return &bench.Tensor{Routines: routines, Types: types, Ops: ops, Shape: read(v, "shape", parseShape)}
}

func parseCollective(name string) (routine.Routine, error) {
	if onAxis, err := routine.ParseOnAxis(name); err == nil {
		return 0, fmt.Errorf("%s needs --shape, such as --shape 2048,2,4096", onAxis)
	}
	return routine.ParseUneven(name)
}

func parseShape(text string) (shape results.Shape, err error) {
	for item := range strings.SplitSeq(strings.NewReplacer("x", ",", "×", ",").Replace(text), ",") {
		length, err := strconv.ParseInt(strings.TrimSpace(item), 10, 64)
		if err != nil || length < 1 {
			return nil, fmt.Errorf("%q is not a list of lengths above 0, such as 2048,2,4096", text)
		}
		if length > maxElements/shape.Elements() {
			return nil, fmt.Errorf("%q has more than %d elements", text, int64(maxElements))
		}
		shape = append(shape, length)
	}
	return shape, nil
}

// patternLoader returns a function that reads --patternfile into replay. The sweep has the rows' defaults.
func patternLoader(v *values, sweep bench.Sweep, open opener, replay *bench.Replay) func() error {
	v.excludes("patternfile", "minbytes", "maxbytes", "stepbytes", "stepfactor")
	if len(sweep.Routines) != 1 || len(sweep.Types) != 1 || len(sweep.Ops) != 1 {
		v.refuse("with --patternfile, --routine, --dtype and --op take one value each, for the rows that name none")
		return nil
	}
	replay.Name = v.String("patternfile")
	defaults := pattern.Defaults{Routine: sweep.Routines[0], HasRoutine: v.IsSet("routine"), Type: sweep.Types[0], Op: sweep.Ops[0]}
	return func() (err error) {
		replay.File, err = v.readPattern(open, replay.Name, defaults)
		return err
	}
}

func (s stdio) readPattern(open opener, name string, defaults pattern.Defaults) (file *pattern.File, err error) {
	err = open(name, func(r io.Reader) (err error) {
		file, err = pattern.Read(r, defaults)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		s.say(fmt.Sprintf("warning: %q: %s", name, warning))
	}
	return file, nil
}

func thresholdFlags() []cli.Flag {
	const judging = "8. Thresholds; a miss exits with 7, and what cannot be judged with 1"
	return []cli.Flag{
		flag(judging, "min-busbw", "", "GB/S: the minimum bus bandwidth, at the largest sizes of each curve"),
		flag(judging, "min-efficiency", "", "PERCENT: the minimum bus bandwidth, as a share of the ideal"),
		flag(judging, "baseline", "", "FILE: an earlier result, or nccl-tests' output, to compare this run with"),
		flag(judging, "tolerance", strconv.Itoa(gate.DefaultTolerance), "PERCENT: how much slower than the baseline the run may be, beyond the spread of both"),
	}
}

func readThresholds(v *values) gate.Thresholds {
	t := gate.Thresholds{MinBusBW: v.bandwidth("min-busbw"), MinEfficiency: v.percent("min-efficiency")}
	if tolerance := read(v, "tolerance", parseTolerance); v.IsSet("baseline") {
		t.Tolerance = &tolerance
	} else if v.IsSet("tolerance") {
		v.refuse("--tolerance goes with --baseline")
	}
	v.excludes("patternfile", "min-busbw", "min-efficiency")
	return t
}

// baselineLoader returns a function that reads the baseline into the benchmark's options.
func baselineLoader(name string, open opener, b *benchmark) func() error {
	var routine string // for a log that does not name its own
	if len(b.Sweep.Routines) == 1 {
		routine = b.Sweep.Routines[0].String()
	}
	return func() error {
		return open(name, func(r io.Reader) (err error) {
			b.Baseline, err = gate.ReadBaseline(r, routine)
			return err
		})
	}
}
