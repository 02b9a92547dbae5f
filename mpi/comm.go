package mpi

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

// Comm is a group of ranks. Apart from Rank, Size, Handle and Abort, its methods are collective:
// every rank calls them, in the same order.
type Comm struct {
	handle     C.mpi_comm
	rank, size C.int
}

func newComm(handle C.mpi_comm) (*Comm, error) {
	c := &Comm{handle: handle}
	if err := check("MPI_Comm_rank", C.mpi_Comm_rank(handle, &c.rank)); err != nil {
		return nil, err
	}
	if err := check("MPI_Comm_size", C.mpi_Comm_size(handle, &c.size)); err != nil {
		return nil, err
	}
	return c, nil
}

// adopt is newComm for a handle that came from a split, and frees it on an error.
func adopt(handle C.mpi_comm) (*Comm, error) {
	c, err := newComm(handle)
	if err != nil {
		return nil, errors.Join(err, (&Comm{handle: handle}).Free())
	}
	return c, nil
}

// Rank returns this process's number in c.
func (c *Comm) Rank() int { return int(c.rank) }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return int(c.size) }

// Handle returns the MPI_Comm, for C code.
func (c *Comm) Handle() uintptr { return uintptr(c.handle) }

// Split returns a communicator of the ranks that gave the same color, ordered by key.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if color < 0 || int(C.int(color)) != color || int(C.int(key)) != key {
		return nil, fmt.Errorf("MPI_Comm_split: color %d or key %d is out of range", color, key)
	}
	var handle C.mpi_comm
	if err := check("MPI_Comm_split", C.mpi_Comm_split(c.handle, C.int(color), C.int(key), &handle)); err != nil {
		return nil, err
	}
	return adopt(handle)
}

// SplitByHost returns a communicator of the ranks that share this one's host.
func (c *Comm) SplitByHost() (*Comm, error) {
	var handle C.mpi_comm
	code := C.mpi_Comm_split_type(c.handle, C.int(C.gocomm_mpi.COMM_TYPE_SHARED), c.rank, C.gocomm_mpi.INFO_NULL, &handle)
	if err := check("MPI_Comm_split_type", code); err != nil {
		return nil, err
	}
	return adopt(handle)
}

// Free releases a communicator that came from a split.
func (c *Comm) Free() error { return check("MPI_Comm_free", C.mpi_Comm_free(&c.handle)) }

// Abort ends every rank of the job with an exit code. It returns only if that fails.
func (c *Comm) Abort(code int) error { return check("MPI_Abort", C.mpi_Abort(c.handle, C.int(code))) }

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return check("MPI_Barrier", C.mpi_Barrier(c.handle)) }

// Broadcast overwrites data, which has one length on all ranks, with rank 0's.
func (c *Comm) Broadcast(data []byte) error {
	return check("MPI_Bcast", C.mpi_Bcast(pointer(data), C.int64_t(len(data)), C.gocomm_mpi.UINT8_T, 0, c.handle))
}

// Gather returns every rank's data, joined in rank order, on rank 0, and nil on the others. The data
// has one length on all ranks.
func (c *Comm) Gather(data []byte) ([]byte, error) {
	var all []byte
	if c.rank == 0 {
		all = make([]byte, len(data)*c.Size())
	}
	count, bytes := C.int64_t(len(data)), C.gocomm_mpi.UINT8_T
	return all, check("MPI_Gather", C.mpi_Gather(pointer(data), count, bytes, pointer(all), count, bytes, 0, c.handle))
}

// Sum returns the elementwise sum of every rank's values.
func (c *Comm) Sum(values ...float64) ([]float64, error) { return c.reduce(values, C.gocomm_mpi.SUM) }

// Max returns the elementwise maximum of every rank's values.
func (c *Comm) Max(values ...float64) ([]float64, error) { return c.reduce(values, C.gocomm_mpi.MAX) }

func (c *Comm) reduce(values []float64, op C.mpi_op) ([]float64, error) {
	out := make([]float64, len(values))
	code := C.mpi_Allreduce(pointer(values), pointer(out), C.int64_t(len(values)), C.gocomm_mpi.DOUBLE, op, c.handle)
	return out, check("MPI_Allreduce", code)
}

// pointer gives an empty slice no address: MPICH refuses a send and a receive buffer that share one.
func pointer[T any](s []T) unsafe.Pointer {
	if len(s) == 0 {
		return nil
	}
	return unsafe.Pointer(&s[0])
}
