package main

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

// placements runs a trial out of place and, where it can be, in place, moving the root each time.
func (s *suite) placements(t trial) error {
	for _, t.InPlace = range []bool{false, true} {
		if t.InPlace && t.Routine.noInPlace {
			break
		}
		t.Root = (s.passed + s.passed/2) % t.comm.Size()
		if err := s.record(t, t.run()); err != nil {
			return err
		}
	}
	return nil
}

// everyCall uses a count that takes a vectorised reduction through its loop and its remainder.
func (s *suite) everyCall(comm *collectives.Comm) error {
	for _, r := range routines {
		ops := dtype.Ops()
		if r.source != nil {
			ops = ops[:1]
		}
		for _, t := range dtype.Types() {
			for _, op := range ops {
				if err := s.placements(trial{comm: comm, Routine: r, Type: t, Op: op, Count: 131}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// lengths reaches the algorithms that the libraries keep for small and for large messages.
func (s *suite) lengths(comm *collectives.Comm) error {
	for _, r := range routines {
		for _, count := range []int{0, 1, 1021, 150_001 / comm.Size()} {
			for _, t := range []dtype.Type{dtype.Float32, dtype.Float16} {
				if err := s.placements(trial{comm: comm, Routine: r, Type: t, Count: count}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// groups splits the ranks into the even and the odd, each in reverse order.
func (s *suite) groups(comm *collectives.Comm) error {
	group, err := comm.Split(comm.Rank()%2, comm.Size()-comm.Rank())
	if err != nil {
		return err
	}
	size := (comm.Size() + 1 - comm.Rank()%2) / 2
	if rank := size - 1 - comm.Rank()/2; group.Rank() != rank || group.Size() != size {
		return fmt.Errorf("split gave rank %d of %d, want %d of %d", group.Rank(), group.Size(), rank, size)
	}
	for _, r := range routines {
		if err := s.placements(trial{comm: group, Routine: r, Type: dtype.Int32, Count: 17}); err != nil {
			return err
		}
	}
	if err := group.Close(); err != nil {
		return err
	}
	return s.record("a closed communicator", refused(group.AllGather(nil, nil), "closed"))
}

// oneWay passes a message down the line of ranks.
func (s *suite) oneWay(comm *collectives.Comm) error {
	message := []byte("pass it on")
	b, err := comm.Alloc(collectives.Uint8, len(message))
	if err != nil {
		return err
	}
	if comm.Rank() == 0 {
		err = b.SetBytes(message)
	} else {
		err = comm.SendRecv(nil, 0, b, comm.Rank()-1)
	}
	if err == nil && comm.Rank() < comm.Size()-1 {
		err = comm.SendRecv(b, comm.Rank()+1, nil, 0)
	}
	got, readErr := b.Bytes()
	err = errors.Join(err, readErr, b.Free())
	if err == nil && !bytes.Equal(got, message) {
		err = fmt.Errorf("got %q", got)
	}
	return s.record("one-way sendrecv", err)
}

// misuse must be refused on the spot, without a word to the other ranks.
func (s *suite) misuse(comm *collectives.Comm) error {
	var errs [3]error
	var floats, ints, freed buffer
	floats, errs[0] = comm.Alloc(collectives.Float32, 8)
	ints, errs[1] = comm.Alloc(collectives.Int32, 8)
	freed, errs[2] = comm.Alloc(collectives.Float32, 8)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	short, _ := floats.Slice(0, 7)
	shifted, _ := floats.Slice(1, 8)
	if err := freed.Free(); err != nil {
		return err
	}
	second := func(_ any, err error) error { return err }
	for _, c := range []struct {
		want string
		err  error
	}{
		{"recv holds int32", comm.AllReduce(floats, ints, collectives.Sum)},
		{"needs 8", comm.AllReduce(floats, short, collectives.Sum)},
		{"overlap", comm.AllReduce(short, shifted, collectives.Sum)},
		{"overlap", comm.SendRecv(floats, comm.Rank(), floats, comm.Rank())},
		{"itself", comm.SendRecv(floats, comm.Rank(), nil, 0)},
		{"not a reduction", comm.AllReduce(floats, floats, 9)},
		{"no rank", comm.Broadcast(floats, floats, comm.Size())},
		{"no rank", comm.SendRecv(floats, -1, nil, 0)},
		{"missing", comm.AllGather(nil, floats)},
		{"freed", comm.AllReduce(freed, floats, collectives.Sum)},
		{"freed", freed.Free()},
		{"take 32 bytes", floats.SetBytes(make([]byte, 31))},
		{"cannot take", second(floats.Slice(3, 9))},
		{"cannot allocate", second(comm.Alloc(collectives.Float64, -1))},
		{"cannot allocate", second(comm.Alloc(12, 1))},
		{"out of range", second(comm.Split(-1, 0))},
		{"world.Run", comm.Close()},
	} {
		if err := s.record("misuse", refused(c.err, c.want)); err != nil {
			return err
		}
	}
	return errors.Join(floats.Free(), ints.Free())
}

func refused(err error, want string) error {
	if err == nil || !strings.Contains(err.Error(), want) {
		return fmt.Errorf("got error %q, want one with %q", fmt.Sprint(err), want)
	}
	return nil
}

// goroutines makes each call from a new goroutine. The caller holds its thread, so they run on others.
func (s *suite) goroutines(comm *collectives.Comm) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, r := range routines {
		done := make(chan error)
		go func() { done <- s.placements(trial{comm: comm, Routine: r, Type: dtype.Float64, Count: 5}) }()
		if err := <-done; err != nil {
			return err
		}
	}
	return nil
}
