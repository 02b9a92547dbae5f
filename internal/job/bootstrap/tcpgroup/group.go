// Package tcpgroup is the control plane over TCP, for GPU jobs that have no MPI.
//
// The ranks form a tree. On each host the first to start becomes the leader: the others connect to it
// over a Unix socket, and it connects to rank 0. A collective call travels up the tree, gathered into
// one message for each host, and its result travels down. A call within one host ends at its leader.
package tcpgroup

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"

	"gocomm/internal/job/bootstrap"
)

// Group is a bootstrap.Group.
type Group struct {
	node *node
	id   uint64 // 0 for the group of all ranks
	placement
	splits int
}

// placement is a rank's place in a group. Local counts the members that have the same leader.
type placement struct{ Rank, Size, Local int }

// Rank returns this process's number in the group.
func (g *Group) Rank() int { return g.placement.Rank }

// Size returns the number of ranks in the group.
func (g *Group) Size() int { return g.placement.Size }

// Hostname returns this rank's.
func (g *Group) Hostname() string { return g.node.Hostname }

// Barrier returns once every rank has called it.
func (g *Group) Barrier() error {
	_, err := g.call(opBarrier, nil)
	return err
}

// Broadcast returns rank 0's data on every rank.
func (g *Group) Broadcast(data []byte) ([]byte, error) {
	if g.Rank() != 0 {
		data = nil
	}
	return g.call(opBroadcast, data)
}

// Gather returns every rank's data on rank 0, and nil on the others.
func (g *Group) Gather(data []byte) (all [][]byte, err error) {
	joined, err := g.call(opGather, data)
	if err != nil || g.Rank() != 0 {
		return nil, err
	}
	err = json.Unmarshal(joined, &all)
	return all, err
}

// Max returns the maximum over ranks of each value.
func (g *Group) Max(values ...float64) ([]float64, error) { return g.reduce(opMax, values) }

// Sum returns the sum over ranks of each value.
func (g *Group) Sum(values ...float64) ([]float64, error) { return g.reduce(opSum, values) }

func (g *Group) reduce(op op, values []float64) ([]float64, error) {
	reduced, err := g.call(op, encodeFloats(values))
	return decodeFloats(reduced), err
}

// Split returns the ranks that gave the same color, ordered by key.
func (g *Group) Split(color, key int) (bootstrap.Group, error) {
	if color < 0 || int(int32(color)) != color || int(int32(key)) != key { // as MPI and NCCL require
		return nil, fmt.Errorf("splitting a group: color %d or key %d is out of range", color, key)
	}
	return g.split(splitRequest{fmt.Sprint(color), key})
}

// SplitByHost returns the ranks that have this one's HostID.
func (g *Group) SplitByHost() (bootstrap.Group, error) {
	return g.split(splitRequest{g.node.HostID, g.Rank()})
}

func (g *Group) split(request splitRequest) (bootstrap.Group, error) {
	reply, err := g.call(opSplit, encode(request))
	if err != nil {
		return nil, err
	}
	g.splits++
	id := fnv.New64a()
	_, _ = fmt.Fprintln(id, g.id, g.splits, request.Color) // a hash takes every write
	part := &Group{node: g.node, id: id.Sum64()}
	return part, json.Unmarshal(reply, &part.placement)
}

// Close closes the connections if the group is that of all ranks. No other group holds anything.
func (g *Group) Close() error {
	if g.id != 0 {
		return nil
	}
	_, err := g.call(opClose, nil)
	return err
}

// Abort has OnAbort called on every other rank that the tree still reaches. The caller then exits.
func (g *Group) Abort(code int) error {
	_, err := g.node.submit(&message{Kind: abort, Member: g.node.self(), Code: code})
	return err
}

func (g *Group) call(op op, data []byte) ([]byte, error) {
	own := part{Op: op, Rank: g.Rank(), Leader: noLeader, Data: data}
	reply, err := g.node.submit(&message{Kind: call, Group: g.id, Size: g.Size(), Local: g.Local, Parts: []part{own}})
	if err != nil {
		return nil, err
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return append(reply.ForRank[g.Rank()], reply.ForAll...), nil
}

// encodeFloats is not JSON, which has no infinity.
func encodeFloats(values []float64) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, values) // it fails only for a type of no fixed size
	return data
}

func decodeFloats(data []byte) []float64 {
	values := make([]float64, len(data)/8)
	_, _ = binary.Decode(data, binary.BigEndian, values) // the data is long enough
	return values
}

func encode[T splitRequest | placement | [][]byte](value T) []byte {
	text, _ := json.Marshal(value) // it cannot fail for these types
	return text
}
