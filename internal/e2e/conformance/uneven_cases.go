package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

// uneven runs alltoallv in every type, on shares of several kinds.
func (s *suite) uneven(comm *collectives.Comm) error {
	shares := []func(from, to int) int{
		func(from, to int) int { return rand.New(rand.NewPCG(uint64(from), uint64(to))).IntN(4) * 37 },
		func(_, to int) int { return 20_001 * min(to, 1) }, // nothing arrives at rank 0
		func(from, to int) int { return from * to },        // rank 0 neither sends nor receives
		func(int, int) int { return 0 },
	}
	for i, t := range dtype.Types() {
		if err := s.record(fmt.Sprintf("alltoallv %d of %s", i, t), allToAllV(comm, t, form(i)%forms, shares[i%len(shares)])); err != nil {
			return err
		}
	}
	return s.unevenMisuse(comm)
}

func allToAllV(comm *collectives.Comm, t dtype.Type, f form, share func(from, to int) int) error {
	data := func(from, to int) []byte {
		random := make([]byte, share(from, to)*int(t.Size()))
		_, _ = rand.NewChaCha8([32]byte{byte(from), byte(to)}).Read(random) // never fails
		return random
	}
	var input, want []byte
	var sendCounts, recvCounts []int
	for peer := range comm.Size() {
		input, sendCounts = append(input, data(comm.Rank(), peer)...), append(sendCounts, share(comm.Rank(), peer))
		want, recvCounts = append(want, data(peer, comm.Rank())...), append(recvCounts, share(peer, comm.Rank()))
	}
	send, err := comm.Alloc(collectives.DType(t), len(input)/int(t.Size()))
	if err != nil {
		return err
	}
	recv, err := comm.Alloc(collectives.DType(t), len(want)/int(t.Size()))
	if err != nil {
		return err
	}
	err = send.SetBytes(input)
	if err == nil && f == blocking {
		err = comm.AllToAllV(send, sendCounts, recv, recvCounts)
	} else if err == nil {
		_, err = comm.AllToAllVAsync(send, sendCounts, recv, recvCounts) // reading recv waits
	}
	got, readErr := recv.Bytes()
	err = errors.Join(err, readErr, send.Free(), recv.Free())
	if err == nil && !bytes.Equal(got, want) {
		return errors.New("wrong data")
	}
	return err
}

func (s *suite) unevenMisuse(comm *collectives.Comm) error {
	whole, err := comm.Alloc(collectives.Int32, 8)
	if err != nil {
		return err
	}
	four, _ := whole.Slice(0, 4)
	three, _ := whole.Slice(5, 8)
	toItself := func(count int) []int {
		counts := make([]int, comm.Size())
		counts[comm.Rank()] = count
		return counts
	}
	for want, err := range map[string]error{
		"one for each":  comm.AllToAllV(four, nil, three, toItself(3)),
		"is -1":         comm.AllToAllV(four, toItself(4), three, toItself(-1)),
		"add up to 3":   comm.AllToAllV(four, toItself(3), three, toItself(3)),
		"3 from itself": comm.AllToAllV(four, toItself(4), three, toItself(3)),
		"overlap":       comm.AllToAllV(four, toItself(4), four, toItself(4)),
	} {
		if err := s.record("misuse of alltoallv", refused(err, want)); err != nil {
			return err
		}
	}
	return whole.Free()
}
