package diagnose

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/reader"
)

// soundBandwidths lie within the tolerance of each other, and badBandwidths far below it. 0 is a failure.
var soundBandwidths, badBandwidths = []float64{97, 100, 103}, []float64{80, 50, 10, 0}

const nvLinkGain = 8

// drawCheck plays a check on a cluster that has bad hosts, links, rails or partitions, or none. It may have a topology.
func drawCheck(t *rapid.T) results.Check {
	hosts, rails := rapid.IntRange(1, 14).Draw(t, "hosts"), rapid.IntRange(1, 3).Draw(t, "rails")
	badHosts := rapid.SliceOfN(rapid.IntRange(0, hosts-1), 0, 2).Draw(t, "bad hosts")
	cut, badRail := rapid.IntRange(-2*hosts, hosts).Draw(t, "cut"), rapid.IntRange(0, 12).Draw(t, "bad rail")
	noise, bad := rapid.SampledFrom([]int{0, 0, 3, 20}).Draw(t, "noise"), rapid.SampledFrom(badBandwidths).Draw(t, "bad")
	draw := func(isBad bool) float64 {
		if isBad || rapid.IntRange(1, 100).Draw(t, "noise draw") > 100-noise {
			return bad
		}
		return rapid.SampledFrom(soundBandwidths).Draw(t, "bandwidth")
	}
	r, thresholds := newRecord(hosts, rails), usual
	topology := clos{leaf: rapid.SampledFrom([]int{0, 0, 1, 2, 3, 4}).Draw(t, "leaf"), domain: rapid.SampledFrom([]int{0, 0, 0, 4}).Draw(t, "domain")}
	topology.spine, topology.railSwitches = topology.leaf*rapid.IntRange(0, 2).Draw(t, "leaves a spine"), rapid.Bool().Draw(t, "rail switches")
	thresholds.Oversubscription = rapid.SampledFrom([]float64{0, 0, 2}).Draw(t, "oversubscription")
	topology.locate(r.Hosts[rapid.IntRange(0, 1).Draw(t, "hosts not in the topology"):])
	slowAlone := rapid.IntRange(0, 4*hosts).Draw(t, "slow host")
	for next := NextWithin(r.Measurements, thresholds); len(next) > 0; next = NextWithin(r.Measurements, thresholds) {
		for _, host := range next {
			r.Within = append(r.Within, results.WithinHost{Host: r.Hosts[host].Name, Measurement: measured(draw(host == slowAlone))})
		}
	}
	pairing := Pairing{AllPairs: rapid.Bool().Draw(t, "all pairs")}
	for round := 1; len(NextPairs(r.Measurements, thresholds, pairing, round)) > 0; round++ {
		for _, m := range NextPairs(r.Measurements, thresholds, pairing, round) {
			for local := range rails {
				for way := range m {
					r.addPair(m[way], m[1-way], local, draw(touching(badHosts...)(m[0], m[1], 0) || (m[0] < cut) != (m[1] < cut) || local == badRail))
					p := &r.Pairs[len(r.Pairs)-1]
					p.Round = round
					if domain := r.Hosts[m[0]].Domain; domain != "" && domain == r.Hosts[m[1]].Domain && p.BusBW != nil {
						*p.BusBW *= nvLinkGain
					}
				}
			}
		}
	}
	for next := NextJob(r.Measurements, thresholds); len(next) > 0; next = NextJob(r.Measurements, thresholds) {
		r.Job = append(r.Job, results.JobMeasurement{Ranks: rails * len(next), Nodes: len(next), Measurement: measured(draw(false))})
	}
	return results.Check{Complete: true, Thresholds: thresholds, Measurements: r.Measurements}
}

func measurementsOf(c *results.Check) (all series) {
	for i := range c.Within {
		all = append(all, &c.Within[i].Measurement)
	}
	for i := range c.Pairs {
		all = append(all, &c.Pairs[i].Measurement)
	}
	for i := range c.Job {
		all = append(all, &c.Job[i].Measurement)
	}
	return all
}

func TestMakingThingsWorseNeverMakesACheckHealthy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCheck(t)
		all := measurementsOf(&c)
		for range 20 {
			before := Diagnose(c)
			m, corrupted := rapid.SampledFrom(all).Draw(t, "measurement"), false
			switch rapid.IntRange(0, 9).Draw(t, "harm") {
			case 0:
				m.Details, corrupted = &results.Details{Wrong: 1, Error: m.Error}, true
			case 1, 2, 3, 4:
				m.BusBW, m.Details = nil, &results.Details{Wrong: m.Wrong, Error: "timed out"}
			default:
				if m.BusBW != nil && (*m.BusBW < soundBandwidths[0] || *m.BusBW > 110 && *m.BusBW < nvLinkGain*soundBandwidths[0]) {
					*m.BusBW *= rapid.Float64Range(0.01, 1).Draw(t, "factor")
				}
			}
			after := Diagnose(c)
			if before.Verdict != results.Healthy && after.Verdict == results.Healthy {
				t.Fatalf("it is healthy now, and had %+v", before.Findings)
			}
			if corrupted && !gate.HasWrongData(after.Findings) {
				t.Fatalf("the wrong data is not among %+v", after.Findings)
			}
		}
	})
}

