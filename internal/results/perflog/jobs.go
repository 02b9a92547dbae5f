package perflog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// separateJobs separates the runs that wrote at the same time with the same prefix, or with none.
// That is what an nccl-tests without MPI does under srun or mpirun.
func separateJobs(runs []*run) error {
	var groups [][]*run
	groupOf, until := map[string]int{}, map[string]int{} // by prefix
	for _, r := range runs {
		if r.doc.Source.Line > until[r.prefix] {
			groupOf[r.prefix] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[r.prefix]] = append(groups[groupOf[r.prefix]], r)
		if r.overlaps != nil {
			until[r.prefix] = max(until[r.prefix], r.overlaps.doc.Source.Line)
		}
	}
	for _, group := range groups {
		jobs := slices.DeleteFunc(group, func(r *run) bool { return r.stage < headerStage })
		if len(jobs) < 2 {
			continue
		}
		for _, r := range jobs {
			if r.program != jobs[0].program || len(r.listedRanks) != len(jobs[0].listedRanks) {
				return fmt.Errorf("different jobs write at once from line %d, and no prefix tells their rows apart; %s", jobs[0].doc.Source.Line, labelAdvice)
			}
		}
		nameJobs(jobs)
		assignRows(jobs)
	}
	return nil
}

const labelAdvice = "run with srun --label or mpirun --tag-output"

// nameJobs leaves the jobs without hosts, since nothing says which of them printed a row.
func nameJobs(jobs []*run) {
	hosts, firstHosts := map[string]bool{}, map[string]bool{}
	crossed := false
	for _, r := range jobs {
		for _, s := range r.listedRanks {
			hosts[s.Host] = true
			crossed = crossed || s.Host != r.listedRanks[0].Host
		}
		if first, listed := r.listedRanks[0]; listed {
			firstHosts[first.Host] = true
		}
	}
	var among string
	if len(hosts) > 0 {
		among = " among " + words.List(slices.Sorted(maps.Keys(hosts)))
	}
	for i, r := range jobs {
		r.doc.Source.Job = fmt.Sprintf("job %d of %d%s", i+1, len(jobs), among)
		r.hostsUnknown = true
	}
	evidence := fmt.Sprintf("%d separate jobs write at once", len(jobs))
	if len(firstHosts) > 1 {
		evidence = fmt.Sprintf("rank 0 is listed on %d hosts (%s), so these are %d separate jobs of %s",
			len(firstHosts), strings.Join(slices.Sorted(maps.Keys(firstHosts)), ", "), len(jobs), words.Count(len(jobs[0].listedRanks), "rank"))
	}
	if len(firstHosts) > 1 && !crossed {
		evidence += ", and nothing crossed the network. For one job, build nccl-tests with MPI=1"
	}
	jobs[0].addWarning("warning: from line %d, %s. The log does not say which job printed each row, so job 1 gets the fastest row of each size. To name the hosts, %s",
		jobs[0].doc.Source.Line, evidence, labelAdvice)
}

// assignRows gives the first job the fastest measurement of each size, and so on, which keeps a slow job's rows together.
func assignRows(jobs []*run) {
	type point struct {
		entry
		placement string
	}
	var all []*measured
	var footers []results.Source
	rootIsNone := false
	for _, r := range jobs {
		all, r.rows = append(all, r.rows...), nil
		rootIsNone = rootIsNone || r.evidence.rootIsNone
		if r.doc.Complete {
			footers = append(footers, *r.doc.Source)
		}
	}
	slices.SortFunc(all, func(a, b *measured) int { return cmp.Compare(a.order, b.order) })
	var rounds [][]*measured // a point has one for each cycle
	current := map[point]int{}
	for _, m := range all {
		i, seen := current[point{m.entry, m.placement}]
		if !seen || len(rounds[i]) == len(jobs) {
			i = len(rounds)
			current[point{m.entry, m.placement}] = i
			rounds = append(rounds, nil)
		}
		rounds[i] = append(rounds[i], m)
	}
	for _, round := range rounds {
		slices.SortStableFunc(round, func(a, b *measured) int { return cmp.Compare(a.time.value, b.time.value) })
		for i, m := range round {
			jobs[i].rows = append(jobs[i].rows, m)
		}
	}
	slices.SortStableFunc(footers, func(a, b results.Source) int {
		return cmp.Compare(*cmp.Or(b.AvgBusBW, new(float64)), *cmp.Or(a.AvgBusBW, new(float64)))
	})
	for i, r := range jobs {
		var footer results.Source
		if i < len(footers) {
			footer = footers[i]
		}
		r.doc.Source.OutOfBounds, r.doc.Source.AvgBusBW = footer.OutOfBounds, footer.AvgBusBW
		r.doc.Complete = i < len(footers) && len(r.rows) == len(rounds)
		r.evidence.rootIsNone = rootIsNone
	}
}
