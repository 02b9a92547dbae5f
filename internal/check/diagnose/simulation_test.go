package diagnose

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/results"
)

var trials = flag.Int("trials", 0, "how many times to simulate each cluster, in place of a few")

var usual = results.Thresholds{Tolerance: results.DefaultTolerance}

// cluster is made-up hosts. transfer gives what one direction measures, and 0 for a failure.
type cluster struct {
	hosts, rails int
	pairing      Pairing
	transfer     func(from, to, local int) float64
}

type record struct{ results.Measurements }

func newRecord(hosts, rails int) (r record) {
	for host := range hosts {
		h := results.CheckHost{Name: fmt.Sprint("h", host)}
		for local := range rails {
			h.Ranks = append(h.Ranks, host*rails+local)
		}
		r.Hosts = append(r.Hosts, h)
	}
	return r
}

func measured(busBW float64) results.Measurement {
	if busBW == 0 {
		return results.Measurement{Details: &results.Details{Error: "timed out"}}
	}
	return results.Measurement{BusBW: &busBW, Details: new(results.Details)}
}

func (r *record) addPair(from, to, local int, busBW float64) {
	r.Pairs = append(r.Pairs, results.HostPair{A: &r.Hosts[from].Name, B: &r.Hosts[to].Name, LocalRank: local, Measurement: measured(busBW)})
}

// check plays the rounds that NextPairs asks for.
func (c cluster) check() (j results.Diagnosed, rounds [][]Match) {
	r := newRecord(c.hosts, max(c.rails, 1))
	for {
		matches := NextPairs(r.Measurements, usual, c.pairing, len(rounds)+1)
		if len(matches) == 0 {
			return Pass(r.Measurements, usual), rounds
		}
		rounds = append(rounds, matches)
		for _, m := range matches {
			for local := range max(c.rails, 1) {
				r.addPair(m[0], m[1], local, c.transfer(m[0], m[1], local))
				r.addPair(m[1], m[0], local, c.transfer(m[1], m[0], local))
			}
		}
	}
}

// pairGPUs plays the rounds that NextGPUPairs asks for.
func (r *record) pairGPUs(transfer func(host, from, to int) results.Measurement) {
	for round := 1; ; round++ {
		next := NextGPUPairs(r.Measurements, usual, round)
		if len(next) == 0 {
			return
		}
		for host, matches := range next {
			for _, m := range matches {
				for way := range m {
					r.GPUPairs = append(r.GPUPairs, results.GPUPair{Host: r.Hosts[host].Name, A: m[way], B: m[1-way], Measurement: transfer(host, m[way], m[1-way])})
				}
			}
		}
	}
}

func named(j results.Diagnosed) (names []string) {
	for _, s := range j.Suspects {
		names = append(names, s.Host)
	}
	return names
}

// slowed picks hosts to run at 80%, and returns every host's speed and the names of those.
func slowed(random *rand.Rand, hosts, slow int) (speeds []float64, names []string) {
	speeds = slices.Repeat([]float64{100}, hosts)
	for _, host := range slices.Sorted(slices.Values(random.Perm(hosts)[:slow])) {
		speeds[host], names = 80, append(names, fmt.Sprint("h", host))
	}
	return speeds, names
}

func trialsOr(few int) int {
	if *trials > 0 {
		return *trials
	}
	return few
}

func TestSlowHostsAreNamedExactlyAtAnyScale(t *testing.T) {
	for _, c := range []struct{ hosts, slow, few int }{{8, 0, 300}, {8, 1, 300}, {8, 2, 300}, {21, 1, 300}, {256, 12, 100}, {4096, 0, 3}, {4096, 204, 10}} {
		random, n := rand.New(rand.NewPCG(uint64(c.hosts), uint64(c.slow))), trialsOr(c.few)
		exact, roundsTaken, start := 0, 0, time.Now()
		for range n {
			speeds, want := slowed(random, c.hosts, c.slow)
			j, rounds := cluster{hosts: c.hosts, transfer: func(from, to, _ int) float64 {
				return min(speeds[from], speeds[to]) * (1 + 0.03*random.NormFloat64())
			}}.check()
			if roundsTaken = max(roundsTaken, len(rounds)); slices.Equal(named(j), want) && (j.Verdict == results.Healthy) == (c.slow == 0) {
				exact++
			}
		}
		t.Logf("%d slow of %d hosts: exact in %d of %d, at most %d rounds, %v a trial", c.slow, c.hosts, exact, n, roundsTaken, time.Since(start)/time.Duration(n))
		if 100*exact < 99*n || roundsTaken > maxRounds {
			t.Error("want 99% exact, in at most 10 rounds")
		}
	}
}

