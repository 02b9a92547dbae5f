package analyze

import (
	"cmp"
	"math"
	"slices"
	"time"

	distributions "github.com/aclements/go-moremath/stats"

	"gocomm/internal/results/stats"
	"gocomm/internal/workload/c10d"
)

const (
	// notableShare of the profiled time is the least that is worth a user's attention.
	notableShare = 0.03
	// A rank is late at a call only by more than this share of the transfer, and more than the timer's noise.
	transferNoise = 0.1
	gpuNoise      = 10 * time.Microsecond
	// maxSkew bounds the ratio of sizes by which an uneven all-to-all's times may differ.
	maxSkew = 100
	// Gloo's threads wait for the CPU like any others, so a sound job has delays of some time slices.
	hostNoise      = 4 * time.Millisecond
	leastHostDelay = 50 * time.Millisecond
	// falseAlarmRate is the chance that some rank of a sound job comes last often enough to be named.
	falseAlarmRate = 0.02
	// outlierFactor is how far a rank's delay must stand out from the others' scatter to be named at once.
	outlierFactor = 5
)

// Straggler is a rank that kept the others waiting.
type Straggler struct {
	Rank int     `json:"rank"`
	Host *string `json:"host"`
	// Cost is how long another rank of its groups waited for it, on average.
	Cost float64 `json:"cost_us"`
	// It was late at LateCalls of its Calls.
	LateCalls int `json:"late_calls"`
	Calls     int `json:"calls"`
}

// An arrival is one rank's way to a call at which all ranks of the group meet. The less time a rank spent
// in the group's calls since they last met, the later it came.
type arrival struct {
	*part
	spent time.Duration
	// excused is its waiting in other groups, which passes another rank's delay on.
	excused time.Duration
	// lateStart is how much later than the others it began to profile.
	lateStart time.Duration
	// counted is the share of spent in which it was waiting in another call too.
	counted time.Duration
}

// A meeting is the arrivals at one call.
type meeting struct {
	arrivals []arrival
	noise    time.Duration
}

// meetings joins a broadcast or a reduce to the next call. A rank can leave those before the others have come.
func (comm *communicator) meetings(visit func(meeting)) {
	var arrivals []arrival
	first := true
	for i, parts := range comm.collectives {
		if len(parts) < 2 || c10d.PointToPoint(parts[0].Routine) {
			continue
		}
		if !slices.EqualFunc(arrivals, parts, func(a arrival, p part) bool { return a.rank == p.rank }) {
			arrivals = make([]arrival, len(parts))
		}
		for j := range parts {
			a, p := &arrivals[j], &parts[j]
			a.part, a.spent, a.excused, a.counted = p, a.spent+p.wait, a.excused+p.waitedElsewhere, a.counted+p.alreadyWaiting
		}
		if !c10d.Synchronizes(parts[0].Routine) && i < len(comm.collectives)-1 {
			continue
		}
		m := meeting{arrivals, parts.noise()}
		if first {
			m.findLateStarts()
		}
		visit(m)
		arrivals, first = nil, false
	}
}

// noise is how much a call's time may differ between ranks that came together.
func (c collective) noise() time.Duration {
	share := transferNoise
	if slices.ContainsFunc(c, func(p part) bool { return p.Uneven }) {
		// A rank with less to move leaves early without having come late.
		moved := func(p part) float64 { return float64(max(p.In, p.Out, 1)) }
		quickest := slices.MinFunc(c, func(a, b part) int { return cmp.Compare(a.wait, b.wait) })
		busiest := slices.MaxFunc(c, func(a, b part) int { return cmp.Compare(moved(a), moved(b)) })
		share += min(moved(busiest)/moved(quickest)-1, maxSkew)
	}
	if c[0].OnHost {
		return max(hostNoise, time.Duration(share*float64(c[0].transfer())))
	}
	return max(gpuNoise, time.Duration(share*float64(c[0].transfer())))
}

// findLateStarts uses that all ranks leave the call at about the same moment.
func (m meeting) findLateStarts() {
	elapsed := func(a arrival) time.Duration { return a.Span().End - a.rank.Profiled[0].Start }
	if slices.ContainsFunc(m.arrivals, func(a arrival) bool { return !a.rank.StartKnown }) {
		return
	}
	longest := elapsed(slices.MaxFunc(m.arrivals, func(a, b arrival) int { return cmp.Compare(elapsed(a), elapsed(b)) }))
	for i, a := range m.arrivals {
		m.arrivals[i].lateStart = longest - elapsed(a)
	}
}

// behindMedian returns how much later than the median rank each rank came, or earlier if negative.
func (m meeting) behindMedian(spent func(arrival) time.Duration) []float64 {
	behind := make([]float64, len(m.arrivals))
	for i, a := range m.arrivals {
		behind[i] = float64(spent(a))
	}
	median := stats.MedianHigh(slices.Clone(behind))
	for i := range behind {
		behind[i] = median - behind[i]
	}
	return behind
}

