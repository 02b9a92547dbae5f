package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gocomm/internal/gate"
	"gocomm/internal/results"
)

// expect requires a verdict, suspects such as "h1[0] h2[3]", and a finding of each "code: part of its message".
func expect(t *testing.T, j results.Diagnosed, verdict, suspects string, findings ...string) {
	t.Helper()
	var got []string
	for _, s := range j.Suspects {
		got = append(got, fmt.Sprint(s.Host, s.LocalRanks))
	}
	ok := j.Verdict == verdict && strings.Join(got, " ") == suspects && len(j.Findings) == len(findings)
	for _, want := range findings {
		code, text, _ := strings.Cut(want, ": ")
		ok = ok && slices.ContainsFunc(j.Findings, func(f results.Finding) bool { return f.Code == code && strings.Contains(f.Message, text) })
	}
	if !ok {
		t.Errorf("got %s, %v, %+v\nwant %s, %s, %q", j.Verdict, got, j.Findings, verdict, suspects, findings)
	}
}

// when gives a busBW to the transfers that match, and 100 to the rest.
func when(busBW float64, matches func(from, to, local int) bool) func(int, int, int) float64 {
	return func(from, to, local int) float64 {
		if matches(from, to, local) {
			return busBW
		}
		return 100
	}
}

func touching(hosts ...int) func(int, int, int) bool {
	return func(from, to, _ int) bool { return slices.Contains(hosts, from) || slices.Contains(hosts, to) }
}

func TestWhatThePairsSay(t *testing.T) {
	between25 := func(from, to, _ int) bool { return from*to == 10 }
	first := true
	once := func(int, int, int) bool { defer func() { first = false }(); return first }
	everyPair := Pairing{AllPairs: true}
	for name, c := range map[string]struct {
		cluster
		verdict, suspects string
		findings          []string
	}{
		"within tolerance": {cluster{hosts: 8, transfer: when(91, touching(3))}, results.Healthy, "", nil},
		"one of three":     {cluster{hosts: 3, transfer: when(80, touching(1))}, results.Unhealthy, "h1[0]", []string{"slow-host: 80.00 GB/s, 20% below the 100.00"}},
		"two of four":      {cluster{hosts: 4, transfer: when(80, touching(0, 3))}, results.Unhealthy, "h0[0] h3[0]", []string{"slow-host: h0", "slow-host: h3"}},
		"one way":          {cluster{hosts: 9, transfer: when(50, func(from, _, _ int) bool { return from == 4 })}, results.Unhealthy, "h4[0]", []string{"slow-host: when sending"}},
		"one dead NIC": {cluster{hosts: 8, rails: 4, transfer: when(0, func(from, to, local int) bool { return local == 2 && touching(5)(from, to, 0) })},
			results.Unhealthy, "h5[2]", []string{"failing-host: on local rank 2 against 4 good partners"}},
		"a slow rail":   {cluster{hosts: 8, rails: 4, transfer: when(50, func(_, _, local int) bool { return local == 1 })}, results.Unhealthy, "", []string{"slow-rail: local rank 1"}},
		"one failure":   {cluster{hosts: 8, transfer: when(0, once)}, results.Healthy, "", []string{"fabric-failure: did well when measured again"}},
		"a slow link":   {cluster{hosts: 8, pairing: everyPair, transfer: when(50, between25)}, results.Unhealthy, "", []string{"bad-link: between h2 and h5 was slow"}},
		"a dead link":   {cluster{hosts: 8, pairing: everyPair, transfer: when(0, between25)}, results.Unhealthy, "", []string{"bad-link: between h2 and h5 failed"}},
		"all fail":      {cluster{hosts: 6, transfer: func(int, int, int) float64 { return 0 }}, results.Unhealthy, "", []string{"unassigned: cannot be assigned"}},
		"two that fail": {cluster{hosts: 2, transfer: when(0, touching(1))}, results.Unhealthy, "", []string{"unassigned: timed out", "two-hosts: cannot be assigned"}},
		"two, one way slow": {cluster{hosts: 2, transfer: when(50, func(from, _, _ int) bool { return from == 1 })},
			results.Inconclusive, "", []string{"unassigned: 50% below", "two-hosts: "}},
		"two, one NIC slow": {cluster{hosts: 2, rails: 4, transfer: when(50, func(_, _, local int) bool { return local == 3 })},
			results.Inconclusive, "", []string{"unassigned: local rank 3", "two-hosts: "}},
	} {
		t.Run(name, func(t *testing.T) {
			j, _ := c.check()
			expect(t, j, c.verdict, c.suspects, c.findings...)
		})
	}
}

