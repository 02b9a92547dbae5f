package main

import (
	"fmt"
	"testing"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

// asynchronous starts every collective. MPI has other algorithms for those forms, and an average or a
// half-precision sum takes steps of gocomm's own.
func (s *suite) asynchronous(comm *collectives.Comm) error {
	for _, r := range routines {
		for _, t := range []trial{
			{Type: dtype.Int32, Op: dtype.Avg, Count: 131, Form: waited},
			{Type: dtype.Float16, Op: dtype.Sum, Count: 100_003 / comm.Size(), Form: polled},
			{Type: dtype.Uint8, Op: dtype.Max, Count: 1, Form: polled},
			{Type: dtype.Float64, Form: waited},
		} {
			t.comm, t.Routine = comm, r
			if err := s.placements(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *suite) bufferSequences(comm *collectives.Comm) error {
	return s.sequences(comm, []namedSequence{
		{"asynchronous calls run in order", (*sequence).chain},
		{"a barrier waits for the last rank", (*sequence).barrier},
		{"a buffer is freed after its call", (*sequence).freeWhileRunning},
		{"warm calls allocate nothing", (*sequence).warmCalls},
	})
}

func (s *sequence) request(r request, err error) request {
	s.must(err)
	return r
}

func (s *sequence) refuses(err error, want string) { s.must(refused(err, want)) }

func (s *sequence) allocatesNothing(what string, pass func()) {
	allocations := testing.AllocsPerRun(10, pass)
	s.require(allocations == 0, fmt.Sprintf("%s: %v allocations in each pass", what, allocations))
}

func (s *sequence) chain() {
	c, n := s.comm, s.comm.Size()
	whole, share, joined, again := s.counting(0, n*manyRows), s.zeros(manyRows), s.zeros(n*manyRows), s.zeros(n*manyRows)
	counts := make([]int, n)
	for i := range counts {
		counts[i] = manyRows
	}
	first := s.request(c.ReduceScatterAsync(whole.Buffer(), share.Buffer(), collectives.Sum))
	s.request(c.AllGatherAsync(share.Buffer(), joined.Buffer()))
	s.request(c.AllToAllVAsync(joined.Buffer(), counts, again.Buffer(), counts))
	clear(counts) // the call has its own copy
	s.request(c.AllReduceAsync(again.Buffer(), again.Buffer(), collectives.Max))
	s.must(c.Synchronize())
	done, err := first.Done()
	s.must(err)
	s.require(done, "an earlier call has not finished")
	s.expect(again, func(i int) int { return n * ((n-1)*manyRows + i%manyRows) })
}

func (s *sequence) barrier() {
	s.holdingBack(func() request { return s.request(s.comm.BarrierAsync()) }, func() {})
}

func (s *sequence) freeWhileRunning() {
	c := s.comm
	in, sum := s.counting(0, manyRows), s.zeros(manyRows)
	s.holdingBack(
		func() request { return s.request(c.AllReduceAsync(in.Buffer(), sum.Buffer(), collectives.Sum)) },
		func() {
			s.free(in)
			s.zeros(manyRows) // would take its place
			_, err := c.AllReduceAsync(in.Buffer(), sum.Buffer(), collectives.Sum)
			s.refuses(err, "the buffer has been freed")
		})
	s.expect(sum, func(i int) int { return c.Size() * i })
}

func (s *sequence) warmCalls() {
	c, n := s.comm, s.comm.Size()
	one, other, all, more := s.zeros(4).Buffer(), s.zeros(4).Buffer(), s.zeros(4*n).Buffer(), s.zeros(4*n).Buffer()
	next, previous, root, counts := (c.Rank()+1)%n, (c.Rank()+n-1)%n, n-1, make([]int, n)
	for i := range counts {
		counts[i] = 4
	}
	s.allocatesNothing("blocking calls", func() {
		s.must(c.Barrier())
		s.must(c.AllReduce(one, other, collectives.Sum))
		s.must(c.Reduce(one, one, collectives.Sum, root))
		s.must(c.ReduceScatter(all, one, collectives.Sum))
		s.must(c.Broadcast(one, other, root))
		s.must(c.AllGather(one, all))
		s.must(c.Gather(one, all, root))
		s.must(c.Scatter(all, one, root))
		s.must(c.AllToAll(all, more))
		s.must(c.AllToAllV(all, counts, more, counts))
		s.must(c.SendRecv(one, next, other, previous))
	})
	s.allocatesNothing("asynchronous calls", func() {
		s.request(c.BarrierAsync())
		s.request(c.AllReduceAsync(one, other, collectives.Sum))
		s.request(c.ReduceAsync(one, one, collectives.Sum, root))
		s.request(c.ReduceScatterAsync(all, one, collectives.Sum))
		s.request(c.BroadcastAsync(one, other, root))
		s.request(c.AllGatherAsync(one, all))
		s.request(c.GatherAsync(one, all, root))
		s.request(c.ScatterAsync(all, one, root))
		s.request(c.AllToAllAsync(all, more))
		s.request(c.AllToAllVAsync(all, counts, more, counts))
		s.must(s.request(c.SendRecvAsync(one, next, other, previous)).Wait())
		s.must(c.Synchronize())
	})
	s.allocatesNothing("groups", func() {
		s.request(c.GroupAsync(collectives.AllReduceCall(one, one, collectives.Sum), collectives.AllGatherCall(other, all)))
		s.must(c.Group(collectives.SendCall(one, next), collectives.RecvCall(other, previous), collectives.AllToAllVCall(all, counts, more, counts)))
	})
}
