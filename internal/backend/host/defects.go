package host

// #include "loop.h"
import "C"

import (
	"bytes"
	"slices"
	"strings"
	"unsafe"

	"gocomm/internal/backend"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
)

// comparesUnsignedAsSigned detects the defect in MPICH 4.0's MPI_MIN and MPI_MAX.
func comparesUnsignedAsSigned() (bool, error) {
	const size = 136 // takes a vectorised op through both its loop and its remainder
	for _, t := range []dtype.Type{dtype.Uint8, dtype.Uint32, dtype.Uint64} {
		large, small := bytes.Repeat([]byte{0xff}, size), make([]byte, size)
		code := C.mpi_Reduce_local(unsafe.Pointer(&large[0]), unsafe.Pointer(&small[0]), C.int(size/t.Size()), datatype(t), C.gocomm_mpi.MAX)
		if code != 0 || !bytes.Equal(small, large) {
			return true, check(code)
		}
	}
	return false, nil
}

// crashInPlaceReduce lists the libraries, the last two built on MPICH 3.4, that can dereference
// MPI_IN_PLACE in a reduce whose root is not 0. A crash cannot be probed for.
var crashInPlaceReduce = []string{"MPICH 3.", "MPICH 4.0", "MPICH 4.1", "CRAY MPICH", "MVAPICH "}

// mayCrashInPlace reports whether a call is such a reduce.
func (p *process) mayCrashInPlace(call backend.Call) bool {
	return call.Routine == routine.Reduce && call.Root != 0 &&
		slices.ContainsFunc(crashInPlaceReduce, func(name string) bool { return strings.HasPrefix(p.job.MPIVersion, name) })
}

// avoidInPlaceReduce has its root receive into a spare buffer, and copy from there.
func (c *comm) avoidInPlaceReduce(prepared *C.struct_host_call, call backend.Call, spareOffset int64) error {
	if prepared.send != C.gocomm_mpi.IN_PLACE || !c.mayCrashInPlace(call) {
		return nil
	}
	spare, err := c.reserveSpare(spareOffset + call.BlockBytes())
	spare += C.uintptr_t(spareOffset)
	prepared.send, prepared.recv = C.uintptr_t(call.Send), spare
	prepared.copy_from, prepared.copy_bytes = spare, C.size_t(call.BlockBytes())
	return err
}
