package gate

import (
	"slices"
	"testing"

	"gocomm/internal/results"
)

// logOf is a run of nccl-tests, which has no samples.
func logOf(host string, times ...float64) results.Document {
	doc := edited(sweep("nccl", times...), func(r *results.Row) { r.Samples = nil })
	doc.Hosts, doc.Source = []results.Host{{Name: host}}, &results.Source{}
	return doc
}

// soak has one size, with a row for each cycle.
func soak(times ...float64) []results.Document {
	return one(edited(logOf("a", times...), func(r *results.Row) { r.Bytes = 1 << 30 }))
}

func crashed(doc results.Document) results.Document {
	doc.Complete = false
	return doc
}

func corrupted(doc results.Document) results.Document {
	return edited(doc, func(r *results.Row) { r.Wrong = results.Some(int64(1)) })
}

func TestWhatAMedianWouldHide(t *testing.T) {
	type runs = []results.Document
	a, b, c := logOf("a", 10, 20), logOf("b", 10, 20), logOf("c", 10, 20)
	slow := func(doc results.Document, by float64) results.Document {
		return edited(doc, func(r *results.Row) { r.Time *= by })
	}
	tuned := func(doc results.Document, algo string) results.Document {
		return edited(doc, func(r *results.Row) { r.Algo = &algo })
	}
	inGroups := func(times ...float64) results.Document {
		return edited(sweep("nccl", 10), func(r *results.Row) {
			for i, time := range times {
				r.Groups = append(r.Groups, results.Group{Ranks: []int{i}, Hosts: []string{"h"}, Time: time})
			}
		})
	}
	footer, torn, otherGPU := logOf("a", 10, 20), logOf("a", 10, 20), slow(a, 1.15)
	footer.Source.OutOfBounds, torn.Source.Unread, otherGPU.Devices = results.Some(int64(2)), 1, []results.Device{{PCIBusID: "0000:31:00"}}
	launch := sweep("nccl", 10, 20)
	for name, test := range map[string]struct {
		old, new runs
		want     string
	}{
		"sound hosts":             {runs{a}, runs{a, b, c}, "^0"},
		"a slow host":             {runs{a}, runs{a, slow(b, 1.15), c}, `^7 .*\(b: `},
		"two slow hosts":          {runs{a}, runs{a, slow(b, 2), slow(c, 1.2)}, `^7 .*\(b: .*also slower: \(c\)`},
		"a slow GPU":              {runs{a}, runs{a, a, otherGPU}, `^7 .*a, GPUs 0000:31:00`},
		"each against its past":   {runs{a, slow(b, 2)}, runs{slow(b, 2), a}, "^0"},
		"slow hosts are no limit": {runs{slow(a, 2), b, slow(logOf("d", 10, 20), 2)}, runs{slow(c, 2)}, "^7"},
		"a host is missing":       {runs{a, b, c}, runs{a, c}, "^1 .*lacks the old one's run on b"},
		"a host lacks a row":      {runs{a}, runs{a, logOf("b", 10)}, "^1 .*on b lacks 1 row"},
		"a launch lacks a row":    {runs{a}, runs{a, logOf("a", 10)}, "^1 .*lacks rows"},
		"a host crashed":          {runs{a}, runs{a, crashed(logOf("b"))}, "^1 .*on b is incomplete"},
		"a crash before any row":  {runs{a}, runs{crashed(logOf("a"))}, "^1 "},
		"a torn row":              {runs{a}, runs{torn}, "^1 .*could not be read"},
		"slow, then crashed":      {runs{a}, runs{crashed(logOf("a", 30))}, "^7"},
		"wrong and slow":          {runs{a}, runs{corrupted(slow(a, 2))}, "^8"},
		"wrong by the footer":     {runs{a}, runs{footer}, "^8"},
		"the old was wrong":       {runs{footer}, runs{a}, "^1 .*wrong data"},
		"the old crashed":         {runs{crashed(a)}, runs{a}, "^1 .*incomplete"},
		"the old is too short":    {runs{logOf("a", 10)}, runs{logOf("a", 10, 20, 40, 80)}, "^1 .*lacks the largest sizes"},
		"one log of three":        {runs{a}, runs{a, slow(a, 1.2), a}, "^7 .*run 2 of 3"},
		"one row of three logs":   {runs{a}, runs{a, logOf("a", 10, 90), a}, "^1 .*twice"},
		"one launch of five":      {slices.Repeat(runs{launch}, 5), runs{launch, launch, launch, slow(launch, 1.5), launch}, "^7 .*run 4 of 5"},
		"five samples":            {slices.Repeat(runs{launch}, 5), runs{launch, launch, launch, slow(launch, 1.2), launch}, "^0"},
		"a late collapse":         {soak(10, 10, 10), soak(10, 10, 10, 10, 10, 13, 13), "^7 .*cycle 6 of 7"},
		"a collapse that passes":  {soak(10, 30, 10), soak(10, 30, 30, 10, 10, 10, 10), "^7 .*cycle 2 of 7"},
		"the last cycle":          {soak(10), soak(10, 10, 10, 30), "^7 .*cycle 4 of 4"},
		"a cycle a little slow":   {soak(10, 10, 10), soak(12, 10, 10, 10), "^0"},
		"Ring against Tree":       {runs{tuned(a, "Ring")}, runs{tuned(slow(a, 1.3), "Tree")}, "^7 regression in 2 of 2"},
		"Tree is missing":         {runs{tuned(a, "Ring"), tuned(a, "Tree")}, runs{tuned(a, "Ring")}, "^1 .*lacks 2 rows"},
		"one slow group":          {runs{inGroups(10, 10, 10)}, runs{inGroups(9, 13, 9)}, "^7 .*rank 1 on h"},
	} {
		t.Run(name, func(t *testing.T) { ends(t, Compare(test.old, test.new, DefaultTolerance).Err(), test.want) })
	}
	got := Compare(runs{tuned(a, "Ring")}, runs{tuned(a, "Tree")}, 0).Differences
	if !slices.Equal(got, []Difference{{What: "algorithm", Old: "Ring", New: "Tree"}}) {
		t.Errorf("what differed: %v", got)
	}
}