func TestAVerdictSurvivesEveryConversion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCheck(t)
		c.Complete = rapid.IntRange(0, 9).Draw(t, "complete") < 9
		c.Thresholds.Tolerance = rapid.SampledFrom([]float64{10, 10, 2, 60}).Draw(t, "tolerance")
		c.Thresholds.MinBusBW = rapid.SampledFrom([]float64{0, 0, 0, 99}).Draw(t, "minimum")
		if rapid.IntRange(0, 4).Draw(t, "corrupt") == 4 {
			m := rapid.SampledFrom(measurementsOf(&c)).Draw(t, "measurement")
			m.Details = &results.Details{Wrong: 1, Error: m.Error}
		}
		first := Diagnose(c)
		c = first
		for _, asCSV := range rapid.SliceOfN(rapid.Bool(), 1, 3).Draw(t, "as CSV") {
			var file bytes.Buffer
			write := c.WriteJSON
			if asCSV {
				write = func(w io.Writer) error { return results.WriteCheckCSV(w, c) }
			}
			if err := write(&file); err != nil {
				t.Fatal(err)
			}
			read, err := reader.ReadCheck(bytes.NewReader(file.Bytes()))
			if err != nil {
				t.Fatalf("%v in\n%s", err, &file)
			}
			c = Diagnose(*read)
			if gate.OutcomeOfAll(c.Findings) != gate.OutcomeOfAll(first.Findings) || !slices.Equal(slices.Sorted(slices.Values(named(c.Diagnosed))), slices.Sorted(slices.Values(named(first.Diagnosed)))) {
				t.Fatalf("it had %+v\nand has %+v, from\n%s", first.Diagnosed, c.Diagnosed, &file)
			}
			if before, after := causesOf(first), causesOf(c); before != after {
				t.Fatalf("its causes were %s\nand are %s, from\n%s", before, after, &file)
			}
		}
	})
}

// causesOf leaves out the hosts of a cause that affects them all, since a CSV lacks those that were never paired.
func causesOf(c results.Check) string {
	var titles []string
	for _, cause := range c.Causes {
		titles = append(titles, cause.Title(len(c.Hosts)))
	}
	return strings.Join(sortedSet(titles), "; ")
}

func TestEachErrorHasACause(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Diagnose(drawCheck(t))
		if (len(c.Causes) > 0) != (c.Verdict == results.Unhealthy) {
			t.Fatalf("%s, with the causes %+v", c.Verdict, c.Causes)
		}
		for i, f := range c.Findings {
			if f.Severity == results.Error && !slices.ContainsFunc(c.Causes, func(c results.Cause) bool { return slices.Contains(c.Findings, i) }) {
				t.Fatalf("%+v is not among %+v", f, c.Causes)
			}
		}
	})
}

// allPairs measures each pair once.
func allPairs(hosts int, busBW func(a, b int) float64) results.Diagnosed {
	r := newRecord(hosts, 0)
	for a := range hosts {
		for b := range a {
			r.addPair(b, a, 0, busBW(b, a))
		}
	}
	return Pass(r.Measurements, usual)
}

func TestBrokenFabricsAreNeverHealthy(t *testing.T) {
	across := func(a, b, _ int) bool { return (a < 10) != (b < 10) }
	for name, c := range map[string]struct {
		transfer func(int, int, int) float64
		finding  string
	}{
		"cut in two":        {when(0, across), "partition: 100 pairs between groups failed"},
		"slow across":       {when(50, across), "partition: 50% below"},
		"1 pair in 10 slow": {when(50, func(a, b, _ int) bool { return a+b == 19 || b == a+1 && a%2 == 0 }), "many-bad-links: 20 of 190"},
	} {
		d := allPairs(20, func(a, b int) float64 { return c.transfer(a, b, 0) })
		d.Findings = slices.DeleteFunc(d.Findings, func(f results.Finding) bool { return f.Severity != results.Error })
		t.Run(name, func(t *testing.T) { expect(t, d, results.Unhealthy, "", c.finding) })
	}
	if d := allPairs(20, func(a, b int) float64 { return when(50, func(a, b, _ int) bool { return a+b == 19 && a > 0 })(a, b, 0) }); d.Verdict != results.Healthy {
		t.Errorf("9 stray pairs of 190 gave %+v", d.Findings)
	}
}

func TestNoiseDoesNotExcuseAHostThatIsSlowInMostPairs(t *testing.T) {
	d := allPairs(16, func(a, b int) float64 {
		if a == 0 && b <= 11 || a > 0 && (b-a == 1 || b-a == 7 && a%2 == 0) {
			return 50
		}
		return 100
	})
	if got := named(d); !slices.Equal(got, []string{"h0"}) {
		t.Errorf("want h0, got %v", got)
	}
}

func TestACollapseOnAllHostsAlikeIsAnError(t *testing.T) {
	diagnose := func(busBWs ...float64) results.Diagnosed {
		c := results.Check{Complete: true, Thresholds: usual, Measurements: newRecord(3, 0).Measurements}
		r := record{c.Measurements}
		r.addPair(0, 1, 0, 50)
		r.addPair(1, 2, 0, 50)
		c.Measurements = r.Measurements
		for i := range busBWs {
			c.Intervals = append(c.Intervals, results.Interval{Started: time.Date(2030, 1, 1, 12, i, 0, 0, time.UTC), Typical: results.Typical{Pair: &busBWs[i]}})
		}
		return Diagnose(c).Diagnosed
	}
	expect(t, diagnose(100, 100, 100, 50, 100, 50, 100), results.Healthy, "")
	expect(t, diagnose(100, 100, 100, 50, 50, 50), results.Unhealthy, "", "slower-over-time: from 12:03:00")
}

func TestOnlyNamesThatSLURMTakesLiterallyAreExcluded(t *testing.T) {
	var suspects []results.Suspect
	for _, name := range []string{"n1", "n[1-9]", "ALL", "$(id)", "/etc/hosts", "-x", "gpu-2.site_a", "box#2", "a;b"} {
		suspects = append(suspects, results.Suspect{Host: name})
	}
	if got := excludeList(suspects); got != "n1,gpu-2.site_a" {
		t.Error(got)
	}
}
