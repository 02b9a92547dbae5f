package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"gocomm/collectives"
	"gocomm/internal/coll/dtype"
)

// guardElements of zeros on each side of a buffer show a write past its ends.
const guardElements = 3

// routine restates a collective's contract, apart from the table that the product runs on.
type routine struct {
	name                 string
	splitSend, splitRecv bool
	rootSends, rootRecvs bool
	noInPlace            bool
	// source gives the rank and the block that land in a receive block. A reduction has none.
	source func(t trial, block int) (rank, sendBlock int)
	call   func(t trial, send, recv buffer) error
	start  func(t trial, send, recv buffer) (request, error)
	group  func(t trial, send, recv buffer) calls
}

func (r routine) String() string { return r.name }

type (
	buffer  = *collectives.Buffer
	request = collectives.Request
	calls   = []collectives.Call
)

var routines = []routine{
	{
		name:  "allreduce",
		call:  func(t trial, s, r buffer) error { return t.comm.AllReduce(s, r, collectives.Op(t.Op)) },
		start: func(t trial, s, r buffer) (request, error) { return t.comm.AllReduceAsync(s, r, collectives.Op(t.Op)) },
		group: func(t trial, s, r buffer) calls { return calls{collectives.AllReduceCall(s, r, collectives.Op(t.Op))} },
	},
	{
		name: "reduce", rootRecvs: true,
		call: func(t trial, s, r buffer) error { return t.comm.Reduce(s, r, collectives.Op(t.Op), t.Root) },
		start: func(t trial, s, r buffer) (request, error) {
			return t.comm.ReduceAsync(s, r, collectives.Op(t.Op), t.Root)
		},
		group: func(t trial, s, r buffer) calls {
			return calls{collectives.ReduceCall(s, r, collectives.Op(t.Op), t.Root)}
		},
	},
	{
		name: "reducescatter", splitSend: true,
		call: func(t trial, s, r buffer) error { return t.comm.ReduceScatter(s, r, collectives.Op(t.Op)) },
		start: func(t trial, s, r buffer) (request, error) {
			return t.comm.ReduceScatterAsync(s, r, collectives.Op(t.Op))
		},
		group: func(t trial, s, r buffer) calls {
			return calls{collectives.ReduceScatterCall(s, r, collectives.Op(t.Op))}
		},
	},
	{
		name: "broadcast", rootSends: true, source: func(t trial, _ int) (int, int) { return t.Root, 0 },
		call:  func(t trial, s, r buffer) error { return t.comm.Broadcast(s, r, t.Root) },
		start: func(t trial, s, r buffer) (request, error) { return t.comm.BroadcastAsync(s, r, t.Root) },
		group: func(t trial, s, r buffer) calls { return calls{collectives.BroadcastCall(s, r, t.Root)} },
	},
	{
		name: "allgather", splitRecv: true, source: func(_ trial, block int) (int, int) { return block, 0 },
		call:  func(t trial, s, r buffer) error { return t.comm.AllGather(s, r) },
		start: func(t trial, s, r buffer) (request, error) { return t.comm.AllGatherAsync(s, r) },
		group: func(_ trial, s, r buffer) calls { return calls{collectives.AllGatherCall(s, r)} },
	},
	{
		name: "gather", splitRecv: true, rootRecvs: true, source: func(_ trial, block int) (int, int) { return block, 0 },
		call:  func(t trial, s, r buffer) error { return t.comm.Gather(s, r, t.Root) },
		start: func(t trial, s, r buffer) (request, error) { return t.comm.GatherAsync(s, r, t.Root) },
		group: func(t trial, s, r buffer) calls { return calls{collectives.GatherCall(s, r, t.Root)} },
	},
	{
		name: "scatter", splitSend: true, rootSends: true,
		source: func(t trial, _ int) (int, int) { return t.Root, t.comm.Rank() },
		call:   func(t trial, s, r buffer) error { return t.comm.Scatter(s, r, t.Root) },
		start:  func(t trial, s, r buffer) (request, error) { return t.comm.ScatterAsync(s, r, t.Root) },
		group:  func(t trial, s, r buffer) calls { return calls{collectives.ScatterCall(s, r, t.Root)} },
	},
	{
		name: "alltoall", splitSend: true, splitRecv: true, noInPlace: true,
		source: func(t trial, block int) (int, int) { return block, t.comm.Rank() },
		call:   func(t trial, s, r buffer) error { return t.comm.AllToAll(s, r) },
		start:  func(t trial, s, r buffer) (request, error) { return t.comm.AllToAllAsync(s, r) },
		group:  func(_ trial, s, r buffer) calls { return calls{collectives.AllToAllCall(s, r)} },
	},
	{
		name: "sendrecv", noInPlace: true, source: func(t trial, _ int) (int, int) { return t.neighbour(1), 0 },
		call: func(t trial, s, r buffer) error { return t.comm.SendRecv(s, t.neighbour(-1), r, t.neighbour(1)) },
		start: func(t trial, s, r buffer) (request, error) {
			return t.comm.SendRecvAsync(s, t.neighbour(-1), r, t.neighbour(1))
		},
		group: func(t trial, s, r buffer) calls {
			return calls{collectives.SendCall(s, t.neighbour(-1)), collectives.RecvCall(r, t.neighbour(1))}
		},
	},
}

