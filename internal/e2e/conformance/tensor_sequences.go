package main

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"gocomm/collectives"
)

// sequence is a series of calls on int32 tensors. It keeps the first error, and frees what it made.
type sequence struct {
	comm  *collectives.Comm
	owned []tensor
	err   error
}

func (s *sequence) must(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *sequence) result(t tensor, err error) tensor {
	s.must(err)
	return t
}

func (s *sequence) started(h collectives.Handle, err error) collectives.Handle {
	s.must(err)
	return h
}

func (s *sequence) keep(t tensor, err error) tensor {
	s.owned = append(s.owned, t)
	return s.result(t, err)
}

func (s *sequence) free(t tensor) {
	s.owned = slices.Delete(s.owned, slices.Index(s.owned, t), slices.Index(s.owned, t)+1)
	s.must(t.Free())
}

func (s *sequence) zeros(shape ...int) tensor {
	return s.keep(s.comm.NewTensor(collectives.Int32, shape...))
}

func (s *sequence) counting(from int, shape ...int) tensor {
	values := make([]int32, product(shape))
	for i := range values {
		values[i] = int32(from + i)
	}
	return s.keep(collectives.FromSlice(s.comm, values, shape...))
}

func (s *sequence) expect(t tensor, want func(index int) int) {
	values, err := collectives.ToSlice[int32](t)
	s.must(err)
	for i, got := range values {
		if int(got) != want(i) {
			s.must(fmt.Errorf("element %d of shape %v is %d, want %d", i, t.Shape(), got, want(i)))
			return
		}
	}
}

func (s *sequence) require(holds bool, message string) {
	if !holds {
		s.must(errors.New(message))
	}
}

func (s *sequence) end() error {
	for _, t := range s.owned {
		s.must(t.Free())
	}
	return s.err
}

type namedSequence struct {
	name string
	run  func(*sequence)
}

