package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/bench"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/measure"
)

func parseLine(line string) (config benchmark, err error) {
	c := benchmarkCommand
	c.read = func(v *values) task {
		config, _ = readConfig(v), v.destination()
		return task{}
	}
	_, err = c.parse(strings.Fields(line), stdio{})
	return config, err
}

func TestFlagsChangeTheDefaults(t *testing.T) {
	type config = benchmark
	for line, change := range map[string]func(*config){
		"":                    func(*config) {},
		"-b 64M":              func(c *config) { c.Sweep.Sizes.Min, c.Sweep.Sizes.Max = 64<<20, 64<<20 },
		"-b 1m":               func(c *config) { c.Sweep.Sizes.Min = 1 << 20 },
		"--maxbytes=1k":       func(c *config) { c.Sweep.Sizes.Min, c.Sweep.Sizes.Max = 1024, 1024 },
		"-e 1.5G -i 0 -f 1.5": func(c *config) { c.Sweep.Sizes.Max, c.Sweep.Sizes.Step, c.Sweep.Sizes.Factor = 3<<29, 0, 1.5 },
		"--routine all_gather,AllReduce,allgather": func(c *config) { c.Sweep.Routines = []routine.Routine{routine.AllGather, routine.AllReduce} },
		"--routine ALL -d all -o all": func(c *config) {
			c.Sweep.Routines, c.Sweep.Types, c.Sweep.Ops = routine.All(), dtype.Types(), dtype.Ops()
		},
		"-n 20 -c 0 -z 1 -r 3": func(c *config) { c.Iters, c.Checks, c.Wait, c.Root = 20, 0, backend.WaitEachCall, 3 },
		"-w 0":                 func(c *config) { c.Warmup, c.WarmupIsDefault = 0, false },
		"--warmup_iters 5":     func(c *config) { c.WarmupIsDefault = false },
		"-d half -d int8,half": func(c *config) { c.Sweep.Types = []dtype.Type{dtype.Float16, dtype.Int8} },
		"--routine Reduce_Scatter_Last --shape 8x2,4": func(c *config) {
			c.Backend.Tensors = true
			c.Sweep.Routines, c.Tensor = nil, &bench.Tensor{
				Routines: []routine.OnAxis{{Routine: routine.ReduceScatter, Last: true}}, Types: c.Sweep.Types, Ops: c.Sweep.Ops, Shape: []int64{8, 2, 4},
			}
		},
		"--min-efficiency 70%": func(c *config) { c.Thresholds.MinEfficiency = 70 },
		"-T 0":                 func(c *config) { c.Timeout, c.StartupTimeout = 0, 0 },
		"-T 0.5":               func(c *config) { c.Timeout = 500 * time.Millisecond },
		"-T 3600":              func(c *config) { c.Timeout, c.StartupTimeout = time.Hour, time.Hour },
	} {
		want := config{
			Options: bench.Options{Warmup: 5, WarmupIsDefault: true, Timer: "auto", Checks: 1, Options: measure.Options{
				Backend: backend.Options{Name: "auto", TuneHost: true}, Timeout: 120 * time.Second, StartupTimeout: 600 * time.Second,
			}},
			Sweep: bench.Sweep{
				Routines: []routine.Routine{routine.AllReduce}, Types: []dtype.Type{dtype.Float32}, Ops: []dtype.Op{dtype.Sum},
				Placements: []string{"in"}, Sizes: bw.Sweep{Min: 32 << 20, Max: 32 << 20, Step: 1 << 20},
			},
		}
		change(&want)
		got, err := parseLine(line)
		if err != nil {
			t.Errorf("%q: %v", line, err)
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q:\n%s", line, diff)
		}
	}
}

