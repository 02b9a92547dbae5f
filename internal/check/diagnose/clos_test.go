package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/results"
	"gocomm/internal/topo/fabric"
)

// clos is a simulated cluster. A transfer gets the lowest of what its two NICs and its share of each uplink allow.
type clos struct {
	hosts, rails int
	// The sizes are in hosts, and 0 where there is no such level.
	leaf, spine, domain int
	// railSwitches gives each rail its own leaves and spines.
	railSwitches bool
	// oversubscription is that of each leaf's uplinks. stated is what the check is told.
	oversubscription, stated float64
	// hidden keeps the topology from the check, and perFlow makes a bad uplink slow every transfer, however few there are.
	hidden, perFlow bool
	// speeds holds the fraction that a faulty part reaches, by the name that describe gives its cause.
	speeds map[string]float64
	noise  float64
	random *rand.Rand
}

const nicRate, nvLinkRate = 50, 650

func (c clos) location(host, local int) (l fabric.Location) {
	rail := ""
	if c.railSwitches {
		rail = fmt.Sprintf("r%d-", local)
	}
	if c.leaf > 0 {
		l.Switch = fmt.Sprint(rail, "leaf", host/c.leaf)
	}
	if c.spine > 0 {
		l.Spine = fmt.Sprint(rail, "spine", host/c.spine)
	}
	if c.domain > 0 {
		l.Domain = fmt.Sprint("rack", host/c.domain)
	}
	return l
}

func (c clos) locate(hosts []results.CheckHost) {
	for host := range hosts {
		h := &hosts[host]
		h.Location = c.location(host, 0)
		for local := 0; c.railSwitches && local < len(h.Ranks); local++ {
			h.AddRail(local).Leaf = c.location(host, local).Leaf
		}
	}
}

func (c clos) speed(format string, args ...any) float64 {
	if c.speeds == nil {
		return 1
	}
	if speed, faulty := c.speeds[fmt.Sprintf(format, args...)]; faulty {
		return speed
	}
	return 1
}

func (c clos) measure(busBW float64) results.Measurement {
	if c.noise > 0 {
		busBW *= 1 + c.noise*c.random.NormFloat64()
	}
	return measured(busBW)
}

// endpoint is one rail of a host: its two rates, and the fractions that its uplinks reach.
type endpoint struct {
	fabric.Location
	nic, nvLink, leaf, spine float64
}

func (c clos) endpoints(local int) (all []endpoint) {
	for host := range c.hosts {
		l, own := c.location(host, local), c.speed("host h%d", host)
		all = append(all, endpoint{
			l, nicRate * min(own, c.speed("nic h%d[%d]", host, local), c.speed("rail rail %d", local)),
			nvLinkRate * min(own, c.speed("switch %s", l.Domain)), c.speed("switch %s", l.Switch), c.speed("switch %s", l.Spine),
		})
	}
	return all
}

// send measures one direction of a round on one rail.
func (c clos) send(hosts []endpoint, matches []Match, way int) (rates []float64) {
	type uplink struct {
		name  string
		speed float64
		hosts int
		out   bool
	}
	routes, loads := make([][]uplink, len(matches)), map[uplink]int{}
	for i, m := range matches {
		from, to := hosts[m[way]], hosts[m[1-way]]
		rates = append(rates, min(from.nic, to.nic))
		if from.Domain != "" && from.Domain == to.Domain {
			rates[i] = min(from.nvLink, to.nvLink)
			continue
		}
		if from.Switch != to.Switch {
			routes[i] = []uplink{{from.Switch, from.leaf, c.leaf, true}, {to.Switch, to.leaf, c.leaf, false}}
		}
		if from.Spine != to.Spine {
			routes[i] = append(routes[i], uplink{from.Spine, from.spine, c.spine, true}, uplink{to.Spine, to.spine, c.spine, false})
		}
		for _, u := range routes[i] {
			loads[u]++
		}
	}
	for i, route := range routes {
		for _, u := range route {
			room := ratio(u.hosts, loads[u])
			if c.perFlow {
				room = 1
			}
			rates[i] = min(rates[i], room*nicRate*u.speed/max(c.oversubscription, 1))
		}
	}
	return rates
}