// A wrong setting has every host's GPUs paired, which is the most that rank 0 has to judge.
func TestOneSlowGPUIsNamedAmongThousandsOfSlowHosts(t *testing.T) {
	r, _ := alone(usual, &results.Ideal{BusBW: 450, Link: "NVLink", Usual: 75, Binding: true}, []float64{100}, slices.Repeat([][]float64{{100}}, 4096)...)
	start := time.Now()
	r.pairGPUs(func(host, from, to int) results.Measurement {
		if host == 1000 && (from == 2 || to == 2) {
			return measured(50)
		}
		return measured(100)
	})
	if got := Pass(r.Measurements, usual).Suspects; len(got) != 1 || got[0].Host != "h1000" || !slices.Equal(got[0].LocalRanks, []int{2}) {
		t.Errorf("want local rank 2 of h1000, got %+v", got)
	}
	t.Logf("%d transfers in %v", len(r.GPUPairs), time.Since(start))
}

// Each pair is run once, and is slow or fails at random.
func TestNoisyPairsNameOnlyTheSlowHosts(t *testing.T) {
	for _, c := range []struct {
		hosts, slow, leastPercent int
		noise                     float64
	}{{8, 0, 98, 0.1}, {8, 1, 97, 0.1}, {16, 1, 99, 0.1}, {16, 0, 98, 0.25}, {64, 3, 99, 0.1}, {64, 3, 99, 0.3}, {64, 0, 99, 0.4}} {
		random, n, exact := rand.New(rand.NewPCG(uint64(c.hosts), uint64(c.slow))), trialsOr(1600/c.hosts), 0
		for range n {
			speeds, want := slowed(random, c.hosts, c.slow)
			r := newRecord(c.hosts, 0)
			for a := range c.hosts {
				for b := range a {
					busBW := min(speeds[a], speeds[b]) * (1 + 0.03*random.NormFloat64())
					if random.Float64() < c.noise {
						busBW *= float64(random.IntN(2)) * (0.2 + 0.6*random.Float64())
					}
					r.addPair(b, a, 0, busBW)
				}
			}
			if j := Pass(r.Measurements, usual); slices.Equal(named(j), want) {
				exact++
			}
		}
		t.Logf("%d slow of %d hosts, %.0f%% of pairs bad at random: exact in %d of %d", c.slow, c.hosts, 100*c.noise, exact, n)
		if 100*exact < c.leastPercent*n {
			t.Errorf("want %d%%", c.leastPercent)
		}
	}
}

func TestRoundsAreDisjointAndFewWhateverIsMeasured(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := cluster{
			hosts: rapid.IntRange(1, 12).Draw(t, "hosts"), rails: rapid.IntRange(1, 3).Draw(t, "rails"),
			pairing: Pairing{rapid.Bool().Draw(t, "all"), rapid.IntRange(0, 9).Draw(t, "pass")},
			transfer: func(int, int, int) float64 {
				return rapid.SampledFrom([]float64{100, 100, 100, 50, 0}).Draw(t, "busBW")
			},
		}
		_, rounds := c.check()
		met := map[Match]bool{}
		for _, matches := range rounds {
			busy := map[int]bool{}
			for _, m := range matches {
				if m[0] == m[1] || busy[m[0]] || busy[m[1]] {
					t.Fatalf("not disjoint: %v", matches)
				}
				busy[m[0]], busy[m[1]], met[Match{min(m[0], m[1]), max(m[0], m[1])}] = true, true, true
			}
		}
		if all := c.hosts * (c.hosts - 1) / 2; c.pairing.AllPairs && len(met) != all || !c.pairing.AllPairs && len(rounds) > maxRounds {
			t.Fatalf("%d pairs met in %d rounds", len(met), len(rounds))
		}
	})
}
