// Package routine is the table of collectives: the buffers each takes, where its data goes, and
// how its bus bandwidth is counted.
package routine

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/words"
)

// Routine is a collective.
type Routine int

// The routines.
const (
	AllReduce Routine = iota
	AllGather
	ReduceScatter
	Broadcast
	Reduce
	AllToAll
	Gather
	Scatter
	SendRecv
	// Split keeps a rank's own block of its send buffer. It is no collective, and only tensors have it.
	Split
	// Hypercube is an AllGather made of sends and receives, on a power of two of ranks. Only the stand-in
	// for nccl-tests has it.
	Hypercube
	// AllToAllV is an AllToAll whose shares differ. It is not in All, since it also needs those shares.
	AllToAllV
)

// Flow is how a routine's data best moves between hosts, which sets its ideal bandwidth.
type Flow int

// The flows.
const (
	// Direct transfers are bound by one rank's links, which a node's figures do not describe.
	Direct Flow = iota
	// Ring sends most of the data within hosts.
	Ring
	// Chain sends all of the data across every link.
	Chain
	// Exchange sends each pair of ranks data of their own.
	Exchange
)

// Member is one rank's place in a call.
type Member struct{ Rank, Ranks, Root int }

// A buffer is made of blocks of count elements: one, or one per rank where it is split.
type entry struct {
	name                 string
	splitSend, splitRecv bool
	rootSends, rootRecvs bool // the other ranks do not
	outOfPlaceOnly       bool
	flow                 Flow
	busFactor            func(ranks float64) float64
	// origin names the rank whose data lands in a receive block. It is nil for a reduction.
	origin func(m Member, block int) int
}

var table = [...]entry{
	AllReduce:     {name: "allreduce", flow: Ring, busFactor: twiceOthersShare},
	AllGather:     {name: "allgather", splitRecv: true, flow: Ring, busFactor: othersShare, origin: blockOwner},
	ReduceScatter: {name: "reducescatter", splitSend: true, flow: Ring, busFactor: othersShare},
	Broadcast:     {name: "broadcast", rootSends: true, flow: Chain, busFactor: whole, origin: root},
	Reduce:        {name: "reduce", rootRecvs: true, flow: Chain, busFactor: whole},
	AllToAll: {
		name: "alltoall", splitSend: true, splitRecv: true, outOfPlaceOnly: true,
		flow: Exchange, busFactor: othersShare, origin: blockOwner,
	},
	Gather:   {name: "gather", splitRecv: true, rootRecvs: true, busFactor: othersShare, origin: blockOwner},
	Scatter:  {name: "scatter", splitSend: true, rootSends: true, busFactor: othersShare, origin: root},
	SendRecv: {name: "sendrecv", outOfPlaceOnly: true, busFactor: whole, origin: previousRank},
	Split:    {name: "split", splitSend: true, outOfPlaceOnly: true, busFactor: nothing, origin: ownRank},

	AllToAllV: {name: "alltoallv", splitSend: true, splitRecv: true, outOfPlaceOnly: true, busFactor: othersShare, origin: blockOwner},
	Hypercube: {name: "hypercube", splitRecv: true, busFactor: othersShare, origin: blockOwner},
}

func nothing(float64) float64            { return 0 }
func whole(float64) float64              { return 1 }
func othersShare(n float64) float64      { return (n - 1) / n }
func twiceOthersShare(n float64) float64 { return 2 * (n - 1) / n }

func blockOwner(_ Member, block int) int { return block }
func ownRank(m Member, _ int) int        { return m.Rank }
func root(m Member, _ int) int           { return m.Root }
func previousRank(m Member, _ int) int   { return m.Previous() }

// Previous returns the rank that m receives from in SendRecv.
func (m Member) Previous() int { return (m.Rank + m.Ranks - 1) % m.Ranks }

// Next returns the rank that m sends to in SendRecv.
func (m Member) Next() int { return (m.Rank + 1) % m.Ranks }

// All returns every collective.
func All() []Routine {
	all := make([]Routine, Split)
	for i := range all {
		all[i] = Routine(i)
	}
	return all
}

// Parse finds a routine by any spelling of its name.
func Parse(name string) (Routine, error) {
	folded := strings.TrimPrefix(words.Fold(name), "nccl")
	if folded == "bcast" {
		return Broadcast, nil
	}
	var names []string
	for r, e := range table[:Split] {
		if folded == e.name {
			return Routine(r), nil
		}
		names = append(names, e.name)
	}
	return 0, fmt.Errorf("unknown routine %q%s; the routines are %s", name, words.Hint(name, names), strings.Join(names, ", "))
}

// ParseUneven is Parse for a caller that can give AllToAllV its shares.
func ParseUneven(name string) (Routine, error) {
	if words.Fold(name) == AllToAllV.String() {
		return AllToAllV, nil
	}
	return Parse(name)
}

// Named returns the routine whose String is name, even one that Parse does not offer.
func Named(name string) (r Routine, found bool) {
	i := slices.IndexFunc(table[:], func(e entry) bool { return e.name == name })
	return Routine(max(i, 0)), i >= 0
}

func (r Routine) String() string { return table[r].name }

// Reduces reports whether r takes a reduction.
func (r Routine) Reduces() bool { return table[r].origin == nil }

// Rooted reports whether r takes a root.
func (r Routine) Rooted() bool { return table[r].rootSends || table[r].rootRecvs }

// HasInPlace reports whether r can send from and receive into one buffer.
func (r Routine) HasInPlace() bool { return !table[r].outOfPlaceOnly }

// BusFactor returns bus bandwidth divided by algorithm bandwidth.
func (r Routine) BusFactor(ranks int) float64 { return table[r].busFactor(float64(ranks)) }

// Flow returns how r's data best moves. NCCL chooses an algorithm for a Ring or a Chain only.
func (r Routine) Flow() Flow { return table[r].flow }

// Sends reports whether m's send buffer is read.
func (r Routine) Sends(m Member) bool { return !table[r].rootSends || m.Rank == m.Root }

// Receives reports whether m's receive buffer gets a result.
func (r Routine) Receives(m Member) bool { return !table[r].rootRecvs || m.Rank == m.Root }

// Origin returns the rank whose data lands in m's receive block. r must not be a reduction.
func (r Routine) Origin(m Member, block int) int { return table[r].origin(m, block) }

// SourceBlock returns the block of each send buffer that is meant for m.
func (r Routine) SourceBlock(m Member) int {
	if table[r].splitSend {
		return m.Rank
	}
	return 0
}