// run plays a whole check, and returns its measurements and its rounds of host pairs.
func (c clos) run(pairing Pairing) (check results.Check, rounds [][]Match) {
	r, thresholds := newRecord(c.hosts, c.rails), usual
	thresholds.Oversubscription = c.stated
	if !c.hidden {
		c.locate(r.Hosts)
	}
	gpu := func(host int, locals ...int) results.Measurement {
		speed := 1.0
		for _, local := range locals {
			speed = min(speed, c.speed("gpu h%d[%d]", host, local))
		}
		return c.measure(nvLinkRate * speed)
	}
	for next := NextWithin(r.Measurements, thresholds); len(next) > 0 && c.rails > 1; next = NextWithin(r.Measurements, thresholds) {
		for _, host := range next {
			r.Within = append(r.Within, results.WithinHost{Host: r.Hosts[host].Name, Measurement: gpu(host, indexes(c.rails)...)})
		}
	}
	r.pairGPUs(func(host, from, to int) results.Measurement { return gpu(host, from, to) })
	var rails [][]endpoint
	for local := range c.rails {
		rails = append(rails, c.endpoints(local))
	}
	for {
		matches := NextPairs(r.Measurements, thresholds, pairing, len(rounds)+1)
		if len(matches) == 0 {
			return results.Check{Complete: true, Thresholds: thresholds, Measurements: r.Measurements}, rounds
		}
		rounds = append(rounds, matches)
		for local := range c.rails {
			rates := [2][]float64{c.send(rails[local], matches, 0), c.send(rails[local], matches, 1)}
			for i, m := range matches {
				for way := range m {
					pair := results.HostPair{A: &r.Hosts[m[way]].Name, B: &r.Hosts[m[1-way]].Name, LocalRank: local, Measurement: c.measure(rates[way][i])}
					pair.Round = len(rounds)
					r.Pairs = append(r.Pairs, pair)
				}
			}
		}
	}
}

// describe returns the causes in a form such as "nic h3[1]; switch leaf2".
func describe(causes []results.Cause) string {
	var all []string
	for _, c := range causes {
		switch c.Kind {
		case results.GPUPart, results.NICPart:
			all = append(all, fmt.Sprint(c.Kind, " ", strings.Join(c.Hosts, ","), c.LocalRanks))
		case results.FabricPart:
			all = append(all, fmt.Sprintf("fabric of %d", len(c.Hosts)))
		default:
			all = append(all, c.Kind+" "+c.Name)
		}
	}
	return strings.Join(sortedSet(all), "; ")
}

func (c clos) faults() string { return strings.Join(slices.Sorted(maps.Keys(c.speeds)), "; ") }

// drawFaults gives the cluster so many faults of random kinds, at 30 to 80% of full speed. It leaves out
// a fault that no measurement could show, because another one slows all that it slows.
func (c *clos) drawFaults(n int) {
	type place struct {
		kind        string
		host, local int
	}
	hides := func(a, b place) bool {
		sameSwitch := a.host/c.leaf == b.host/c.leaf && a.local == b.local
		return a.kind == "rail" && b.kind != "host" && a.local == b.local || a.host == b.host || a.kind == "switch" && b.kind == "switch" && sameSwitch
	}
	c.speeds = map[string]float64{}
	for places := []place{}; len(places) < n; {
		p := place{[]string{"host", "gpu", "nic", "switch", "rail"}[c.random.IntN(5)], c.random.IntN(c.hosts), c.random.IntN(c.rails)}
		if slices.ContainsFunc(places, func(other place) bool { return hides(p, other) || hides(other, p) }) {
			continue
		}
		name := map[string]string{"host": fmt.Sprint("h", p.host), "switch": c.location(p.host, p.local).Switch, "rail": fmt.Sprint("rail ", p.local)}[p.kind]
		places, c.speeds[p.kind+" "+cmp.Or(name, fmt.Sprintf("h%d[%d]", p.host, p.local))] = append(places, p), 0.3+0.5*c.random.Float64()
	}
}

