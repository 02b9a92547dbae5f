package nccllog

import (
	"maps"
	"slices"

	"gocomm/internal/coll/routine"
)

// transfers follows a member's Sends and Recvs. The calls of one group have the same opCount, but
// where NCCL needs no proxy thread it stays 0.
type transfers struct {
	opCount           uint64
	started, advances bool
	// group has the calls with the latest opCount, while they all go one way.
	group     map[*row]int64
	direction operation
	bothWays  bool
	// oneWay has the calls of earlier groups that went one way.
	oneWay map[*row]int64
}

func (x *transfers) add(r *row, opCount uint64) {
	if x.started && opCount != x.opCount {
		for earlier, calls := range x.group {
			x.oneWay[earlier] += calls
		}
		clear(x.group)
		x.advances, x.bothWays = true, false
	}
	x.opCount, x.started = opCount, true
	switch {
	case !r.operation.pointToPoint(), x.bothWays:
	case len(x.group) > 0 && r.operation != x.direction:
		clear(x.group)
		x.bothWays = true
	default:
		if x.group == nil {
			x.group, x.oneWay = map[*row]int64{}, map[*row]int64{}
		}
		x.group[r]++
		x.direction = r.operation
	}
}

// alone returns how many calls of a row surely ran with none in the other direction.
func (x *transfers) alone(r *row) int64 {
	if !x.advances {
		return 0
	}
	return x.oneWay[r] + x.group[r]
}

// A transferCount is the Sends and Recvs of one size on the rank that makes the most.
type transferCount struct {
	// calls counts a Send and a Recv that ran together as one.
	calls int64
	// assumed means that some rank's opCount does not show which did.
	assumed bool
}

// countTransfers returns the count of each size, under its Send.
func countTransfers(owners map[*member]owner, entryOf map[*row]*entry) map[placedCall]transferCount {
	type rankCall struct {
		rank
		placedCall
	}
	type rankCounts struct {
		alone, sends, recvs int64
		assumed             bool
	}
	byRank := map[rankCall]rankCounts{}
	for m, s := range owners {
		for r, calls := range m.calls {
			if !r.operation.pointToPoint() {
				continue
			}
			key := rankCall{s.rank, entryOf[r].placedCall}
			key.operation = send
			c, alone := byRank[key], m.transfers.alone(r)
			c.alone += alone / s.among
			if r.operation == send {
				c.sends += (calls - alone) / s.among
			} else {
				c.recvs += (calls - alone) / s.among
			}
			c.assumed = c.assumed || !m.transfers.advances && m.transfers.opCount == 0
			byRank[key] = c
		}
	}
	counts := map[placedCall]transferCount{}
	for key, c := range byRank {
		l := counts[key.placedCall]
		counts[key.placedCall] = transferCount{max(l.calls, c.alone+max(c.sends, c.recvs)), l.assumed || c.assumed && min(c.sends, c.recvs) > 0}
	}
	return counts
}

// pairExchanges turns Sends and Recvs of one size into sendrecv calls, until they add up to the count,
// since a replay of either does both. What is left over keeps its name. It returns how many rows rest
// on an assumption.
func pairExchanges(entries map[placedCall]*entry, counts map[placedCall]transferCount) (assumed int) {
	for _, key := range slices.Collect(maps.Keys(entries)) {
		opposite := key
		opposite.operation = recv
		sends, recvs := entries[key], entries[opposite]
		if key.operation != send || recvs == nil {
			continue
		}
		paired := min(sends.calls+recvs.calls-counts[key].calls, sends.calls, recvs.calls)
		if paired <= 0 {
			continue
		}
		if counts[key].assumed {
			assumed++
		}
		// It takes the place of the row that it uses up, or of the first if it uses up both.
		exchange := *sends
		if recvs.calls < sends.calls || recvs.calls == sends.calls && recvs.firstSeen < sends.firstSeen {
			exchange = *recvs
		}
		exchange.operation, exchange.calls = operation(routine.SendRecv), paired
		for _, e := range []*entry{sends, recvs} {
			e.calls -= paired
			if e.calls == 0 {
				delete(entries, e.placedCall)
			}
		}
		if logged := entries[exchange.placedCall]; logged != nil {
			logged.calls += paired
		} else {
			entries[exchange.placedCall] = &exchange
		}
	}
	return assumed
}
