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
	// Await waits until so many of the all-gathers have finished.
	Await   int           `json:"a,omitempty"`
	Compute time.Duration `json:"c,omitempty"`
}

// Compile returns the program of a schedule on so many ranks. Shares round up to 16 bytes.
func Compile(nodes []prefetch.Node, schedule *prefetch.Schedule, ranks int) (p Program) {
	fetchedBy := map[int]int{}
	var calls, awaited int
	for _, step := range schedule.Steps {
		if step.Bytes > 0 {
			unit := routine.ShareAlignment * int64(ranks)
			p, calls = append(p, action{Fetch: (step.Bytes + unit - 1) / unit * routine.ShareAlignment}), calls+1
		}
		for _, node := range step.Fetch {
			fetchedBy[node] = calls
		}
		if step.IsPrefetch() {
			continue
		}
		if call := fetchedBy[step.Node]; call > awaited {
			p, awaited = append(p, action{Await: call}), call
		}
		switch compute, last := time.Duration(nodes[step.Node].Time*float64(time.Microsecond)), len(p)-1; {
		case compute == 0:
		case last >= 0 && p[last].Compute > 0:
			p[last].Compute += compute
		default:
			p = append(p, action{Compute: compute})
		}
	}
	return p
}