// With -trials, this is the full simulation that scripts/check-benchmark runs.
func TestMixedFaultsAreNamedExactly(t *testing.T) {
	c := clos{hosts: 256, rails: 8, leaf: 16, railSwitches: true, noise: 0.03}
	if *trials > 0 {
		c.hosts, c.leaf = 4096, 32
	}
	for _, faulty := range []bool{true, false} {
		n, right, roundsTaken, slowest := trialsOr(6), 0, 0, time.Duration(0)
		for trial := range n {
			c.random = rand.New(rand.NewPCG(uint64(trial), uint64(len(fmt.Sprint(faulty)))))
			c.spine, c.speeds = []int{0, 8 * c.leaf}[trial%2], nil
			if faulty {
				c.drawFaults(1 + trial%3)
			}
			check, rounds := c.run(Pairing{})
			start := time.Now()
			check = Diagnose(check)
			roundsTaken, slowest = max(roundsTaken, len(rounds)), max(slowest, time.Since(start))
			if got := describe(check.Causes); got == c.faults() && (check.Verdict == results.Healthy) != faulty {
				right++
			} else {
				t.Logf("trial %d is %s, with %q for %v", trial, check.Verdict, got, c.speeds)
			}
		}
		t.Logf("%d hosts, with faults %v: right in %d of %d, at most %d rounds, the slowest diagnosis %v", c.hosts, faulty, right, n, roundsTaken, slowest)
		if 100*right < 99*n || roundsTaken > maxRounds {
			t.Error("want 99% right, in at most 10 rounds")
		}
	}
}

func TestEachShapeOfFabric(t *testing.T) {
	type speeds = map[string]float64
	const same = "the faults"
	for name, want := range map[string]struct {
		clos
		verdict, causes, suspects, message string
	}{
		"three leaves":           {clos{hosts: 9, leaf: 3}, results.Healthy, "", "", ""},
		"a weak uplink of three": {clos{hosts: 9, leaf: 3, speeds: speeds{"switch leaf1": 0.5}}, results.Unhealthy, same, "", "its hosts reach 50.00 GB/s with each other"},
		"a dead uplink":          {clos{hosts: 16, leaf: 4, speeds: speeds{"switch leaf1": 0}}, results.Unhealthy, same, "", "failed: timed out"},
		"two weak of four":       {clos{hosts: 16, leaf: 4, speeds: speeds{"switch leaf0": 0.5, "switch leaf3": 0.7}}, results.Unhealthy, same, "", ""},
		"a weak uplink of two":   {clos{hosts: 8, leaf: 4, speeds: speeds{"switch leaf1": 0.5}}, results.Inconclusive, "", "", "--oversubscription 2.0"},
		"a host on a weak leaf":  {clos{hosts: 20, leaf: 5, speeds: speeds{"switch leaf1": 0.5, "host h6": 0.7}}, results.Unhealthy, same, "h6", ""},
		"two hosts of a leaf":    {clos{hosts: 12, leaf: 3, speeds: speeds{"host h3": 0.5, "host h4": 0.5}}, results.Unhealthy, same, "h3,h4", ""},
		"all hosts of a leaf": {clos{hosts: 12, leaf: 3, speeds: speeds{"host h3": 0.5, "host h4": 0.5, "host h5": 0.5}},
			results.Unhealthy, "switch leaf1", "h3,h4,h5", "all hosts under switch leaf1"},
		"one rail of a leaf":     {clos{hosts: 16, rails: 4, leaf: 4, railSwitches: true, speeds: speeds{"switch r2-leaf1": 0.5}}, results.Unhealthy, same, "", "on local rank 2"},
		"all rails of a leaf":    {clos{hosts: 16, rails: 4, leaf: 4, speeds: speeds{"switch leaf1": 0.5}}, results.Unhealthy, same, "", "and 3 more errors"},
		"the spine of one rail":  {clos{hosts: 8, rails: 2, leaf: 4, railSwitches: true, speeds: speeds{"switch r1-leaf0": 0.5}}, results.Unhealthy, "rail rail 1", "", "between leaves"},
		"a weak spine":           {clos{hosts: 32, leaf: 4, spine: 8, speeds: speeds{"switch spine2": 0.5}}, results.Unhealthy, same, "", ""},
		"a leaf under a spine":   {clos{hosts: 32, leaf: 4, spine: 8, speeds: speeds{"switch leaf2": 0.5}}, results.Unhealthy, same, "", ""},
		"oversubscribed":         {clos{hosts: 22, leaf: 6, oversubscription: 3}, results.Inconclusive, "", "", "--oversubscription 3.0"},
		"as stated":              {clos{hosts: 22, leaf: 6, oversubscription: 3, stated: 3}, results.Healthy, "", "", ""},
		"more than stated":       {clos{hosts: 24, leaf: 6, oversubscription: 3, stated: 2}, results.Unhealthy, "fabric of 24", "", "but --oversubscription is 2"},
		"stated, a slow host":    {clos{hosts: 24, leaf: 6, oversubscription: 2, stated: 2, speeds: speeds{"host h7": 0.6}}, results.Unhealthy, same, "h7", ""},
		"stated, a weak uplink":  {clos{hosts: 24, leaf: 6, oversubscription: 2, stated: 2, speeds: speeds{"switch leaf2": 0.75}}, results.Unhealthy, same, "", ""},
		"overstated, one uplink": {clos{hosts: 24, leaf: 6, stated: 2, speeds: speeds{"switch leaf2": 0.5}}, results.Unhealthy, same, "", ""},
		"no topology":            {clos{hosts: 20, leaf: 5, hidden: true, perFlow: true, speeds: speeds{"switch leaf2": 0.5}}, results.Unhealthy, "fabric of 5", "", "--topology"},
		"no topology, and a host": {clos{hosts: 24, leaf: 4, hidden: true, perFlow: true, speeds: speeds{"switch leaf2": 0.5, "host h1": 0.5}},
			results.Unhealthy, "fabric of 4; host h1", "h1", ""},
		"NVLink racks":      {clos{hosts: 14, rails: 4, domain: 8}, results.Healthy, "", "", ""},
		"one NVLink rack":   {clos{hosts: 6, domain: 8}, results.Healthy, "", "", "NICs were not tested"},
		"a slow tray":       {clos{hosts: 16, rails: 2, domain: 8, leaf: 4, speeds: speeds{"host h3": 0.5}}, results.Unhealthy, same, "h3", "over NVLink"},
		"a NIC in a rack":   {clos{hosts: 16, rails: 4, domain: 4, leaf: 8, speeds: speeds{"nic h3[1]": 0.5}}, results.Unhealthy, same, "h3", ""},
		"a rack off NVLink": {clos{hosts: 8, domain: 4, speeds: speeds{"switch rack1": 0.07}}, results.Unhealthy, same, "h4,h5,h6,h7", "in NVLink domain rack1"},
		"all off NVLink":    {clos{hosts: 8, domain: 4, speeds: speeds{"switch rack0": 0.07, "switch rack1": 0.07}}, results.Unhealthy, "fabric of 8", "", "do not seem to use NVLink"},
	} {
		t.Run(name, func(t *testing.T) {
			want.rails = max(want.rails, 1)
			check, rounds := want.run(Pairing{})
			check = Diagnose(check)
			if want.causes == same {
				want.causes = want.faults()
			}
			text := fmt.Sprint(check.Causes, check.Findings)
			if check.Verdict != want.verdict || describe(check.Causes) != want.causes || check.Exclude != want.suspects || !strings.Contains(text, want.message) {
				t.Errorf("got %s, %q and suspects %q in %d rounds: %s", check.Verdict, describe(check.Causes), check.Exclude, len(rounds), text)
			}
		})
	}
}