func TestBadCommandLinesNameTheirCause(t *testing.T) {
	for line, want := range map[string]string{
		"-b 32X": `-b/--minbytes: "32X"`, "-e -1": "--maxbytes", "-b 2M -e 1M": "above the largest", "-i 0": "step",
		"-f 1": "--stepfactor", "-f nan": "--stepfactor", "-f 2x": "--stepfactor", "-b 0 -f 2": "cannot start at 0",
		"-n 0": "--iters", "-n 1e3": "--iters", "-w -1": "--warmup", "-r -1": "--root", "-c 2": "--check", "-T -1": "--timeout",
		"-T nan": "--timeout", "-o xor": `"xor"`, "--routine allreduce,": "unknown routine", "--placement x": "in, out, both",
		"--format xml": "table, csv, json", "--backend gloo": "auto, nccl, mpi", "-z 1 -G 1": "exclude each other",
		"-b": "needs an argument", "allreduce": "did you mean --routine allreduce?",
		"--routin x": "unknown flag --routin (did you mean --routine?)", "--max-bytes 1": "--maxbytes?", "--zzz": "unknown flag --zzz; see",
		"--routine allredcue": "did you mean allreduce?", "-d bfloat61": "bfloat16?", "--format jsno": "json?", "chekc": "did you mean check?",
		"-o run.json": "did you mean --output?", "--min-efficiency 0": "not a number above 0",
		"-rotine x": "unknown flag -rotine (did you mean --routine?)", "-ouptut x": "did you mean --output?",
		"-b 8 topo":            "a command comes before",
		"-b 1 --minbytes 2":    "two forms",
		"--routine split-last": "needs --shape", "--routine split": "unknown routine", "--shape 4": `"allreduce" does not take a shape`,
		"--routine all --shape 4,0": "above 0", "--routine all --shape 4,": "above 0", "--routine all --shape 4 -b 8": "exclude each other",
		"--routine all --shape 4294967296,4294967296": "more than", "--routine all --shape 4 --placement in": "only out of place",
		"-b 1 -e 209 -i 1 --routine all -d all -o all --placement both": "limit is 100000",
	} {
		if _, err := parseLine(line); fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestOtherCommandsRefuseWhatTheyWouldIgnore(t *testing.T) {
	for line, want := range map[string]string{
		"report run.json -o run.html":                  "unknown flag -o (did you mean --output?)",
		"check --from pairs.csv --timeout 5":           "exclude each other",
		"plan --graph g --model m --memory-limit 101%": "101 is more than 100",
	} {
		c, rest := findCommand(strings.Fields(line))
		if _, err := c.parse(rest, stdio{}); fault.CodeOf(err) != fault.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestHelpIsFoundHoweverItIsAskedFor(t *testing.T) {
	for line, want := range map[string]string{
		"help": "gocomm: ", "-b 8 -h": "gocomm: ", "help check": "gocomm check: ", "--help plan": "gocomm plan: ", "report run.json --help": "gocomm report: ",
	} {
		var help strings.Builder
		c, rest := findCommand(strings.Fields(line))
		if _, err := c.parse(rest, stdio{stdout: &help}); err != nil || !strings.HasPrefix(help.String(), want) {
			t.Errorf("%q: %v\n%s", line, err, &help)
		}
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	var help strings.Builder
	for _, c := range append(commands(), benchmarkCommand) {
		if _, err := c.parse([]string{"--help"}, stdio{stdout: &help}); err != nil || !strings.Contains(help.String(), c.examples[0]) {
			t.Fatalf("%v\n%s", err, &help)
		}
	}
	if !strings.Contains(help.String(), "--minbytes, -b SIZE  (default 32M)") {
		t.Errorf("no default in:\n%s", &help)
	}
	if text := benchmarkCommand.help(); strings.Index(text, "  --timeout") > strings.Index(text, "  --startup-timeout") {
		t.Errorf("a flag stands before the one that its text refers to:\n%s", text)
	}
	for line := range strings.SplitSeq(help.String(), "\n") {
		if len(line) > 100 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestAnAttachedWordIsNotTakenForAMisspeltFlag(t *testing.T) {
	lines := "-dint8 -duint8 -dint32 -duint32 -dint64 -duint64 -dhalf -dfloat -ddouble -dfloat16 -dfloat32 -dfloat64 -dbfloat16 " +
		"-df8e4m3 -df8e5m2 -dall -dtorch.float -osum -oprod -omin -omax -oavg -oall -osum,prod -omin,max -b16GiB -e1.5GiB"
	for _, line := range strings.Fields(lines) {
		got, err := parseLine(line)
		want, _ := parseLine(line[:2] + " " + line[2:])
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", line, err, diff)
		}
	}
}

func TestRunUsesTheStreamsThatItIsGiven(t *testing.T) {
	const model = "bytes,time_us\n1000,10\n3000,30\n"
	var stdout, stderr strings.Builder
	code := Run(strings.Fields("gocomm predict --model - --format csv 2000"), strings.NewReader(model), &stdout, &stderr)
	if code != 0 || !strings.Contains(stdout.String(), "\n2000,20") {
		t.Errorf("exit code %d\n%s%s", code, &stdout, &stderr)
	}
	code = Run(strings.Fields("gocomm report -"), strings.NewReader(""), &stdout, &stderr)
	if code != int(fault.Usage) || !strings.Contains(stderr.String(), `gocomm: "stdin": `) {
		t.Errorf("exit code %d\n%s", code, &stderr)
	}
}
