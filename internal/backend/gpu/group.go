package gpu

// #include "loop.h"
import "C"

import (
	"fmt"
	"slices"

	"gocomm/internal/backend"
	"gocomm/internal/coll/routine"
)

// phase is the part of a group in which a call runs. NCCL makes an alltoall, a gather and a scatter of sends
// and receives. In one NCCL group with the program's own, they would meet the wrong ones on a rank that lists
// its calls in another order.
type phase int

const (
	fusedCollectives phase = iota
	collectivesOfTransfers
	transfers
	phases
)

func phaseOf(r routine.Routine) phase {
	switch flow := r.Flow(); {
	case flow == routine.Ring || flow == routine.Chain:
		return fusedCollectives
	case r == routine.SendRecv:
		return transfers
	default:
		return collectivesOfTransfers
	}
}

func (c *comm) canStart(calls []backend.Call) error {
	if c.broken != nil {
		return c.broken
	}
	for i, call := range calls {
		if err := c.Supports(call); err != nil {
			return err
		}
		// NCCL 2.7 keeps only a group's last transfer to each peer.
		if v := c.library.Version; v.Before(8) && slices.ContainsFunc(calls[:i], func(other backend.Call) bool { return sharePeer(call, other) }) {
			return fmt.Errorf("sendrecv: a group with two transfers to or from one rank needs NCCL 2.8, found %d.%d", v.Major, v.Minor)
		}
	}
	return nil
}

func sharePeer(a, b backend.Call) bool {
	return a.Routine == routine.SendRecv && b.Routine == routine.SendRecv &&
		(a.To == b.To && a.To != backend.NoPeer || a.From == b.From && a.From != backend.NoPeer)
}

func (c *comm) enqueueGroup(calls []backend.Call) error {
	if len(calls) == 1 {
		return c.enqueue(calls[0])
	}
	for p := range phases {
		if err := c.enqueuePhase(calls, p); err != nil {
			return c.abort(err) // some calls may be running, on buffers that the caller now takes to be idle
		}
	}
	return nil
}

func (c *comm) enqueuePhase(calls []backend.Call, p phase) error {
	if p == collectivesOfTransfers { // each is an NCCL group already
		return c.enqueueEach(calls, p)
	}
	if err := statusError(C.struct_gpu_status{nccl: C.nccl_GroupStart()}); err != nil {
		return err
	}
	err := c.enqueueEach(calls, p)
	ended := C.nccl_GroupEnd() // even after a failure, or the thread stays in the group
	if err != nil {
		return err
	}
	return statusError(C.struct_gpu_status{nccl: ended})
}

func (c *comm) enqueueEach(calls []backend.Call, p phase) error {
	for _, call := range calls {
		if phaseOf(call.Routine) != p {
			continue
		}
		if err := c.enqueue(call); err != nil {
			return err
		}
	}
	return nil
}