func TestCompetingTransfersGetTwiceTheTolerance(t *testing.T) {
	for speed, verdict := range map[float64]string{0.85: results.Healthy, 0.75: results.Unhealthy} {
		check, _ := clos{hosts: 9, rails: 1, leaf: 3}.run(Pairing{})
		*check.Pairs[len(check.Pairs)-1].BusBW *= speed
		if check = Diagnose(check); check.Verdict != verdict {
			t.Errorf("one transfer at %g gives %+v", speed, check.Findings)
		}
	}
}

// drawClos draws a sound cluster. Its last leaf, spine and domain may be only partly in the job.
func drawClos(t *rapid.T) clos {
	c := clos{hosts: rapid.IntRange(2, 30).Draw(t, "hosts"), rails: rapid.IntRange(1, 2).Draw(t, "rails"), leaf: rapid.IntRange(0, 8).Draw(t, "leaf")}
	c.spine, c.domain = c.leaf*rapid.IntRange(0, 3).Draw(t, "leaves a spine"), rapid.SampledFrom([]int{0, 0, 0, 2, 4, 9}).Draw(t, "domain")
	c.railSwitches = rapid.Bool().Draw(t, "rail switches")
	c.stated = rapid.SampledFrom([]float64{0, 0, 2}).Draw(t, "stated")
	c.oversubscription = min(c.stated, float64(rapid.IntRange(1, 2).Draw(t, "oversubscription")))
	return c
}

