package gate

import (
	"cmp"
	"fmt"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// Part is something that two checks both measured: a host, a pair, or the job.
type Part struct {
	Name     string  `json:"name"`
	OldBusBW float64 `json:"old_busbw_gb_s"`
	NewBusBW float64 `json:"new_busbw_gb_s"`
	// Percent is the change of time.
	Percent *float64 `json:"change_pct"`
	Verdict string   `json:"verdict"`
}

// CompareChecks is Compare for two checks that have been diagnosed. It lists the typical bandwidths,
// and the hosts and pairs that changed.
func CompareChecks(old, fresh *results.Check, tolerance float64) Comparison {
	c := newComparison(tolerance)
	c.Parts = []Part{}
	before, after := []results.Document{checkAsRun(old)}, []results.Document{checkAsRun(fresh)}
	c.Differences = differences(before, after)
	health := Check(fresh.Diagnosed)
	health.Reason = "in the new check, " + health.Reason
	decisions := slices.Concat([]Decision{health, Baseline{Check: old}.usable()}, c.compareTypical(old.Typical, fresh.Typical))
	if absent := absentHosts(before, after); absent != nil {
		decisions = append(decisions, Inconclusive.Because("the new check lacks %s", words.List(absent)))
	}
	compared := len(c.Parts) + c.compareParts(old.Measurements, fresh.Measurements)
	mismatch := mixedBackends(before, after)
	if compared == 0 {
		mismatch = "the checks are not comparable: they have no bandwidth in common"
	}
	if mismatch != "" {
		c.Parts = []Part{}
		c.refuse(mismatch, slices.DeleteFunc([]Decision{health}, Decision.Passed))
	} else {
		c.conclude(append([]Decision{c.slowerParts(compared)}, decisions...)...)
	}
	if c.Verdict == regression && c.Regressions == 0 {
		c.Verdict = results.Unhealthy
	}
	c.Warnings = c.warnings(decisions)
	return c
}

func checkAsRun(c *results.Check) results.Document {
	run := results.Document{Backend: c.Backend, Ranks: c.Ranks, Nodes: len(c.Hosts)}
	for _, host := range c.Hosts {
		run.Hosts = append(run.Hosts, results.Host{Name: host.Name})
	}
	return run
}

// absentHosts returns the old hosts that the new check left out, unless it ran on others in their place.
func absentHosts(before, after []results.Document) (absent []string) {
	fresh := hostNames(after)
	for _, host := range before[0].Hosts {
		if !fresh[host.Name] {
			absent = append(absent, host.Name)
		}
	}
	if len(before[0].Hosts)-len(absent) < len(fresh) {
		return nil
	}
	return absent
}

func (c *Comparison) part(name string, old, fresh float64) Part {
	p := Part{name, old, fresh, percent(old / fresh), unchanged}
	if slower(old/fresh, c.Tolerance) {
		p.Verdict = regression
	} else if slower(fresh/old, c.Tolerance) {
		p.Verdict = faster
	}
	return p
}

func (c *Comparison) compareTypical(old, fresh results.Typical) (gaps []Decision) {
	add := func(name string, old, fresh *float64) {
		if old != nil && fresh == nil {
			gaps = append(gaps, Inconclusive.Because("the new check has no bandwidth for %s", name))
		} else if old != nil {
			c.Parts = append(c.Parts, c.part(name, *old, *fresh))
		}
	}
	add("a typical host", old.Host, fresh.Host)
	add("a typical pair", old.Pair, fresh.Pair)
	add("the job", old.Job, fresh.Job)
	return gaps
}

// link is a host, a transfer between two of its GPUs, or one between two hosts.
type link struct {
	from, to         int32 // hosts
	fromRank, toRank int32 // local ranks, or -1 for all
}

// bestByLink takes each link's best measurement, since a check measures a slow one again.
func bestByLink(m results.Measurements, number func(host string) int32) map[link]float64 {
	best := make(map[link]float64, len(m.Pairs))
	add := func(l link, m results.Measurement) {
		if m.BusBW != nil && *m.BusBW > 0 && !m.Broken() {
			best[l] = max(best[l], *m.BusBW)
		}
	}
	for _, w := range m.Within {
		add(link{number(w.Host), number(w.Host), -1, -1}, w.Measurement)
	}
	for _, p := range m.GPUPairs {
		add(link{number(p.Host), number(p.Host), int32(p.A), int32(p.B)}, p.Measurement)
	}
	for _, p := range m.Pairs {
		if !p.IsDiagonal() {
			add(link{number(*p.A), number(*p.B), int32(p.LocalRank), int32(p.LocalRank)}, p.Measurement)
		}
	}
	return best
}

func (l link) name(hosts []string) string {
	switch {
	case l.fromRank < 0:
		return "within " + hosts[l.from]
	case l.from == l.to:
		return fmt.Sprintf("local rank %d to %d on %s", l.fromRank, l.toRank, hosts[l.from])
	default:
		return fmt.Sprintf("%s to %s, local rank %d", hosts[l.from], hosts[l.to], l.fromRank)
	}
}

// compareParts lists the links that changed, the worst first, and returns how many both checks have.
func (c *Comparison) compareParts(old, fresh results.Measurements) (compared int) {
	var hosts []string
	numbers := map[string]int32{}
	number := func(host string) int32 {
		if _, known := numbers[host]; !known {
			numbers[host], hosts = int32(len(hosts)), append(hosts, host)
		}
		return numbers[host]
	}
	before, after := bestByLink(old, number), bestByLink(fresh, number)
	var changed []Part
	for l, now := range after {
		earlier, found := before[l]
		if !found {
			continue
		}
		compared++
		if p := c.part("", earlier, now); p.Verdict != unchanged {
			p.Name = l.name(hosts)
			changed = append(changed, p)
		}
	}
	slices.SortFunc(changed, func(a, b Part) int { return cmp.Or(bySlowdown(b, a), cmp.Compare(a.Name, b.Name)) })
	c.Parts, c.OnlyOld, c.OnlyNew = append(c.Parts, changed...), len(before)-compared, len(after)-compared
	return compared
}

func bySlowdown(a, b Part) int { return cmp.Compare(a.OldBusBW/a.NewBusBW, b.OldBusBW/b.NewBusBW) }

func (c *Comparison) slowerParts(compared int) Decision {
	for _, p := range c.Parts {
		if p.Verdict == regression {
			c.Regressions++
		}
	}
	all := words.Count(compared, "bandwidth")
	if c.Regressions == 0 {
		return Pass.Because("no regression in %s, and the new check is healthy", all)
	}
	worst := slices.MaxFunc(c.Parts, bySlowdown)
	return Fail.Because("regression in %d of %s, beyond the tolerance of %g%%; the worst (%s) went from %s to %s",
		c.Regressions, all, c.Tolerance, worst.Name, GBps(worst.OldBusBW), GBps(worst.NewBusBW))
}