func TestOnePartnerNamesNoHost(t *testing.T) {
	r := newRecord(8, 0)
	for pair, busBW := range []float64{100, 101, 60, 99} {
		r.addPair(2*pair, 2*pair+1, 0, busBW)
	}
	expect(t, Pass(r.Measurements, usual), results.Inconclusive, "", "unassigned: h4, h5")
}

// alone plays NextWithin and NextJob, where a host's runs and the job's are taken in turn from lists.
func alone(thresholds results.Thresholds, ideal *results.Ideal, job []float64, hosts ...[]float64) (record, results.Diagnosed) {
	r := newRecord(len(hosts), 4)
	run := func(busBWs []float64, try int) results.Measurement {
		m := measured(busBWs[min(try, len(busBWs)-1)])
		m.Ideal = ideal
		return m
	}
	for try := 0; len(NextWithin(r.Measurements, thresholds)) > 0; try++ {
		for _, host := range NextWithin(r.Measurements, thresholds) {
			r.Within = append(r.Within, results.WithinHost{Host: r.Hosts[host].Name, Measurement: run(hosts[host], try)})
		}
	}
	for host := 1; host < len(hosts); host++ {
		for local := range 4 {
			r.addPair(host-1, host, local, 100)
		}
	}
	for members := NextJob(r.Measurements, thresholds); len(members) > 0; members = NextJob(r.Measurements, thresholds) {
		r.Job = append(r.Job, results.JobMeasurement{Ranks: 4 * len(members), Nodes: len(members), Measurement: run(job, len(r.Job))})
	}
	return r, Pass(r.Measurements, thresholds)
}

func TestWhatHostsAndTheJobSay(t *testing.T) {
	good, nvLink := []float64{100}, func(gbps float64) *results.Ideal {
		return &results.Ideal{BusBW: gbps, Link: "NVLink", Usual: 75, Binding: true}
	}
	judge := func(thresholds results.Thresholds, ideal *results.Ideal, job []float64, first ...float64) results.Diagnosed {
		thresholds.Tolerance = results.DefaultTolerance
		_, j := alone(thresholds, ideal, job, first, good, good)
		return j
	}
	expect(t, judge(results.Thresholds{}, nvLink(120), good, 50, 100), results.Healthy, "")
	expect(t, judge(results.Thresholds{}, nil, good, 50), results.Unhealthy, "h0[]", "slow-host: in the best of 4 runs")
	expect(t, judge(results.Thresholds{}, nil, good, 0, 100), results.Healthy, "", "passing-failure: 1 of 3 runs")
	expect(t, judge(results.Thresholds{}, nil, good, 0), results.Unhealthy, "h0[]", "failing-host: 2 of 2 runs")
	expect(t, judge(results.Thresholds{}, nil, []float64{0}, 100), results.Unhealthy, "", "failing-job: timed out")
	expect(t, judge(results.Thresholds{}, nvLink(200), good, 100), results.Healthy, "", "below-usual: typical host", "below-usual: whole job")
	expect(t, judge(results.Thresholds{}, nvLink(120), []float64{47}, 100), results.Unhealthy, "", "far-below-ideal: 39%")
	expect(t, judge(results.Thresholds{}, &results.Ideal{BusBW: 1000, Link: "PCIe"}, good, 100), results.Healthy, "")
	expect(t, judge(results.Thresholds{MinBusBW: 90}, nil, []float64{80, 95}, 100), results.Healthy, "")
	expect(t, judge(results.Thresholds{MinBusBW: 90}, nil, []float64{80}, 100), results.Unhealthy, "", "below-min-busbw: 80.00")
	expect(t, judge(results.Thresholds{MinEfficiency: 90}, nvLink(120), good, 100), results.Unhealthy, "", "below-min-efficiency: 83%")
	expect(t, judge(results.Thresholds{MinEfficiency: 90}, nil, good, 100), results.Inconclusive, "", "unjudged: no known ideal")
	baseline := func(ranks int, busBW float64) results.Thresholds {
		return results.Thresholds{Baseline: []results.Reference{{Extent: results.Extent{Ranks: ranks, Nodes: 3}, BusBW: busBW}}}
	}
	expect(t, judge(baseline(12, 110), nil, good, 100), results.Healthy, "")
	expect(t, judge(baseline(12, 125), nil, good, 100), results.Unhealthy, "", "below-baseline: 20% below")
	expect(t, judge(baseline(6, 100), nil, good, 100), results.Inconclusive, "", "unjudged: no bandwidth")

	if r, _ := alone(usual, nil, good, []float64{0}, good, good); r.Job[0].Nodes != 2 {
		t.Errorf("the job ran with the failing host: %+v", r.Job)
	}
	_, j := alone(usual, nil, good, []float64{0}, []float64{0}, []float64{0})
	expect(t, j, results.Unhealthy, "", "failing-host: h0", "failing-host: h1", "failing-host: h2")
}

