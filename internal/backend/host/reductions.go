package host

// #include "loop.h"
import "C"

import (
	"math"
	"strings"
	"sync"

	"gocomm/internal/backend"
	"gocomm/internal/backend/host/kernels"
	"gocomm/internal/coll/dtype"
	"gocomm/internal/job"
)

// datatype carries the floats that MPI lacks as unsigned integers of their size.
func datatype(t dtype.Type) C.mpi_datatype {
	b := &C.gocomm_mpi
	return [...]C.mpi_datatype{
		dtype.Int8: b.INT8_T, dtype.Uint8: b.UINT8_T, dtype.Int32: b.INT32_T, dtype.Uint32: b.UINT32_T,
		dtype.Int64: b.INT64_T, dtype.Uint64: b.UINT64_T, dtype.Float32: b.FLOAT, dtype.Float64: b.DOUBLE,
		dtype.Float16: b.UINT16_T, dtype.Bfloat16: b.UINT16_T, dtype.Float8e4m3: b.UINT8_T, dtype.Float8e5m2: b.UINT8_T,
	}[t]
}

type reduction struct {
	dtype.Type
	dtype.Op
}

// reductions picks MPI's own op where it has one that works, and otherwise supplies one.
type reductions struct {
	largeCounts     bool
	unsignedIsWrong bool
	// sumsSlowly means MPICH itself, whose usual builds add floats one at a time.
	sumsSlowly bool

	mu      sync.Mutex
	created map[reduction]C.mpi_op
}

// newReductions has the ranks settle on what all their libraries can do, since ranks that pass
// different ops or counts to one call hang.
func newReductions(j *job.Job) (*reductions, error) {
	wrong, err := comparesUnsignedAsSigned()
	if err != nil {
		return nil, err
	}
	asNumber := map[bool]float64{true: 1}
	lacks, err := j.Max(asNumber[wrong], asNumber[C.gocomm_mpi.large_counts == 0])
	if err != nil {
		return nil, err
	}
	notMPICH, err := j.Any(!strings.HasPrefix(j.MPIVersion, "MPICH "))
	if err != nil {
		return nil, err
	}
	return &reductions{
		unsignedIsWrong: lacks[0] > 0, largeCounts: lacks[1] == 0, sumsSlowly: !notMPICH, created: map[reduction]C.mpi_op{},
	}, nil
}

func (r *reductions) supplied(t dtype.Type, op dtype.Op) bool {
	if t.Unsigned() {
		return r.unsignedIsWrong && (op == dtype.Min || op == dtype.Max)
	}
	return t.Float() && t.Size() < dtype.Float32.Size()
}

// faster reports whether a call on a tensor gains from our vectorised sum, which gives the same bits. Plain collectives
// keep MPI's sum, because they benchmark MPI. A user-defined op takes its count as an int.
func (r *reductions) faster(call backend.Call, ranks int) bool {
	return r.sumsSlowly && call.Rows > 0 && call.Type.Float() && (call.Op == dtype.Sum || call.Op == dtype.Avg) &&
		call.Count*int64(ranks) <= math.MaxInt32
}

// op returns the op to give MPI. For an average that is the sum.
func (r *reductions) op(call backend.Call, ranks int) (C.mpi_op, error) {
	t, op := call.Type, call.Op
	if op == dtype.Avg {
		op = dtype.Sum
	}
	if b := &C.gocomm_mpi; !r.supplied(t, op) && !r.faster(call, ranks) {
		return [...]C.mpi_op{dtype.Sum: b.SUM, dtype.Prod: b.PROD, dtype.Max: b.MAX, dtype.Min: b.MIN}[op], nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	handle, exists := r.created[reduction{t, op}]
	if !exists {
		const commutes = 1 // otherwise MPI falls back on algorithms half as fast
		if err := check(C.mpi_Op_create((*C.mpi_user_function)(kernels.Reducer(t, op)), commutes, &handle)); err != nil {
			return 0, err
		}
		r.created[reduction{t, op}] = handle
	}
	return handle, nil
}
