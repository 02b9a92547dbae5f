package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"gocomm/internal/coll/routine"
	"gocomm/internal/fault"
	"gocomm/internal/job"
	"gocomm/internal/words"
)

// MemoryPolicy says what follows when points do not fit in memory.
type MemoryPolicy int

// The policies.
const (
	// EndSweep and SkipRows leave the run incomplete. They differ in the words of their warning.
	EndSweep MemoryPolicy = iota
	SkipRows
	// EndAsPlanned is for a source that asks for as much as fits. The run is still complete.
	EndAsPlanned
	// FailRun makes it an error.
	FailRun
)

var memoryHeadings = map[MemoryPolicy]string{
	EndSweep: "warning: the sweep ends early", SkipRows: "warning: some rows are skipped", EndAsPlanned: "note: sweep stopped: out of memory",
}

// shortage is the smallest size that a rank has no memory for. Without a Reason there is none.
type shortage struct {
	Bytes           int64
	Routine, Reason string
}

// skipTooLarge skips, on all ranks, the smallest size that any of them has no memory for, and all above it.
func (p *Plan) skipTooLarge(j *job.Job) error {
	first, err := job.Decide(j, findShortage(j, p.Points), smallestShortage)
	if err != nil || first.Reason == "" {
		return err
	}
	reason := fmt.Sprintf("%s of %s or more does not fit: %s", first.Routine, words.Bytes(first.Bytes), first.Reason)
	if p.OnOutOfMemory == FailRun {
		return errors.New(reason)
	}
	p.outOfMemory = p.OnOutOfMemory != EndAsPlanned
	return p.skipIf(skipKind{memoryHeadings[p.OnOutOfMemory], fault.Failure}, func(pt Point) (string, error) {
		if pt.Bytes() >= first.Bytes {
			return reason, nil
		}
		return "", nil
	})
}

func findShortage(j *job.Job, points []Point) (found shortage) {
	bySize := slices.SortedFunc(slices.Values(points), func(a, b Point) int { return cmp.Compare(a.Bytes(), b.Bytes()) })
	tooLarge := func(i int) bool {
		last := bySize[i]
		err := fits(bySize[:sort.Search(len(bySize), func(k int) bool { return bySize[k].Bytes() > last.Bytes() })])
		if err != nil {
			found = shortage{last.Bytes(), last.routineName(), fmt.Sprintf("rank %d on %s: %v", j.Rank, j.Hostname, err)}
		}
		return err != nil
	}
	if last := len(bySize) - 1; last >= 0 && tooLarge(last) {
		_ = sort.Search(last, tooLarge) // the last size that it finds too large is the smallest
	}
	return found
}

// fits says why there is no room for the buffers of all the points, with the scratch space of any.
func fits(bySize []Point) error {
	e, asked := extent(bySize), map[routine.Routine]bool{}
	for _, pt := range slices.Backward(bySize) {
		if !asked[pt.Routine] {
			if err := pt.comm.Fits(pt.Call, e.Send+e.Recv); err != nil {
				return err
			}
			asked[pt.Routine] = true
		}
	}
	return nil
}

func smallestShortage(all []shortage) (smallest shortage) {
	for _, s := range all {
		if s.Reason != "" && (smallest.Reason == "" || s.Bytes < smallest.Bytes) {
			smallest = s
		}
	}
	return smallest
}
