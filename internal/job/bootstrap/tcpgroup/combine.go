package tcpgroup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

type op string

const (
	opBarrier   op = "Barrier"
	opBroadcast op = "Broadcast"
	opGather    op = "Gather"
	opMax       op = "Max"
	opSum       op = "Sum"
	opSplit     op = "Split"
	opClose     op = "Close"
)

// noLeader is in a part that has not reached its host's leader yet.
const noLeader = -1

// part is what one rank gives to a collective call. Rank counts within the group.
type part struct {
	Op           op
	Rank, Leader int
	Data         []byte `json:",omitempty"`
}

// name also tells apart reductions of different lengths.
func (p part) name() string {
	if p.Op == opMax || p.Op == opSum {
		return fmt.Sprintf("%s of %d values", p.Op, len(p.Data)/8)
	}
	return string(p.Op)
}

type splitRequest struct {
	Color string
	Key   int
}

// combine makes the result of a call from every rank's part.
func combine(parts []part) (r message) {
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.Rank, b.Rank) })
	first := parts[0]
	name := first.name()
	if i := slices.IndexFunc(parts, func(p part) bool { return p.name() != name }); i >= 0 {
		r.Error = fmt.Sprintf("rank %d called %s, and rank %d called %s", first.Rank, name, parts[i].Rank, parts[i].name())
		return r
	}
	switch first.Op {
	case opBroadcast:
		r.ForAll = first.Data
	case opGather:
		all := make([][]byte, len(parts))
		for i, p := range parts {
			all[i] = p.Data
		}
		r.ForRank = map[int][]byte{0: encode(all)}
	case opMax:
		r.ForAll = reduce(parts, func(a, b float64) float64 { return max(a, b) })
	case opSum:
		r.ForAll = reduce(parts, func(a, b float64) float64 { return a + b })
	case opSplit:
		r.ForRank = split(parts)
	case opClose:
		r.Last = true
	}
	return r
}

func reduce(parts []part, op func(a, b float64) float64) []byte {
	reduced := decodeFloats(parts[0].Data)
	for _, p := range parts[1:] {
		for i, value := range decodeFloats(p.Data) {
			reduced[i] = op(reduced[i], value)
		}
	}
	return encodeFloats(reduced)
}

// split returns each rank's placement in its new group.
func split(parts []part) map[int][]byte {
	type keyed struct {
		part
		key int
	}
	groups := map[string][]keyed{}
	for _, p := range parts {
		var request splitRequest
		_ = json.Unmarshal(p.Data, &request) // Group.split wrote it
		groups[request.Color] = append(groups[request.Color], keyed{p, request.Key})
	}
	placements := map[int][]byte{}
	for _, members := range groups {
		slices.SortStableFunc(members, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
		local := map[int]int{}
		for _, m := range members {
			local[m.Leader]++
		}
		for rank, m := range members {
			placements[m.Rank] = encode(placement{rank, len(members), local[m.Leader]})
		}
	}
	return placements
}