// delays returns how late each rank came through its own doing. The second result also excuses a late start.
func (m meeting) delays() (own, afterStart []float64) {
	own = m.behindMedian(func(a arrival) time.Duration { return a.spent })
	excused := m.behindMedian(func(a arrival) time.Duration { return a.spent + a.excused })
	afterStart = m.behindMedian(func(a arrival) time.Duration { return a.spent + a.excused + a.lateStart })
	for i := range own {
		own[i] = nearerZero(own[i], excused[i])
		afterStart[i] = nearerZero(own[i], afterStart[i])
	}
	return own, afterStart
}

// nearerZero returns what two distances agree on, which is nothing if their signs differ.
func nearerZero(a, b float64) float64 { return max(min(a, b), min(max(a, b), 0)) }

// A record is how one rank came to all its meetings.
type record struct {
	// delay sums its delays, and squares sums the squares of its distances from the median.
	delay, squares float64
	// It came last at so many of the meetings that had a late rank, and by chance would have at expected.
	last, contested int
	expected        float64
	onGPU           bool
	meetings        int
}

func (t *timeline) records() map[*rank]*record {
	records := map[*rank]*record{}
	for _, comm := range t.communicators {
		comm.meetings(func(m meeting) {
			own, afterStart := m.delays()
			latest := slices.Max(own)
			for i, a := range m.arrivals {
				if records[a.rank] == nil {
					records[a.rank] = &record{}
				}
				r := records[a.rank]
				r.meetings++
				r.squares, r.onGPU = r.squares+afterStart[i]*afterStart[i], r.onGPU || !a.OnHost
				if afterStart[i] > float64(m.noise) {
					r.delay += afterStart[i]
				}
				if latest > float64(m.noise) {
					r.contested, r.expected = r.contested+1, r.expected+1/float64(len(m.arrivals))
				}
				if latest > float64(m.noise) && own[i] == latest {
					r.last++
				}
			}
		})
	}
	return records
}

// suspects are the ranks whose delay is notable, and is not chance: either they come last too often, or
// their delay is far beyond the scatter of the others.
func (t *timeline) suspects() map[*rank]*Straggler {
	records := t.records()
	usualDelay, scatter := usualOf(records)
	least := notableShare * float64(t.profiled())
	suspects := map[*rank]*Straggler{}
	for rank, r := range records {
		excess := r.delay - usualDelay
		if excess <= least || !r.onGPU && excess < float64(leastHostDelay) {
			continue
		}
		if excess > outlierFactor*scatter || chanceOfAtLeast(r.last, r.contested, r.expected/float64(r.contested))*float64(len(records)) < falseAlarmRate {
			suspects[rank] = &Straggler{Rank: rank.Rank, Host: unlessZero(rank.Host), Calls: len(rank.parts)}
		}
	}
	return suspects
}

// usualOf leaves out the ranks that were seen at fewer calls, as when a trace is cut short. Their sums are
// small, and would make the other ranks stand out.
func usualOf(records map[*rank]*record) (delay, scatter float64) {
	const leastShare = 0.9 // of the median rank's calls
	var meetings, delays, squares []float64
	for _, r := range records {
		meetings = append(meetings, float64(r.meetings))
	}
	usualMeetings := stats.MedianLow(meetings)
	for _, r := range records {
		if float64(r.meetings) >= leastShare*usualMeetings {
			delays, squares = append(delays, r.delay), append(squares, r.squares)
		}
	}
	return stats.MedianLow(delays), math.Sqrt(stats.MedianLow(squares))
}

// chanceOfAtLeast is the upper tail of the binomial distribution.
func chanceOfAtLeast(successes, trials int, chance float64) float64 {
	return 1 - distributions.BinomialDist{N: trials, P: chance}.CDF(float64(successes-1))
}

// stragglers come with the costliest first.
func (t *timeline) stragglers() []Straggler {
	suspects := t.suspects()
	for _, comm := range t.communicators {
		comm.meetings(func(m meeting) {
			own, _ := m.delays()
			latest := slices.Max(own)
			for i, a := range m.arrivals {
				late := own[i] > float64(m.noise)
				a.cameLast = late && own[i] == latest
				if s := suspects[a.rank]; s != nil && late {
					s.Cost, s.LateCalls = s.Cost+m.waitFor(a, suspects), s.LateCalls+1
				}
			}
		})
	}
	all := []Straggler{}
	for _, s := range suspects {
		all = append(all, *s)
	}
	slices.SortFunc(all, func(a, b Straggler) int { return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Rank, b.Rank)) })
	return all
}

// waitFor returns the mean time that the ranks which are no stragglers waited for a late one.
func (m meeting) waitFor(late arrival, suspects map[*rank]*Straggler) float64 {
	var wait mean
	for _, a := range m.arrivals {
		if suspects[a.rank] == nil {
			wait.add(microseconds(max(a.spent-a.counted-late.spent, 0)))
		}
	}
	return wait.sum / max(wait.count, 1)
}