func TestASoundFabricOfAnyShapeIsHealthyInFewDisjointRounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, pairing := drawClos(t), Pairing{AllPairs: rapid.IntRange(0, 5).Draw(t, "all pairs") == 5, Pass: rapid.IntRange(0, 5).Draw(t, "pass")}
		check, rounds := c.run(pairing)
		if check = Diagnose(check); check.Verdict != results.Healthy || len(rounds) > maxRounds && !pairing.AllPairs {
			t.Fatalf("%s after %d rounds: %+v", check.Verdict, len(rounds), check.Findings)
		}
		for _, matches := range rounds {
			var hosts []int
			for _, m := range matches {
				hosts = append(hosts, m[:]...)
			}
			if len(sortedSet(hosts)) != len(hosts) {
				t.Fatalf("not disjoint: %v", matches)
			}
		}
	})
}

// This is what a file from another tool holds: every pair once, one way, and hosts in no order.
func TestAllPairsOfAnySizeNameTheOneCause(t *testing.T) {
	for name, c := range map[string]struct {
		// speed takes two hosts and their leaves.
		speed           func(random *rand.Rand, a, b, leafA, leafB int) float64
		hidden          bool
		stated          float64
		verdict, causes string
	}{
		"sound":       {func(*rand.Rand, int, int, int, int) float64 { return 1 }, false, 0, results.Healthy, ""},
		"a host":      {func(_ *rand.Rand, a, b, _, _ int) float64 { return slowIf(a == 1 || b == 1, 0.7) }, false, 0, results.Unhealthy, "host h1"},
		"an uplink":   {func(_ *rand.Rand, _, _, x, y int) float64 { return slowIf((x == 0) != (y == 0), 0.5) }, false, 0, results.Unhealthy, "switch leaf0"},
		"a mild one":  {func(_ *rand.Rand, _, _, x, y int) float64 { return slowIf((x == 0) != (y == 0), 0.83) }, false, 0, results.Unhealthy, "switch leaf0"},
		"no topology": {func(_ *rand.Rand, _, _, x, y int) float64 { return slowIf((x == 0) != (y == 0), 0.83) }, true, 0, results.Unhealthy, "fabric of SIZE"},
		"halves":      {func(_ *rand.Rand, _, _, x, y int) float64 { return slowIf((x < 2) != (y < 2), 0) }, false, 0, results.Unhealthy, "fabric"},
		"the spine":   {func(_ *rand.Rand, _, _, x, y int) float64 { return slowIf(x != y, 0.45) }, false, 0, results.Inconclusive, ""},
		"by design":   {func(_ *rand.Rand, _, _, x, y int) float64 { return slowIf(x != y, 0.5) }, false, 2, results.Healthy, ""},
		"many paths": {func(r *rand.Rand, _, _, x, y int) float64 {
			return slowIf(x != y && r.Float64() < 0.3, 0.1+0.3*r.Float64())
		},
			false, 0, results.Unhealthy, "fabric"},
	} {
		n, right := trialsOr(20), 0
		for trial := range n {
			random := rand.New(rand.NewPCG(uint64(trial), 1))
			size := 4 + random.IntN(6)
			r := newRecord(size*(4+random.IntN(4)), 0)
			place := random.Perm(len(r.Hosts))
			for a := range r.Hosts {
				if !c.hidden {
					r.Hosts[a].Switch = fmt.Sprint("leaf", place[a]/size)
				}
				for b := range a {
					r.addPair(b, a, 0, 23*c.speed(random, a, b, place[a]/size, place[b]/size)*(1+0.02*random.NormFloat64()))
				}
			}
			got := Pass(r.Measurements, results.Thresholds{Tolerance: results.DefaultTolerance, Oversubscription: c.stated})
			want := strings.Replace(c.causes, "SIZE", fmt.Sprint(size), 1)
			if got.Verdict == c.verdict && len(got.Causes) == min(len(want), 1) && strings.HasPrefix(describe(got.Causes), want) {
				right++
			} else {
				t.Logf("%s, %d hosts in leaves of %d: %s, %s", name, len(r.Hosts), size, got.Verdict, describe(got.Causes))
			}
		}
		if 100*right < 99*n {
			t.Errorf("%s: right in only %d of %d", name, right, n)
		}
	}
}

func slowIf(slow bool, speed float64) float64 {
	if slow {
		return speed
	}
	return 1
}
