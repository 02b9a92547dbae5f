package execute

import (
	"time"

	"gocomm/internal/coll/routine"
	"gocomm/prefetch"
)

// Program is a schedule reduced to what a rank does, in order.
type Program []action

// action has one field set. The names are short because a million may be sent.
type action struct {
	// Fetch starts an all-gather of so many bytes from each rank.
	Fetch int64 `json:"f,omitempty"`
	// Reduce starts a reduce-scatter that leaves each rank so many bytes.
	Reduce int64 `json:"r,omitempty"`
	// Await waits until so many of the calls have finished.
	Await   int           `json:"a,omitempty"`
	Compute time.Duration `json:"c,omitempty"`
}

func (a action) isCall() bool { return a.Fetch > 0 || a.Reduce > 0 }

// Compile returns the program of a schedule on so many ranks. Shares round up to 16 bytes.
func Compile(nodes []prefetch.Node, schedule *prefetch.Schedule, ranks int) (p Program) {
	fetchedBy := map[int]int{}
	reducedBy := []int{0} // the calls up to each reduce-scatter
	var calls, awaited int
	await := func(call int) {
		if call > awaited {
			p, awaited = append(p, action{Await: call}), call
		}
	}
	for _, step := range schedule.Steps {
		await(reducedBy[step.Reduced])
		unit := routine.ShareAlignment * int64(ranks)
		share := (step.Bytes + unit - 1) / unit * routine.ShareAlignment
		reduces := !step.IsPrefetch() && nodes[step.Node].Kind == prefetch.ReduceScatter
		switch {
		case share == 0:
		case reduces:
			p, calls = append(p, action{Reduce: share}), calls+1
		default:
			p, calls = append(p, action{Fetch: share}), calls+1
		}
		if reduces {
			reducedBy = append(reducedBy, calls)
		}
		for _, node := range step.Fetch {
			fetchedBy[node] = calls
		}
		if step.IsPrefetch() {
			continue
		}
		await(fetchedBy[step.Node])
		switch compute, last := time.Duration(nodes[step.Node].Time*float64(time.Microsecond)), len(p)-1; {
		case compute == 0:
		case last >= 0 && p[last].Compute > 0:
			p[last].Compute += compute
		default:
			p = append(p, action{Compute: compute})
		}
	}
	await(calls)
	return p
}