func (s *suite) sequences(comm *collectives.Comm, all []namedSequence) error {
	for _, each := range all {
		seq := &sequence{comm: comm}
		each.run(seq)
		if err := s.record(each.name, seq.end()); err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) tensorSequences(comm *collectives.Comm) error {
	return s.sequences(comm, []namedSequence{
		{"operations run in order", (*sequence).pipeline},
		{"an operation's tensors cannot be disturbed", (*sequence).accessWhileRunning},
		{"a named buffer is reused", (*sequence).reuse},
		{"one rank returns its input", (*sequence).alone},
		{"a warm loop allocates nothing", (*sequence).warmLoop},
		{"float32 converts to the narrow floats", (*sequence).narrowFloats},
	})
}

// A reduce-scatter of this many rows takes several chunks.
const manyRows = 20_000

func (s *sequence) pipeline() {
	c, n := s.comm, s.comm.Size()
	whole, share, joined, again := s.counting(0, manyRows, 2*n), s.zeros(manyRows, 2), s.zeros(manyRows, 2*n), s.zeros(manyRows, 2)
	first := s.started(c.ReduceScatterAxisAsync(whole, collectives.LastAxis, collectives.Sum, share))
	s.started(c.AllGatherAxisAsync(share, collectives.LastAxis, joined))
	s.must(c.AllReduce(joined.Buffer(), joined.Buffer(), collectives.Sum))
	last := s.started(c.SplitAxisAsync(joined, collectives.LastAxis, again))
	s.expect(s.result(last.Wait()), func(i int) int { return n * n * (i/2*2*n + 2*c.Rank() + i%2) })
	done, err := first.Done()
	s.must(err)
	s.require(done, "an earlier operation has not finished")
}

// accessWhileRunning holds the other ranks back, so that rank 0's operations are sure to be unfinished.
func (s *sequence) accessWhileRunning() {
	c, n := s.comm, s.comm.Size()
	side, err := c.Split(0, c.Rank())
	if err != nil {
		s.must(err)
		return
	}
	token, freed, overwritten, unwaited := s.zeros(1), s.counting(0, manyRows, n), s.counting(5, manyRows, 1), s.zeros(manyRows, n)
	meet := func() { s.must(side.AllReduce(token.Buffer(), token.Buffer(), collectives.Sum)) }
	meet() // NCCL's first call connects, which may wait for the whole GPU
	if c.Rank() > 0 {
		meet()
	}
	sum := s.started(c.ReduceScatterAxisAsync(freed, collectives.LastAxis, collectives.Sum, nil))
	s.expect(freed, func(i int) int { return i }) // reading an input does not wait
	s.free(freed)
	s.free(s.counting(1, 7)) // nor does freeing a tensor that has no part in it
	s.expect(s.zeros(7), func(int) int { return 0 })
	if c.Rank() == 0 {
		done, err := sum.Done()
		s.must(err)
		s.require(done == (n == 1), "an operation finished before the other ranks had started it")
		meet()
	}
	s.started(c.AllGatherAxisAsync(overwritten, collectives.LastAxis, unwaited))
	s.must(collectives.CopyIn(overwritten, make([]int32, manyRows)))
	s.expect(unwaited, func(i int) int { return 5 + i/n })
	s.started(c.AllGatherAxisAsync(overwritten, collectives.LastAxis, unwaited))
	s.expect(unwaited, func(int) int { return 0 })
	s.expect(s.keep(sum.Wait()), func(i int) int { return n * (i*n + c.Rank()) })
	s.must(side.Close())
}

func (s *sequence) reuse() {
	c, out := s.comm, collectives.Named("reused")
	other := s.result(c.AllGatherAxis(s.counting(-9, 1), 0, collectives.Named("another")))
	var previous tensor
	for _, rows := range []int{3, 1, 5000, 2} {
		s.started(c.AllGatherAxisAsync(s.zeros(rows/2+1, 1), 1, out)) // may be running when the buffer grows
		got := s.result(s.started(c.AllGatherAxisAsync(s.counting(rows, rows, 1), 1, out)).Wait())
		s.expect(got, func(i int) int { return rows + i/c.Size() })
		s.require(previous == nil || got == previous || c.Size() == 1, "the name has a new tensor")
		previous = got
	}
	s.expect(other, func(int) int { return -9 })
}

func (s *sequence) alone() {
	self, err := s.comm.Split(s.comm.Rank(), 0)
	if err != nil {
		s.must(err)
		return
	}
	in := s.counting(0, 3, 5)
	for _, got := range []tensor{
		s.keep(self.SplitAxis(in, 1, nil)),
		s.keep(s.started(self.ReduceScatterAxisAsync(in, 0, collectives.Avg, tensor(nil))).Wait()),
		s.result(self.AllGatherAxis(in, 1, collectives.Named("alone"))),
		s.result(self.AllGatherAxis(in, 1, in)),
	} {
		s.require(got == in, "the result is not the input")
	}
	pieces := s.keep(self.AllGatherPieces(in, nil))
	s.must(collectives.CopyIn(in, make([]int32, 15)))
	s.expect(pieces, func(int) int { return 0 })
	s.must(self.Close())
}

func (s *sequence) warmLoop() {
	c := s.comm
	whole, part, values := s.zeros(8*c.Size(), 4*c.Size()), s.zeros(8*c.Size(), 4), make([]int32, 32*c.Size())
	allocations := testing.AllocsPerRun(10, func() {
		s.result(c.SplitAxis(whole, collectives.LastAxis, part))
		s.result(c.AllGatherAxis(part, collectives.LastAxis, collectives.Named("warm")))
		s.result(c.ReduceScatterAxis(whole, collectives.FirstAxis, collectives.Sum, collectives.Named("warm")))
		s.started(c.ReduceScatterAxisAsync(whole, collectives.LastAxis, collectives.Sum, part))
		pieces := s.result(s.started(c.AllGatherPiecesAsync(part, collectives.Named("warm pieces"))).Wait())
		s.must(collectives.CopyOut(values, s.result(pieces.Piece(0))))
		s.must(collectives.CopyIn(part, values))
	})
	s.require(allocations == 0, fmt.Sprintf("%v allocations in each pass", allocations))
}

func (s *sequence) narrowFloats() {
	const length = 300_000 // more than one window
	values := make([]float32, length)
	for i := range values {
		values[i] = float32(i%7-3) * 1.0001
	}
	for _, t := range []collectives.DType{collectives.Float16, collectives.Bfloat16, collectives.Float8e4m3, collectives.Float8e5m2} {
		narrow := s.keep(s.comm.NewTensor(t, length))
		s.must(collectives.CopyIn(narrow, values))
		got, err := collectives.ToSlice[float32](narrow)
		s.must(err)
		s.require(slices.EqualFunc(got, values, func(a, b float32) bool { return a == float32(int(b)) }), t.String()+" did not round")
	}
}
