package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gocomm/bw"
	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/measure"
	"gocomm/internal/nccltests"
)

func parseStandIn(args []string) (config nccltests.Config, err error) {
	c := standInCommand("reduce_perf", args)
	read := c.read
	c.read = func(v *values) task {
		t := read(v)
		config = readStandInConfig(v, routine.Reduce)
		return t
	}
	_, err = c.parse(longForms(args, c.allFlags()), stdio{})
	return config, c.recode(err)
}

func TestTheStandInHasNCCLTestsDefaults(t *testing.T) {
	c, err := parseStandIn(strings.Fields("-y 0 -C 0 -S 0 -D 0 -V 16 -M 0 -u 0 -I 0 -K 0 -f 1"))
	if err != nil || c.CallsPerGroup != 1 || c.Wait != backend.WaitAtEnd || c.Register != backend.Unregistered || c.Average != measure.MeanOfRanks ||
		c.Cycles != 1 || c.Checks != 1 || c.AllRoots || c.Sweep.Sizes != (bw.Sweep{Min: 32 << 20, Max: 32 << 20, Step: 1 << 20}) ||
		c.Iters != 20 || c.Warmup != 1 || c.Backend.Name != "nccl" {
		t.Errorf("%v: %+v", err, c)
	}
}

func TestEverySpellingOfAFlagMeansTheSameAndTheLastWins(t *testing.T) {
	flags := [][3]string{
		{"b", "minbytes", "1K"}, {"b", "minbytes", "8"}, {"e", "maxbytes", "16M"}, {"f", "stepfactor", "2"}, {"n", "iters", "7"},
		{"m", "agg_iters", "3"}, {"N", "run_cycles", "0"}, {"a", "average", "2"}, {"z", "blocking", "3"}, {"c", "check", "5"},
		{"R", "local_register", "2"}, {"r", "root", "-1"}, {"d", "datatype", "double"}, {"o", "op", "prod"}, {"T", "timeout", "9"},
	}
	rapid.Check(t, func(t *rapid.T) {
		args, last := []string{"-b", "8"}, map[string]string{"minbytes": "8"}
		for _, f := range rapid.SliceOf(rapid.SampledFrom(flags)).Draw(t, "flags") {
			short, long, value := "-"+f[0], "--"+f[1], f[2]
			forms := [][]string{{short, value}, {short + value}, {long, value}, {long + "=" + value}, {long[:max(len(long)-1, 4)], value}}
			args, last[f[1]] = append(args, rapid.SampledFrom(forms).Draw(t, "form")...), value
		}
		var plain []string
		for name, value := range last {
			plain = append(plain, "--"+name, value)
		}
		got, err := parseStandIn(args)
		if want, _ := parseStandIn(plain); err != nil || !cmp.Equal(got, want) {
			t.Fatalf("%v: %v\n%s", args, err, cmp.Diff(want, got))
		}
	})
}

func TestTheStandInReadsNumbersAsNCCLTestsDoes(t *testing.T) {
	for line, plain := range map[string]string{
		"-n 0x10 -w 010 -m +2 -r 0x1 -T 0x20": "-n 16 -w 8 -m 2 -r 1 -T 32", "-f 1.5 -z 1x -p 2": "-f 1 -z 1", "-f 2.9 -T 0.5": "-f 2 -T .5",
		"-b 0x10 -e 1e4 -i 1.5": "-b 16 -e 10000 -i 1", "-b .5k -e 1e1MB -i 0x2Kfoo": "-b 512 -e 10M -i 2K",
	} {
		got, err := parseStandIn(strings.Fields(line))
		want, wantErr := parseStandIn(strings.Fields(plain))
		if err != nil || wantErr != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v, %v\n%s", line, err, wantErr, cmp.Diff(want, got))
		}
	}
}

func TestTheStandInRefusesByName(t *testing.T) {
	for code, cases := range map[fault.Code]map[string]string{
		5: {
			"-D 1": "device_impl",
		},
		6: {
			"-Q 1": "-Q", "--step 1": "step", "--routine allreduce": "routine", "stray": "stray", "-b": "needs an argument", "-b 1X": "minbytes",
			"-b 64M": "above the largest", "-f two": "stepfactor", "-i 0": "step", "-n 0": "iters", "-m 0": "agg_iters", "-N -1": "run_cycles",
			"-a 4": "average", "-z 4": "blocking", "-R 3": "local_register", "-z 1 -G 1": "exclude", "-y 1 -G 1": "default stream", "-I 1 -n 100001": "at most",
			"-u -1": "unalign", "-e 1e99": "maxbytes",
			"-g 0": "ngpus", "-g 64 -t 64": "at most", "-d real": "real", "-r -2": "root",
			"NCCL_TESTS_SPLIT=XOR1": "XOR1", "NCCL_TESTS_SPLIT=MOD0": "by zero", "NCCL_TESTS_SPLIT_MASK=g": "hexadecimal",
			"NCCL_TESTS_DEVICE=0,1": "NCCL_TESTS_DEVICE", "NCCL_TESTS_MIN_BW=nan": "NCCL_TESTS_MIN_BW",
		},
	} {
		for line, want := range cases {
			t.Run(line, func(t *testing.T) {
				args := strings.Fields(line)
				if name, value, isVariable := strings.Cut(line, "="); isVariable {
					t.Setenv(name, value)
					args = nil
				}
				if _, err := parseStandIn(args); fault.CodeOf(err) != code || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v (%d), want %q (%d)", err, fault.CodeOf(err), want, code)
				}
			})
		}
	}
}
