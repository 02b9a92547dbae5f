package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gocomm/internal/coll/algo"
	"gocomm/internal/results"
)

func searchOf(routines ...string) (s Search) {
	s.Settings = Settings(algo.Algorithms, algo.Protocols)
	for _, name := range routines {
		s.Calls = append(s.Calls, Call{Routine: name, Bytes: 1 << 10, Calls: 1}, Call{Routine: name, Bytes: 1 << 20, Calls: 1})
	}
	return s
}

// noise is the standard deviation of a time's logarithm. A communicator's share lasts as long as it does.
type noise struct{ call, communicator, spikes, drift float64 }

// madeUp multiplies a call's bytes by factor, where 0 means that NCCL refuses.
func madeUp(s Search, seed uint64, n noise, factor func(Call, Setting) float64) Measure {
	random, speed := rand.New(rand.NewPCG(seed, 1)), 1.0
	return func(trials []Trial) (map[Trial][]float64, error) {
		times, bias := map[Trial][]float64{}, map[Setting]float64{}
		for _, trial := range trials {
			if bias[trial.Setting] == 0 {
				bias[trial.Setting] = math.Exp(n.communicator * random.NormFloat64())
			}
			speed *= 1 - n.drift
			call := s.Calls[trial.Call]
			time := float64(call.Bytes) * factor(call, trial.Setting) * speed * bias[trial.Setting] * math.Exp(n.call*random.NormFloat64())
			if random.Float64() < n.spikes {
				time *= 5
			}
			if time > 0 {
				times[trial] = append(times[trial], time)
			}
		}
		return times, nil
	}
}

func tuned(t *testing.T, s Search, seed uint64, n noise, factor func(Call, Setting) float64) *Document {
	t.Helper()
	collectives, err := s.Run(madeUp(s, seed, n, factor))
	if err != nil {
		t.Fatal(err)
	}
	return NewDocument(results.Document{Hosts: []results.Host{{Name: "h1\nNCCL_PROTO=LL128"}}}, collectives, nil)
}

func TestTheDefaultsWinAmongEqualSettings(t *testing.T) {
	const runs = 200
	s := searchOf("allreduce", "allgather", "reducescatter", "broadcast", "reduce")
	for _, n := range []noise{{call: 0.03}, {call: 0.3}, {communicator: 0.2}, {call: 0.05, spikes: 0.2}, {call: 0.05, drift: 0.03}} {
		var kept int
		for seed := range uint64(runs) {
			if doc := tuned(t, s, seed, n, func(Call, Setting) float64 { return 1 }); len(doc.Conf) == 0 {
				kept++
			}
		}
		t.Logf("%+v: the defaults in %d of %d runs", n, kept, runs)
		if kept < runs*19/20 {
			t.Error("that is below 19 of 20")
		}
	}
}

func TestARealGainIsFound(t *testing.T) {
	const runs = 200
	s := searchOf("allreduce")
	for _, c := range []struct{ factor, noise float64 }{{0.95, 0.01}, {0.85, 0.03}, {0.7, 0.1}} {
		var found int
		for seed := range uint64(runs) {
			doc := tuned(t, s, seed, noise{call: c.noise}, func(_ Call, s Setting) float64 {
				if s.Algo == "Tree" {
					return c.factor
				}
				return 1
			})
			if len(doc.Conf) > 0 && doc.Conf[0] == "NCCL_ALGO=allreduce:Tree" {
				found++
			}
		}
		t.Logf("%+v: found in %d of %d runs", c, found, runs)
		if found < runs*9/10 {
			t.Error("that is below 9 of 10")
		}
	}
}

func TestWhatIsRecommended(t *testing.T) {
	when := func(holds bool, factor float64) float64 {
		if holds {
			return factor
		}
		return 1
	}
	smallOnLL := func(c Call, s Setting) float64 {
		return when(s.Proto == "LL", map[int64]float64{1 << 10: 0.5, 1 << 20: 2}[c.Bytes])
	}
	for name, c := range map[string]struct {
		factor     func(Call, Setting) float64
		smallCalls float64
		together   bool
		want       string
	}{
		"only the choice that matters": {factor: func(_ Call, s Setting) float64 { return when(s.Algo == "Ring", 0.5) }, want: "NCCL_ALGO=allreduce:Ring;allgather:Ring"},
		"only the collective that gains": {
			factor: func(c Call, s Setting) float64 {
				return when(c.Routine == "allgather" && s == Setting{"Ring", "Simple"}, 0.5)
			},
			want: "NCCL_ALGO=allgather:Ring NCCL_PROTO=allgather:Simple",
		},
		"one choice for an old NCCL": {factor: func(_ Call, s Setting) float64 { return when(s.Algo == "Ring", 0.5) }, together: true, want: "NCCL_ALGO=Ring"},
		"never LL128":                {factor: func(_ Call, s Setting) float64 { return when(s.Proto == "LL128", 0.1) }},
		"no gain below 2%":           {factor: func(_ Call, s Setting) float64 { return when(s != Defaults, 0.99) }},
		"nothing that fails a call": {factor: func(c Call, s Setting) float64 {
			return when(s.Algo == "NVLS", 0.5) * when(s.Algo == "NVLS" && c.Bytes == 1<<10, 0)
		}},
		"rare small calls":     {factor: smallOnLL},
		"frequent small calls": {factor: smallOnLL, smallCalls: 10_000, want: "NCCL_PROTO=allreduce:LL"},
	} {
		s := searchOf("allreduce", "allgather")
		s.Calls[0].Calls, s.Together = max(c.smallCalls, 1), c.together
		var conf strings.Builder
		if err := tuned(t, s, 0, noise{}, c.factor).WriteConf(&conf); err != nil || !Replaceable(conf.String()) {
			t.Errorf("%s: %v, or tune cannot replace its own file", name, err)
		}
		lines := slices.DeleteFunc(strings.Split(conf.String(), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
		if got := strings.Join(lines, " "); got != c.want || (got == "") != strings.Contains(conf.String(), defaultsAreBest) {
			t.Errorf("%s: want %q in\n%s", name, c.want, &conf)
		}
	}
}

func TestAnAlgorithmThatFailsSomeCallsNeedsTheJobsOwn(t *testing.T) {
	factors := map[string]float64{"NVLS": 0.5, "Tree": 0.8}
	for jobsOwn, want := range map[bool]string{true: "NCCL_ALGO=allreduce:NVLS", false: "NCCL_ALGO=allreduce:Tree"} {
		s := searchOf("allreduce")
		s.JobsOwn = jobsOwn
		doc := tuned(t, s, 0, noise{}, func(_ Call, s Setting) float64 { return cmp.Or(factors[s.Algo], 1) })
		if !slices.Equal(doc.Conf, []string{want}) {
			t.Errorf("got %q, want %s", doc.Conf, want)
		}
	}
}

func TestAUsersOwnConfIsKept(t *testing.T) {
	for _, text := range []string{"NCCL_ALGO=Ring\n", "# " + confHeading + "\nNCCL_IB_HCA=mlx5\n"} {
		if Replaceable(text) {
			t.Errorf("%q would be lost", text)
		}
	}
}
