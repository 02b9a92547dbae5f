package bench

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/words"
)

// shortage is the smallest size that a rank has no memory for. Without a Reason there is none.
type shortage struct {
	Bytes                 int64
	Routine, Host, Reason string
}

// dropTooLarge ends the plan, on all ranks, at the first size that one of them has no memory for.
func (p *plan) dropTooLarge(j *job.Job) error {
	bySize := slices.SortedFunc(slices.Values(p.points), func(a, b point) int { return cmp.Compare(a.bytes(), b.bytes()) })
	own := shortage{Host: j.Hostname}
	tooLarge := func(i int) bool {
		last := bySize[i]
		err := fits(bySize[:sort.Search(len(bySize), func(k int) bool { return bySize[k].bytes() > last.bytes() })])
		if err != nil {
			own.Bytes, own.Routine, own.Reason = last.bytes(), last.routineName(), err.Error()
		}
		return err != nil
	}
	if last := len(bySize) - 1; last >= 0 && tooLarge(last) {
		_ = sort.Search(last, tooLarge) // leaves the smallest size that failed in own
	}
	first, err := job.Decide(j, own, firstShortage)
	if err != nil || first.Reason == "" {
		return err
	}
	p.cutShort = true
	reason := fmt.Sprintf("%s of %s or more does not fit: %s", first.Routine, words.Bytes(first.Bytes), first.Reason)
	p.dropIf(fault.Failure, func(pt point) string {
		if pt.bytes() >= first.Bytes {
			return reason
		}
		return ""
	})
	return nil
}

// fits says why there is no room for the buffers of all the points, with the scratch space of any.
func fits(bySize []point) error {
	send, recv := extents(bySize)
	asked := map[routine.Routine]bool{}
	for _, pt := range slices.Backward(bySize) {
		if !asked[pt.Routine] {
			if err := pt.comm.Fits(pt.Call, send+recv); err != nil {
				return err
			}
			asked[pt.Routine] = true
		}
	}
	return nil
}

func firstShortage(all []shortage) shortage {
	var first shortage
	for rank, s := range all {
		if s.Reason != "" && (first.Reason == "" || s.Bytes < first.Bytes) {
			first = s
			first.Reason = fmt.Sprintf("rank %d on %s: %s", rank, s.Host, s.Reason)
		}
	}
	return first
}