// trial is one call and its check.
type trial struct {
	comm    *collectives.Comm
	Routine routine
	Type    dtype.Type
	Op      dtype.Op
	Count   int
	Root    int
	InPlace bool
	Form    form
}

func (t trial) neighbour(distance int) int {
	return (t.comm.Rank() + distance + t.comm.Size()) % t.comm.Size()
}

func (t trial) length(split bool) int {
	if split {
		return t.Count * t.comm.Size()
	}
	return t.Count
}

func (t trial) run() error {
	return t.runBy(func(send, recv buffer) error {
		if t.Form == blocking {
			return t.Routine.call(t, send, recv)
		}
		started, err := t.Routine.start(t, send, recv)
		for done := t.Form == waited; !done && err == nil; {
			done, err = started.Done()
		}
		return errors.Join(err, started.Wait())
	})
}

// runBy prepares the buffers, has a function make the call, and checks the result.
func (t trial) runBy(call func(send, recv buffer) error) (err error) {
	r, atRoot := t.Routine, t.comm.Rank() == t.Root
	sendLength, recvLength := t.length(r.splitSend), t.length(r.splitRecv)
	sendStart, recvStart := guardElements, sendLength+2*guardElements
	if t.InPlace {
		own := guardElements + t.comm.Rank()*t.Count
		sendStart, recvStart = map[bool]int{true: own, false: guardElements}[r.splitRecv], map[bool]int{true: own, false: guardElements}[r.splitSend]
	}
	whole, err := t.comm.Alloc(collectives.DType(t.Type), max(sendStart+sendLength, recvStart+recvLength)+guardElements)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, whole.Free()) }()
	size := int(t.Type.Size())
	before := make([]byte, whole.Len()*size)
	var send, recv buffer
	if atRoot || !r.rootSends {
		t.fill(before[sendStart*size:][:sendLength*size])
		send, _ = whole.Slice(sendStart, sendStart+sendLength)
	}
	if atRoot || !r.rootRecvs {
		recv, _ = whole.Slice(recvStart, recvStart+recvLength)
	}
	if err := whole.SetBytes(before); err != nil {
		return err
	}
	if err := call(send, recv); err != nil {
		return err
	}
	after, err := whole.Bytes()
	if err != nil {
		return err
	}
	if recv != nil {
		if err := t.verify(after[recvStart*size:][:recvLength*size]); err != nil {
			return err
		}
		copy(after[recvStart*size:][:recvLength*size], before[recvStart*size:])
	}
	if t.InPlace && r.splitSend && r.source == nil { // reduce-scatter may use the rest as scratch
		copy(after[sendStart*size:][:sendLength*size], before[sendStart*size:])
	}
	if !bytes.Equal(before, after) {
		return fmt.Errorf("the call changed memory outside recv")
	}
	return nil
}

func (t trial) fill(send []byte) {
	for offset, size := 0, int(t.Type.Size()); offset < len(send); offset++ {
		if t.Routine.source != nil {
			send[offset] = label(t.comm.Rank(), offset)
		} else if offset%size == 0 {
			t.Type.Put(send[offset:], operand(t.Type, t.Op, t.comm.Rank(), t.comm.Size(), offset/size))
		}
	}
}

func (t trial) verify(recv []byte) error {
	size := int(t.Type.Size())
	if blockBytes := t.Count * size; t.Routine.source != nil {
		for offset, got := range recv {
			rank, block := t.Routine.source(t, offset/blockBytes)
			if want := label(rank, block*blockBytes+offset%blockBytes); got != want {
				return fmt.Errorf("byte %d is %d, want %d", offset, got, want)
			}
		}
		return nil
	}
	first := 0
	if t.Routine.splitSend {
		first = t.comm.Rank() * t.Count
	}
	for i := range t.Count {
		got, want := t.Type.Value(recv[i*size:]), reduced(t.Type, t.Op, t.comm.Size(), first+i)
		if !(math.Abs(got-want) <= tolerance(t.Type, t.Op, want)) {
			return fmt.Errorf("element %d is %v, want %v", i, got, want)
		}
	}
	return nil
}