func TestWrongDataIsNeverNoise(t *testing.T) {
	r, _ := alone(usual, nil, []float64{100}, []float64{100})
	r.Job[0].Wrong = 1
	j := Pass(r.Measurements, usual)
	if expect(t, j, results.Unhealthy, "", "wrong-data: 1 wrong element"); !gate.HasWrongData(j.Findings) {
		t.Error("HasWrongData is false")
	}

	r, _ = alone(usual, nil, []float64{100}, []float64{50}, []float64{100}, []float64{100})
	r.pairGPUs(func(int, int, int) results.Measurement { return measured(100) })
	r.GPUPairs[0].Wrong = 2
	expect(t, Pass(r.Measurements, usual), results.Unhealthy, "h0[]", "slow-host: h0", "wrong-data: within h0 gives wrong data in 1 of 12 runs: 2 wrong elements")
}

func TestNoBandwidthIsNeverHealthy(t *testing.T) {
	r, works := newRecord(1, 1), results.WithinHost{Host: "h0", Measurement: results.Measurement{Details: new(results.Details)}}
	r.Within = []results.WithinHost{{Host: "h0", Measurement: measured(0)}, works, works}
	expect(t, Pass(r.Measurements, usual), results.Inconclusive, "", "passing-failure: 1 of 3 runs", "unjudged: no link was measured")
	expect(t, Pass(newRecord(2, 1).Measurements, usual), results.Inconclusive, "", "two-hosts: ", "unjudged: no link was measured")
}

func TestRanksThatNoPartnerMatchesAreNamed(t *testing.T) {
	r := newRecord(2, 3)
	r.Hosts[1].Ranks = r.Hosts[1].Ranks[:1]
	r.addPair(0, 1, 0, 100)
	r.addPair(1, 0, 0, 100)
	expect(t, Pass(r.Measurements, usual), results.Healthy, "", "two-hosts: ", "fewer-ranks: h1", "unpaired-ranks: local ranks 1-2 of h0")
}

func TestAHostNamedInSomeIntervalsFlaps(t *testing.T) {
	suspecting := func(host int) results.Diagnosed {
		j, _ := cluster{hosts: 8, transfer: when(50, touching(host))}.check()
		return j
	}
	worst, calm := suspecting(1), suspecting(-1)
	if !Worse(worst, calm) || Worse(calm, worst) {
		t.Error("an unhealthy pass is not the worse one")
	}
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	r := newRecord(8, 0)
	for a := range 8 {
		for b := range a {
			r.addPair(a, b, 0, when(50, touching(1))(a, b, 0))
		}
	}
	intervals := []results.Interval{{}, {Started: noon, Suspects: worst.Suspects}, {Suspects: suspecting(6).Suspects}}
	expect(t, Diagnose(results.Check{Complete: true, Thresholds: usual, Intervals: intervals, Measurements: r.Measurements}).Diagnosed, results.Unhealthy, "h1[0] h6[0]",
		"slow-host: h1", "flapping-host: h1 was a suspect in 1 of 3 intervals, first at 12:00:00", "flapping-host: h6")
}

func TestWrongDataNamesTheHostThatKeepsGettingIt(t *testing.T) {
	r, _ := alone(usual, nil, []float64{100}, []float64{100}, []float64{100}, []float64{100})
	r.Job[0].Wrong, r.Job[0].SeenBy = 1, []int{5}
	r.Job = append(r.Job, r.Job[0])
	expect(t, Pass(r.Measurements, usual), results.Unhealthy, "h1[]", "wrong-data: in 2 of 2 runs")

	r = newRecord(3, 1)
	for _, p := range []Match{{0, 1}, {1, 0}, {0, 2}, {2, 0}, {1, 2}, {2, 1}} {
		if r.addPair(p[0], p[1], 0, 100); p[1] == 2 {
			r.Pairs[len(r.Pairs)-1].Wrong = 3
		}
	}
	expect(t, Pass(r.Measurements, usual), results.Unhealthy, "h2[0]", "wrong-data: when receiving against 2 good partners")
}
