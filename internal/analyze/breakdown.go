package analyze

import (
	"time"

	"gocomm/internal/workload/torchtrace"
)

// Breakdown says where the profiled time went, as a mean over the ranks.
type Breakdown struct {
	Profiled float64 `json:"profiled_us"`
	Steps    *int    `json:"steps"`
	// Exposed is the communication that compute did not hide. It is the sum of the fields below.
	Exposed float64 `json:"exposed_us"`
	// Wait is for later ranks.
	Wait float64 `json:"wait_us"`
	// Traffic is what the transfers take on the idle cluster, and Slowdown what they took beyond that.
	Traffic  float64 `json:"traffic_us"`
	Slowdown float64 `json:"slowdown_us"`
	// Transfer is that of the calls which have no model.
	Transfer float64 `json:"transfer_us"`
	// Undivided may be waiting or transfer, since some of its ranks were not seen.
	Undivided float64 `json:"undivided_us"`
}

// The uses of time. Where calls overlap, a moment counts for the first that applies.
const (
	inTraffic = iota
	inSlowdown
	inTransfer
	inUndivided
	inWait
	useCount
)

func (t *timeline) breakdown() *Breakdown {
	b := &Breakdown{Profiled: microseconds(t.profiled()), Steps: unlessZero(len(t.ranks[0].Steps))}
	totals := [useCount]*float64{inTraffic: &b.Traffic, inSlowdown: &b.Slowdown, inTransfer: &b.Transfer, inUndivided: &b.Undivided, inWait: &b.Wait}
	perRank := func(d time.Duration) float64 { return microseconds(d) / float64(len(t.ranks)) }
	for _, r := range t.ranks {
		left := r.Exposed
		b.Exposed += perRank(left.Length())
		for use, total := range totals {
			rest := left.Without(r.spansOf(use))
			*total += perRank(left.Length() - rest.Length())
			left = rest
		}
		b.Undivided += perRank(left.Length())
	}
	return b
}

func (r *rank) spansOf(use int) (spans torchtrace.Spans) {
	for _, p := range r.parts {
		if s := p.spanOf(use); s.Length() > 0 {
			spans = append(spans, s)
		}
	}
	return spans.Merged()
}

// spanOf divides a call: first comes the wait, then what the model does not explain, then the traffic.
func (p *part) spanOf(use int) torchtrace.Span {
	arrived, end := p.Start+p.wait, p.Span().End
	trafficStart, unexplained := end, inTransfer
	if p.row.Model != nil {
		trafficStart, unexplained = end-time.Duration(min(*p.row.Model*float64(time.Microsecond), float64(p.transfer()))), inSlowdown
	}
	if p.coverage < allRanks {
		unexplained = inUndivided
	}
	switch use {
	case inWait:
		return torchtrace.Span{Start: p.Start, End: arrived}
	case unexplained:
		return torchtrace.Span{Start: arrived, End: trafficStart}
	case inTraffic:
		return torchtrace.Span{Start: trafficStart, End: end}
	default:
		return torchtrace.Span{}
	}
}
