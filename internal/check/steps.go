package check

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"gocomm/internal/check/diagnose"
	"gocomm/internal/job"
	"gocomm/internal/measure"
	"gocomm/internal/results"
)

// step is one kind of measurement, repeated for as many rounds as its plan has groups.
type step struct {
	name string
	// oneWay groups are two ranks that send in turn. The others do an allreduce.
	oneWay bool
	// batchTime is how long one timed batch should last.
	batchTime time.Duration
	// maxVerified is the most data that is verified, in bytes.
	maxVerified int64
	// atOnce groups that have taken turns are then timed all together.
	atOnce bool
	// plan runs on rank 0.
	plan func(round int) []group
}

// method times an allreduce with the benchmark's statistic, since either can be the other's baseline.
// A transfer is compared only with other transfers, and its sender may finish well before its data arrives.
// Its batches are timed one by one.
func (s step) method(calls int64) measure.Method {
	if s.oneWay {
		return measure.Method{Sampler: measure.Fixed(1, calls), Statistic: measure.BestOnSlowestRank}
	}
	return measure.Method{Sampler: measure.Fixed(5, calls), Statistic: measure.Typical}
}

// maxBytes is a power of two that reaches the plateau of the fastest links, and is the same on all ranks.
func maxBytes(j *job.Job, onGPUs bool) int64 {
	const perGPU, perHost, minPerRank, maxPerRank = 1 << 30, 1 << 30, 4 << 20, 64 << 20
	if onGPUs {
		return perGPU
	}
	return min(max(int64(perHost)>>bits.Len(uint(maxRanksPerHost(j)-1)), minPerRank), maxPerRank)
}

func maxRanksPerHost(j *job.Job) int {
	ranks := make([]int, j.Hosts)
	for _, host := range j.HostOf {
		ranks[host]++
	}
	return slices.Max(ranks)
}

// group is ranks that are measured together. All groups connect at once, and are then timed by turns.
type group struct {
	Ranks []int
	Turn  int
	// Competing means that it shares uplinks with other groups.
	Competing bool
	// record takes the measurement from the first rank to the second, and then the one back.
	record func(direction int, m results.Measurement)
}

func (r *runner) pass(pass int) error {
	const batchTime, minBatchTime = 100 * time.Millisecond, 20 * time.Millisecond
	const maxVerified = 16 << 20 // or verifying would take longer than timing
	r.record = results.Measurements{Hosts: r.record.Hosts}
	pairing := diagnose.Pairing{AllPairs: r.AllPairs, Pass: pass}
	for _, s := range []step{
		{"each host by itself", false, batchTime / 2, maxVerified, false, r.planWithin},
		{"the GPUs of a host", true, minBatchTime, maxVerified, false, r.planGPUPairs},
		{"pairs of hosts", true, max(batchTime/time.Duration(maxRanksPerHost(r.job)), minBatchTime), maxVerified, r.onGPUs(),
			func(round int) []group { return r.planPairs(pairing, round) }},
		{"the whole job", false, 2 * batchTime, r.maxBytes, false, r.planJob},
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
			groups = append(groups, group{Ranks: []int{h.Ranks[match[0]], h.Ranks[match[1]]}, record: func(direction int, m results.Measurement) {
				r.record.GPUPairs = append(r.record.GPUPairs, results.GPUPair{Host: h.Name, A: match[direction], B: match[1-direction], Measurement: m})
			}})
		}
	}
	return groups
}

// planPairs gives each local rank a turn of its own, so that ranks that share a NIC do not compete. Where they
// have a NIC each, they all send at once, since only that fills the uplinks of a leaf that they share.
func (r *runner) planPairs(pairing diagnose.Pairing, round int) (groups []group) {
	for _, match := range diagnose.NextPairs(r.record, r.Thresholds, pairing, round) {
		ends := [2]results.CheckHost{r.record.Hosts[match[0]], r.record.Hosts[match[1]]}
		for local := range min(len(ends[0].Ranks), len(ends[1].Ranks)) {
			turn, competing := local, ends[0].Rail(local).Switch != ends[1].Rail(local).Switch
			if r.railsAtOnce {
				turn = 0
			}
			groups = append(groups, group{[]int{ends[0].Ranks[local], ends[1].Ranks[local]}, turn, competing, func(direction int, m results.Measurement) {
				m.Ideal = r.transferIdeal(match, local)
				r.record.Pairs = append(r.record.Pairs, results.HostPair{A: &ends[direction].Name, B: &ends[1-direction].Name, LocalRank: local, Measurement: m})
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
