package check

import (
	"slices"

	"gocomm/internal/job"
	"gocomm/internal/results"
)

// atOnceBatches is how often each direction is timed while all of a host's GPUs send together.
const atOnceBatches = 3

// atOnceReport is one rank's view of those batches.
type atOnceReport struct {
	report
	// Rates has a bandwidth for each batch of each direction.
	Rates [2][]float64
}

// measureAtOnce has all the pairs of a round send together, once they have had their turns. They keep their
// communicators and their sizes.
func (r *runner) measureAtOnce(p *participant, planned []group, round int, phase string) error {
	inTurn, finished := p.reports, p.finished
	p.reports, p.finished = [2]report{}, 0
	var own atOnceReport
	for direction := range own.Rates {
		p.rates = nil
		for range atOnceBatches {
			if err := p.together(phase+", all GPUs at once", r.Timeout, true, func() error { return p.time(direction, 1) }); err != nil {
				return err
			}
		}
		own.Rates[direction] = p.rates
	}
	own.report = p.reports[0]
	p.reports, p.finished = inTurn, finished
	reports, err := job.Gather(r.job, own)
	if err != nil || r.job.Rank != 0 {
		return err
	}
	// The groups of two hosts follow each other. Hosts with fewer ranks would make the others look slow.
	width := maxRanksPerHost(r.job)
	for i, last := range planned {
		if last.Turn == width-1 {
			r.recordAtOnce(planned[i+1-width:i+1], round, reports)
		}
	}
	return nil
}

// recordAtOnce takes the groups of two hosts. A batch is as fast as its slowest transfer, and the best batch counts.
func (r *runner) recordAtOnce(groups []group, round int, reports []atOnceReport) {
	ends := [2]*results.CheckHost{&r.record.Hosts[r.job.HostOf[groups[0].Ranks[0]]], &r.record.Hosts[r.job.HostOf[groups[0].Ranks[1]]]}
	if ends[0].Domain != "" && ends[0].Domain == ends[1].Domain { // they use no NIC
		return
	}
	var all group
	for _, g := range groups {
		all.Ranks = append(all.Ranks, g.Ranks...)
	}
	untimed := func(rank int) bool { return len(reports[rank].Rates[1]) < atOnceBatches }
	for direction := range ends {
		m := combine(all, round, func(rank int) report { return reports[rank].report })
		if !m.Failed() && slices.ContainsFunc(all.Ranks, untimed) { // it failed in its turn, which is recorded
			return
		}
		pair := results.HostPair{A: &ends[direction].Name, B: &ends[1-direction].Name, Measurement: m}
		if !m.Failed() {
			pair.LocalRank, pair.BusBW = bestBatch(groups, func(g group) []float64 { return reports[g.Ranks[0]].Rates[direction] })
		}
		r.record.AtOnce = append(r.record.AtOnce, pair)
	}
}

// bestBatch returns the slowest group of the batch in which that was fastest, and its bandwidth.
func bestBatch(groups []group, ratesOf func(group) []float64) (slowest int, busBW *float64) {
	for batch := range atOnceBatches {
		var rates []float64
		for _, g := range groups {
			rates = append(rates, ratesOf(g)[batch])
		}
		if least := slices.Min(rates); busBW == nil || least > *busBW {
			slowest, busBW = slices.Index(rates, least), &least
		}
	}
	return slowest, busBW
}
