// Package mpigroup is the control plane over MPI.
package mpigroup

import (
	"encoding/binary"
	"os"
	"slices"

	"gocomm/internal/job/bootstrap"
	"gocomm/mpi"
)

// Group is a bootstrap.Group. The host backend also moves its data over communicators split from Comm.
type Group struct {
	*mpi.Comm
	Library  mpi.Library
	hostname string
	isWorld  bool
}

// NoLibraryError means that no usable MPI library could be loaded.
type NoLibraryError struct{ error }

// Start starts MPI, and returns the group of all ranks. Unless anyThread is set, which makes small
// calls slower, every call must come from this goroutine, locked to its thread.
func Start(anyThread bool) (*Group, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	level := mpi.ThreadSingle
	if anyThread {
		level = mpi.ThreadMultiple
	}
	world, library, err := mpi.Init(level)
	if err != nil && library.Path == "" {
		return nil, NoLibraryError{err}
	}
	if err != nil {
		return nil, err
	}
	return &Group{Comm: world, Library: library, hostname: hostname, isWorld: true}, nil
}

// Hostname returns this rank's.
func (g *Group) Hostname() string { return g.hostname }

// Close finalizes MPI if the group is that of all ranks.
func (g *Group) Close() error {
	if g.isWorld {
		return mpi.Finalize()
	}
	return g.Free()
}

// Split returns the ranks that gave the same color, ordered by key.
func (g *Group) Split(color, key int) (bootstrap.Group, error) {
	return g.wrap(g.Comm.Split(color, key))
}

// SplitByHost returns the ranks that can share memory with this one.
func (g *Group) SplitByHost() (bootstrap.Group, error) { return g.wrap(g.Comm.SplitByHost()) }

func (g *Group) wrap(comm *mpi.Comm, err error) (bootstrap.Group, error) {
	if err != nil {
		return nil, err
	}
	return &Group{Comm: comm, Library: g.Library, hostname: g.hostname}, nil
}

// Broadcast returns rank 0's data on every rank.
func (g *Group) Broadcast(data []byte) ([]byte, error) {
	if g.Rank() != 0 {
		data = nil
	}
	padded, err := g.pad(data)
	if err != nil {
		return nil, err
	}
	if err := g.Comm.Broadcast(padded); err != nil {
		return nil, err
	}
	return unpad(padded), nil
}

// Gather returns every rank's data on rank 0, and nil on the others.
func (g *Group) Gather(data []byte) (all [][]byte, err error) {
	padded, err := g.pad(data)
	if err != nil {
		return nil, err
	}
	joined, err := g.Comm.Gather(padded)
	if err != nil {
		return nil, err
	}
	for piece := range slices.Chunk(joined, len(padded)) {
		all = append(all, unpad(piece))
	}
	return all, nil
}

const lengthBytes = 8

// pad gives the data one length on all ranks, as MPI needs, and puts its own length in front.
func (g *Group) pad(data []byte) ([]byte, error) {
	longest, err := g.Max(float64(len(data)))
	if err != nil {
		return nil, err
	}
	padded := make([]byte, lengthBytes+int(longest[0]))
	binary.LittleEndian.PutUint64(padded, uint64(len(data)))
	copy(padded[lengthBytes:], data)
	return padded, nil
}

func unpad(padded []byte) []byte { return padded[lengthBytes:][:binary.LittleEndian.Uint64(padded)] }
