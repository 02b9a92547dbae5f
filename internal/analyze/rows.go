package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gocomm/bw"
	"gocomm/internal/results"
	"gocomm/internal/results/stats"
	"gocomm/internal/workload/c10d"
	"gocomm/internal/workload/torchjob"
)

const unattributed = "unattributed"

// Row is the calls of one routine, type and size in one group, or in groups that run side by side.
type Row struct {
	Routine string  `json:"routine"`
	DType   *string `json:"dtype"`
	Bytes   *int64  `json:"bytes"`
	// InBytes is the largest send buffer.
	InBytes   *int64  `json:"in_bytes"`
	Uneven    bool    `json:"uneven"`
	Backend   string  `json:"backend"`
	Group     *string `json:"group"`
	GroupSize *int    `json:"group_size"`
	// Calls are those of the rank that made most.
	Calls int `json:"calls"`
	// Time is one call's transfer, and Wait a rank's mean wait for the last. If IncludesWait, some ranks
	// were not seen, so Time may hold a wait for them.
	Time         float64  `json:"time_us"`
	Wait         *float64 `json:"wait_us"`
	IncludesWait bool     `json:"includes_wait"`
	BusBW        *float64 `json:"busbw_gb_s"`
	// Total is a rank's mean time in all its calls.
	Total float64 `json:"total_us"`
	// Model is the time on the idle cluster.
	Model     *float64   `json:"model_us"`
	SlowGroup *SlowGroup `json:"slow_group"`

	hosts int
}

// SlowGroup is a group whose transfers took much longer than those of the groups beside it.
type SlowGroup struct {
	Ranks []int   `json:"ranks"`
	Time  float64 `json:"time_us"`
	// Others is the median of the other groups.
	Others float64 `json:"others_us"`
}

type rowKey struct {
	routine, dtype, description string
	bytes, inBytes              int64
	// The stride tells apart groups of one size that have no description.
	size, stride int
	onHost       bool
}

type mean struct{ sum, count float64 }

func (m *mean) add(value float64) { m.sum, m.count = m.sum+value, m.count+1 }
func (m *mean) value() float64    { return m.sum / m.count }

// A rowSums adds up a row's parts.
type rowSums struct {
	*Row
	callsOf         map[*rank]int
	transfer, wait  [allRanks + 1]mean
	total           float64
	quickestBytes   mean
	transferInGroup map[*communicator]*mean
}

// rows come with the costliest first.
func (t *timeline) rows(job *torchjob.Job) []*Row {
	var rows []*Row
	sumsOf := map[rowKey]*rowSums{}
	for _, comm := range t.communicators {
		hosts := job.Hosts(comm.Communicator)
		for i, parts := range comm.collectives {
			bytes := comm.Collectives[i].Bytes(comm.Size)
			for j := range parts {
				p := &parts[j]
				key := comm.rowKey(p, bytes)
				if sumsOf[key] == nil {
					sumsOf[key] = &rowSums{Row: newRow(key, hosts), callsOf: map[*rank]int{}, transferInGroup: map[*communicator]*mean{}}
					rows = append(rows, sumsOf[key].Row)
				}
				sumsOf[key].add(p)
			}
		}
	}
	for _, sums := range sumsOf {
		sums.finish(microseconds(t.profiled()))
	}
	slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Compare(b.Total, a.Total) })
	return rows
}

func (comm *communicator) rowKey(p *part, bytes int64) rowKey {
	if p.Routine == "" {
		return rowKey{routine: unattributed, bytes: c10d.Unknown}
	}
	key := rowKey{routine: p.Routine, dtype: p.Type.Name, bytes: bytes, size: comm.Size, onHost: p.OnHost}
	if bytes == c10d.Unknown {
		key.inBytes = p.In
	}
	if g := comm.Group; g != nil {
		key.description = g.Description
		if len(g.Ranks) > 1 {
			key.stride = g.Ranks[1] - g.Ranks[0]
		}
	}
	return key
}

func newRow(key rowKey, hosts int) *Row {
	row := &Row{
		Routine: key.routine, DType: unlessZero(key.dtype), Bytes: unlessUnknown(key.bytes), Backend: "nccl",
		Group: unlessZero(key.description), GroupSize: unlessZero(key.size), hosts: hosts,
	}
	if key.onHost {
		row.Backend = "gloo"
	}
	if row.Group == nil && key.stride != 0 {
		row.Group = results.Some(fmt.Sprintf("stride %d", key.stride))
	}
	return row
}

func (s *rowSums) add(p *part) {
	p.row = s.Row
	s.callsOf[p.rank]++
	s.Uneven = s.Uneven || p.Uneven
	if p.In != c10d.Unknown && (s.InBytes == nil || p.In > *s.InBytes) {
		s.InBytes = &p.In
	}
	s.transfer[p.coverage].add(microseconds(p.transfer()))
	s.wait[p.coverage].add(microseconds(p.wait))
	s.total += microseconds(p.Duration)
	if p.wait == 0 {
		s.quickestBytes.add(float64(p.Bytes))
	}
	if p.coverage == allRanks {
		if s.transferInGroup[p.comm] == nil {
			s.transferInGroup[p.comm] = &mean{}
		}
		s.transferInGroup[p.comm].add(microseconds(p.transfer()))
	}
}

// finish takes the times from the calls that were seen on most ranks.
func (s *rowSums) finish(profiled float64) {
	best := allRanks
	for s.transfer[best].count == 0 {
		best--
	}
	s.Calls, s.Total = slices.Max(slices.Collect(maps.Values(s.callsOf))), s.total/float64(len(s.callsOf))
	s.Time, s.IncludesWait = s.transfer[best].value(), best < allRanks
	if best > oneRank {
		s.Wait = results.Some(s.wait[best].value())
	}
	bytes := orZero(s.Bytes)
	if s.Uneven { // the time is that of the quickest rank, which may have moved less
		bytes = int64(s.quickestBytes.value())
	}
	if r, known := c10d.Benchmarked(s.Routine); known && bytes > 0 && orZero(s.GroupSize) > 1 && s.Time > 0 {
		s.BusBW = results.Some(bw.Algorithm(bytes, s.Time) * r.BusFactor(*s.GroupSize))
	}
	if len(s.transferInGroup) > 1 && !c10d.PointToPoint(s.Routine) {
		s.findSlowGroup(profiled)
	}
}

func (s *rowSums) findSlowGroup(profiled float64) {
	const slowFactor = 1.5
	groups := slices.SortedFunc(maps.Keys(s.transferInGroup), func(a, b *communicator) int {
		return cmp.Or(cmp.Compare(s.transferInGroup[b].value(), s.transferInGroup[a].value()), slices.Compare(a.Ranks, b.Ranks))
	})
	var others []float64
	for _, g := range groups[1:] {
		if !slices.Equal(g.Ranks, groups[0].Ranks) {
			others = append(others, s.transferInGroup[g].value())
		}
	}
	slowest, usual := s.transferInGroup[groups[0]].value(), stats.Median(others)
	if s.Backend != "gloo" && slowest >= slowFactor*usual && (slowest-usual)*float64(s.Calls) >= notableShare*profiled {
		s.SlowGroup = &SlowGroup{groups[0].Ranks, slowest, usual}
	}
}
