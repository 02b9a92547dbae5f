package host

// #include "loop.h"
import "C"

import (
	"fmt"
	"math"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/backend/chunks"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// loops holds the C loop of each routine that loop.c has.
var loops = func() map[routine.Routine]C.host_loop {
	loops := map[routine.Routine]C.host_loop{}
	for _, entry := range unsafe.Slice(C.gocomm_host_routines, C.gocomm_host_routine_count) {
		if r, found := routine.Named(C.GoString(entry.name)); found {
			loops[r] = entry.loop
		}
	}
	return loops
}()

func (c *comm) Supports(call backend.Call) error {
	_, err := c.countable(call)
	return err
}

// countable returns the call in a form whose counts fit the library. The whole buffer's count must
// fit, not just a block's: Open MPI multiplies them in an int.
func (c *comm) countable(call backend.Call) (backend.Call, error) {
	if loops[call.Routine] == nil && call.Routine != routine.Split {
		return call, fmt.Errorf("the mpi backend has no %s", call.Routine)
	}
	if call.Op == dtype.MulSum {
		return call, fmt.Errorf("MPI has no %s", call.Op)
	}
	if c.chunked(call) || call.Routine == routine.Split { // MPI sees only small counts, or none
		return call, nil
	}
	fits := func() bool { return call.Count*call.Routine.Blocks(c.Size()) <= math.MaxInt32 }
	reduces := call.Routine.Reduces()
	if call.Routine == routine.AllToAllV && !fits() {
		return call, fmt.Errorf("the count is too large: MPI's alltoallv takes at most %d elements of %s on one rank", math.MaxInt32, call.Type)
	}
	// A user-defined reduction gets its count as an int even from an MPI 4 library.
	if fits() || c.reductions.largeCounts && (!reduces || !c.reductions.supplied(call.Type, call.Op)) {
		return call, nil
	}
	asked := call.Type
	if word := dtype.Uint64; !reduces && call.BlockBytes()%word.Size() == 0 {
		call.Count, call.Type = call.BlockBytes()/word.Size(), word
	}
	if fits() {
		return call, nil
	}
	return call, fmt.Errorf("the count is too large: %s takes at most %d elements in one %s %s",
		c.job.MPIVersion, math.MaxInt32, asked, call.Routine)
}

func (c *comm) InPlace(call backend.Call, address uintptr) backend.Call {
	call = backend.Overlay(call, address, c.Rank())
	if call.Routine == routine.ReduceScatter {
		call.Recv = address // where MPI leaves every rank's result
	}
	return call
}

func (c *comm) prepare(call backend.Call, f form) (C.struct_host_call, error) {
	return c.prepareAt(call, f, 0)
}

// prepareAt gives the call its spareBytes from an offset in the spare memory.
func (c *comm) prepareAt(call backend.Call, f form, spareOffset int64) (C.struct_host_call, error) {
	call, err := c.countable(call)
	if err != nil {
		return C.struct_host_call{}, err
	}
	prepared := C.struct_host_call{
		loop: loops[call.Routine], tensor_op: chunks.OpOf(call.Routine),
		send: C.uintptr_t(call.Send), recv: C.uintptr_t(call.Recv), result: C.uintptr_t(call.Recv),
		count: C.int64_t(call.Count), _type: datatype(call.Type), comm: C.mpi_comm(c.group.Handle()),
		root: C.int(call.Root), to: peer(call.To), from: peer(call.From),
		rank: C.int(c.Rank()), ranks: C.int(c.Size()), block_bytes: C.size_t(call.BlockBytes()),
	}
	prepared.plan, err = c.plan(call, f)
	if err != nil {
		return prepared, err
	}
	if call.Routine == routine.AllToAllV {
		return prepared, c.setShares(&prepared, call, spareOffset)
	}
	// MPI checks the buffer even of a direction that has no peer.
	if call.Routine == routine.SendRecv && call.To == backend.NoPeer {
		prepared.send = prepared.recv
	} else if call.Routine == routine.SendRecv && call.From == backend.NoPeer {
		prepared.recv = prepared.send
	}
	me := routine.Member{Rank: c.Rank(), Ranks: c.Size(), Root: call.Root}
	if call.Routine.HasInPlace() {
		place(&prepared, call, me)
	}
	if !call.Routine.Reduces() {
		return prepared, nil
	}
	if call.Op == dtype.Avg && call.Routine.Receives(me) {
		prepared.average_type, prepared.average_over = C.enum_kernel_type(call.Type), C.int(me.Ranks)
	}
	if err := c.avoidInPlaceReduce(&prepared, call, spareOffset); err != nil {
		return prepared, err
	}
	prepared.op, err = c.reductions.op(call, me.Ranks)
	return prepared, err
}

// setShares keeps an alltoallv's counts and offsets in the scratch memory, since C may hold no pointer to Go's.
func (c *comm) setShares(prepared *C.struct_host_call, call backend.Call, spareOffset int64) error {
	ranks := c.Size()
	if _, err := c.reserveSpare(spareOffset + c.spareBytes(call)); err != nil {
		return err
	}
	all := unsafe.Slice((*C.int)(unsafe.Pointer(&c.spare.Bytes[spareOffset])), 4*ranks)
	sendCounts, sendOffsets, recvCounts, recvOffsets := all, all[ranks:], all[2*ranks:], all[3*ranks:]
	var sent, received int64
	for rank := range ranks {
		send, recv := call.Shares(rank)
		sendCounts[rank], sendOffsets[rank] = C.int(send), C.int(sent)
		recvCounts[rank], recvOffsets[rank] = C.int(recv), C.int(received)
		sent, received = sent+send, received+recv
	}
	prepared.send_counts, prepared.send_offsets = &sendCounts[0], &sendOffsets[0]
	prepared.recv_counts, prepared.recv_offsets = &recvCounts[0], &recvOffsets[0]
	return nil
}

func peer(rank int) C.int {
	if rank == backend.NoPeer {
		return C.int(C.gocomm_mpi.PROC_NULL)
	}
	return C.int(rank)
}

// place translates NCCL's way of saying "in place", overlapping buffers, into MPI's.
func place(prepared *C.struct_host_call, call backend.Call, me routine.Member) {
	inPlace := call.Send == call.Recv || call.IsOverlaid(me.Rank)
	useSendBuffer := func() {
		prepared.recv = C.uintptr_t(call.Send)
		if call.Send != call.Recv {
			prepared.copy_from, prepared.copy_bytes = C.uintptr_t(call.Send), C.size_t(call.BlockBytes())
		}
	}
	switch {
	case !call.Routine.Receives(me):
		prepared.recv = 0
	case !call.Routine.Sends(me):
		prepared.send = 0
	case call.Routine == routine.Broadcast: // MPI's has one buffer
		useSendBuffer()
	case !inPlace:
	case call.Routine == routine.Scatter:
		prepared.recv = C.gocomm_mpi.IN_PLACE
	case call.Routine == routine.ReduceScatter:
		prepared.send = C.gocomm_mpi.IN_PLACE
		useSendBuffer()
	default:
		prepared.send = C.gocomm_mpi.IN_PLACE
	}
}
