package main

import (
	"slices"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

func (s *suite) grouped(comm *collectives.Comm) error {
	for _, inPlace := range []bool{false, true} {
		if err := s.record("a group of every call", everyCallInOneGroup(comm, inPlace)); err != nil {
			return err
		}
	}
	return s.sequences(comm, []namedSequence{
		{"every rank sends to all before it receives", (*sequence).sendsFirst},
		{"transfers between two ranks meet in order", (*sequence).transfersInOrder},
		{"a transfer does not meet an alltoall's", (*sequence).transfersBesideAllToAll},
		{"only the named ranks take part in a transfer", (*sequence).transferBetweenTwo},
		{"misuse of a group", (*sequence).groupMisuse},
	})
}

// everyCallInOneGroup has each collective twice, with another root and length, since MPI's may need scratch memory.
func everyCallInOneGroup(comm *collectives.Comm, inPlace bool) error {
	var trials []trial
	for i, r := range slices.Concat(routines, routines[:len(routines)-1]) {
		trials = append(trials, trial{
			comm: comm, Routine: r, Type: []dtype.Type{dtype.Int32, dtype.Float16}[i%2], Count: 1000 + i,
			Root: max(comm.Size()-1-i/len(routines), min(comm.Size()-1, 1)), InPlace: inPlace && !r.noInPlace,
		})
	}
	var group calls
	var add func(next int) error
	add = func(next int) error {
		if next == len(trials) {
			return comm.Group(group...)
		}
		t := trials[next]
		return t.runBy(func(send, recv buffer) error {
			group = append(group, t.Routine.group(t, send, recv)...)
			return add(next + 1)
		})
	}
	return add(0)
}

// longMessage elements are more than a library sends before their receive has been posted.
const longMessage = 300_000

func (s *sequence) sendsFirst() {
	c := s.comm
	out := s.counting(c.Rank(), longMessage)
	var sends, receives calls
	var in []tensor
	for peer := range c.Size() {
		in = append(in, s.zeros(longMessage))
		sends, receives = append(sends, collectives.SendCall(out.Buffer(), peer)), append(receives, collectives.RecvCall(in[peer].Buffer(), peer))
	}
	s.request(c.GroupAsync(append(sends, receives...)...))
	for peer, got := range in {
		s.expect(got, func(i int) int { return peer + i })
	}
}

func (s *sequence) neighbours() (next, previous int) {
	c := s.comm
	return (c.Rank() + 1) % c.Size(), (c.Rank() + c.Size() - 1) % c.Size()
}

func (s *sequence) transfersInOrder() {
	next, previous := s.neighbours()
	first, second, empty := s.zeros(5), s.zeros(5), s.zeros(0).Buffer()
	s.must(s.comm.Group(
		collectives.RecvCall(first.Buffer(), previous), collectives.SendCall(s.counting(100, 5).Buffer(), next),
		collectives.SendCall(empty, next), collectives.SendCall(s.counting(200, 5).Buffer(), next),
		collectives.RecvCall(empty, previous), collectives.RecvCall(second.Buffer(), previous),
	))
	s.expect(first, func(i int) int { return 100 + i })
	s.expect(second, func(i int) int { return 200 + i })
}

func (s *sequence) transfersBesideAllToAll() {
	c, n := s.comm, s.comm.Size()
	next, previous := s.neighbours()
	message, even, uneven, ones := s.zeros(1), s.zeros(n), s.zeros(n), slices.Repeat([]int{1}, n)
	transfers := calls{collectives.SendCall(s.counting(-7, 1).Buffer(), next), collectives.RecvCall(message.Buffer(), previous)}
	exchanges := calls{
		collectives.AllToAllCall(s.counting(0, n).Buffer(), even.Buffer()),
		collectives.AllToAllVCall(s.counting(50, n).Buffer(), ones, uneven.Buffer(), ones),
	}
	if c.Rank()%2 == 0 {
		s.must(c.Group(slices.Concat(transfers, exchanges)...))
	} else {
		s.must(c.Group(slices.Concat(exchanges, transfers)...))
	}
	s.expect(message, func(int) int { return -7 })
	s.expect(even, func(int) int { return c.Rank() })
	s.expect(uneven, func(int) int { return 50 + c.Rank() })
}

// transferBetweenTwo has the first rank's group meet the last rank's blocking call.
func (s *sequence) transferBetweenTwo() {
	c, last := s.comm, s.comm.Size()-1
	out, in := s.counting(c.Rank(), longMessage), s.zeros(longMessage)
	switch c.Rank() {
	case 0:
		s.must(c.Group(collectives.SendCall(out.Buffer(), last), collectives.RecvCall(in.Buffer(), last)))
	case last:
		s.must(c.SendRecv(out.Buffer(), 0, in.Buffer(), 0))
	default:
		return
	}
	s.expect(in, func(i int) int { return last - c.Rank() + i })
}

// groupMisuse lists a good call first, which must not run.
func (s *sequence) groupMisuse() {
	c, me := s.comm, s.comm.Rank()
	result, freed := s.zeros(4), s.zeros(4)
	a, b, short := s.counting(1, 4).Buffer(), s.zeros(4).Buffer(), s.zeros(3).Buffer()
	s.free(freed)
	good := collectives.AllReduceCall(a, result.Buffer(), collectives.Sum)
	for want, bad := range map[string]calls{
		"call 1 of the group (sendrecv): there is no rank -1": {collectives.SendCall(a, -1)},
		"the buffer is missing":                               {collectives.RecvCall(nil, me)},
		"(allreduce): the buffer is missing":                  {{}},
		"the buffer has been freed":                           {collectives.BroadcastCall(freed.Buffer(), freed.Buffer(), 0)},
		"must receive from itself":                            {collectives.SendCall(a, me)},
		"sends 4 elements of int32 to itself, but receives 3": {collectives.SendCall(a, me), collectives.RecvCall(short, me)},
		"calls 0 and 1 of the group overlap":                  {collectives.AllReduceCall(result.Buffer(), b, collectives.Sum)},
		"calls 1 and 2 of the group overlap":                  {collectives.SendCall(b, me), collectives.RecvCall(b, me)},
	} {
		s.refuses(c.Group(append(calls{good}, bad...)...), want)
	}
	s.must(c.Group())
	s.expect(result, func(int) int { return 0 })
}
