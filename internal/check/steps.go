package check

import (
	"maps"
	"slices"
	"time"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/results"
)

// step is one kind of measurement, repeated for as many rounds as its plan has groups.
type step struct {
	name string
	// oneWay groups are two ranks that send in turn. The others do an allreduce.
	oneWay bool
	// sample is how long one timing should last.
	sample time.Duration
	// verified is the most data that is checked.
	verified int64
	// plan runs on rank 0.
	plan func(round int) []group
}

// group is ranks that are measured together. All groups connect at once, and are then timed by turns.
type group struct {
	Ranks []int
	Turn  int
	// record takes the measurement from the first rank to the second, and then the one back.
	record func(way int, m results.Measurement)
}

func (r *runner) pass(pass int) error {
	const sample, shortest = 100 * time.Millisecond, 20 * time.Millisecond
	r.record = results.Measurements{Hosts: r.record.Hosts}
	const some = 16 << 20 // or checking would take longer than timing
	pairing := diagnose.Pairing{AllPairs: r.AllPairs, Pass: pass}
	for _, s := range []step{
		{"each host by itself", false, sample / 2, some, r.planWithin},
		{"the GPUs of a host", true, shortest, some, r.planGPUPairs},
		{"pairs of hosts", true, max(sample/time.Duration(mostRanks(r.job)), shortest), some,
			func(round int) []group { return r.planPairs(pairing, round) }},
		{"the whole job", false, 2 * sample, r.largest, r.planJob},
	} {
		for round, more := 1, true; more; round++ {
			var err error
			if more, err = r.round(s, round); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) planWithin(int) (groups []group) {
	for _, host := range diagnose.NextWithin(r.record, r.Thresholds) {
		h := r.record.Hosts[host]
		groups = append(groups, group{Ranks: h.Ranks, record: func(_ int, m results.Measurement) {
			m.Ideal = r.allReduceIdeal([]int{host})
			r.record.Within = append(r.record.Within, results.WithinHost{Host: h.Name, Measurement: m})
		}})
	}
	return groups
}

func (r *runner) planGPUPairs(round int) (groups []group) {
	next := diagnose.NextGPUPairs(r.record, r.Thresholds, round)
	for _, host := range slices.Sorted(maps.Keys(next)) {
		h := r.record.Hosts[host]
		for _, match := range next[host] {
			groups = append(groups, group{Ranks: []int{h.Ranks[match[0]], h.Ranks[match[1]]}, record: func(way int, m results.Measurement) {
				r.record.GPUPairs = append(r.record.GPUPairs, results.GPUPair{Host: h.Name, A: match[way], B: match[1-way], Measurement: m})
			}})
		}
	}
	return groups
}

// planPairs gives each local rank a turn of its own, so that ranks that share a NIC do not compete.
func (r *runner) planPairs(pairing diagnose.Pairing, round int) (groups []group) {
	for _, match := range diagnose.NextPairs(r.record, r.Thresholds, pairing, round) {
		ends := [2]results.CheckHost{r.record.Hosts[match[0]], r.record.Hosts[match[1]]}
		for local := range min(len(ends[0].Ranks), len(ends[1].Ranks)) {
			groups = append(groups, group{[]int{ends[0].Ranks[local], ends[1].Ranks[local]}, local, func(way int, m results.Measurement) {
				m.Ideal = r.transferIdeal(match, local)
				r.record.Pairs = append(r.record.Pairs, results.HostPair{A: &ends[way].Name, B: &ends[1-way].Name, LocalRank: local, Measurement: m})
			}})
		}
	}
	return groups
}

func (r *runner) planJob(int) []group {
	hosts := diagnose.NextJob(r.record, r.Thresholds)
	if len(hosts) == 0 {
		return nil
	}
	var ranks []int
	for _, host := range hosts {
		ranks = append(ranks, r.record.Hosts[host].Ranks...)
	}
	slices.Sort(ranks)
	return []group{{Ranks: ranks, record: func(_ int, m results.Measurement) {
		m.Ideal = r.allReduceIdeal(hosts)
		r.record.Job = append(r.record.Job, results.JobMeasurement{Ranks: len(ranks), Nodes: len(hosts), Measurement: m})
	}}}
}