func TestTwoChecks(t *testing.T) {
	check := func(within, pair, job float64, findings ...results.Finding) *results.Check {
		a, b := "a", "b"
		measured := func(busBW float64) results.Measurement {
			return results.Measurement{BusBW: &busBW, Details: &results.Details{}}
		}
		c := &results.Check{Complete: true, Diagnosed: results.Diagnosed{Findings: findings, Typical: results.Typical{Job: &job}}}
		c.Hosts = []results.CheckHost{{Name: a}, {Name: b}}
		c.Within = []results.WithinHost{{Host: a, Measurement: measured(within)}}
		c.Pairs = []results.HostPair{{A: &a, B: &b, Measurement: measured(1)}, {A: &a, B: &b, Measurement: measured(pair)}}
		return c
	}
	sound, fewer := check(400, 48, 90), check(400, 48, 90)
	fewer.Hosts, fewer.Pairs = fewer.Hosts[:1], nil
	for want, fresh := range map[string]*results.Check{
		"^0":                   check(390, 47, 99),
		"^7 .*within a":        check(300, 48, 90),
		"^7 .*a to b":          check(400, 40, 90),
		"^7 .*the job":         check(400, 48, 70),
		"^7 .*unhealthy":       check(400, 48, 90, results.Finding{Severity: results.Error}),
		"^1 .*is inconclusive": check(400, 48, 90, results.Finding{Code: results.Unjudged}),
		"^1 .*lacks b":         fewer,
		"^8":                   check(300, 48, 90, results.Finding{Code: results.WrongData}),
	} {
		ends(t, CompareChecks(sound, fresh, DefaultTolerance).Err(), want)
	}
}
