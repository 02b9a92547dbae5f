// Package c10d holds what PyTorch's profiler and flight recorder share: the names that
// torch.distributed gives to routines, types and process groups.
package c10d

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/words"
)

// The routines, as gocomm spells them. PyTorch may record others, which keep their own names.
const (
	AllReduce     = "allreduce"
	AllGather     = "allgather"
	ReduceScatter = "reducescatter"
	AllToAll      = "alltoall"
	Broadcast     = "broadcast"
	Reduce        = "reduce"
	Gather        = "gather"
	Scatter       = "scatter"
	Barrier       = "barrier"
	Send          = "send"
	Recv          = "recv"
	// SendRecv is a batch of sends and receives.
	SendRecv = "sendrecv"
	// Coalesced is any other batch of calls.
	Coalesced = "coalesced"
)

const (
	// MaxRanks is the size of the largest job that is read.
	MaxRanks = 1 << 20
	// MaxElements keeps the bytes of any tensor exact as a float64.
	MaxElements = 1 << 46
	// Unknown stands for a size or a rank that a file does not give.
	Unknown = -1

	maxNameLength = 80
)

// A name that contains another comes before it: nccl:all_reduce_barrier is a barrier.
var routines = []string{
	Barrier, AllReduce, ReduceScatter, AllGather, AllToAll, Broadcast, Reduce, Gather, Scatter, SendRecv, Send, Recv, Coalesced,
}

// Routine returns the routine of a name such as nccl:_all_gather_base, c10d::allreduce_ or all_to_allv.
func Routine(name string) string {
	name = name[strings.LastIndexByte(name, ':')+1:]
	folded := strings.ToLower(strings.ReplaceAll(name, "_", ""))
	for _, known := range routines {
		if strings.Contains(folded, known) {
			return known
		}
	}
	return Printable(name)
}

// Benchmarked returns the routine with which gocomm measures a call, if it has one.
func Benchmarked(name string) (r routine.Routine, known bool) {
	if PointToPoint(name) {
		return routine.SendRecv, true
	}
	r, err := routine.Parse(name)
	return r, err == nil
}

// Synchronizes reports whether no rank can finish the routine before every rank has started it.
func Synchronizes(name string) bool {
	return slices.Contains([]string{AllReduce, AllGather, ReduceScatter, AllToAll, Barrier}, name)
}

// PointToPoint reports whether the routine involves only some ranks of its group.
func PointToPoint(name string) bool {
	return name == Send || name == Recv || name == SendRecv
}

// SameSizeOnAllRanks reports whether ranks that give the routine different sizes are in error.
func SameSizeOnAllRanks(name string) bool {
	return slices.Contains([]string{AllReduce, AllGather, ReduceScatter, Broadcast, Reduce}, name)
}

// Peer returns the other rank of a name such as "nccl:send 1->2" or "nccl:recv 2<-3", counted within
// the group, or Unknown.
func Peer(name string) int {
	arrow := max(strings.LastIndex(name, "->"), strings.LastIndex(name, "<-"))
	if arrow < 0 {
		return Unknown
	}
	peer, err := strconv.Atoi(name[arrow+2:])
	if err != nil || peer < 0 {
		return Unknown
	}
	return peer
}

// Type is an element type. Its size is 0 if gocomm does not know the name.
type Type struct {
	Name string
	Size int64
}

// The types that dtype.Parse does not know, and the C++ names of those that it does.
var otherTypes = map[string]Type{
	"byte": {"uint8", 1}, "unsigned char": {"uint8", 1}, "signed char": {"int8", 1}, "bool": {"bool", 1},
	"short": {"int16", 2}, "short int": {"int16", 2},
	"uint16": {"uint16", 2}, "unsigned short": {"uint16", 2}, "short unsigned int": {"uint16", 2},
	"unsigned int": {"uint32", 4},
	"long int":     {"int64", 8}, "long long": {"int64", 8}, "long long int": {"int64", 8},
	"unsigned long": {"uint64", 8}, "long unsigned int": {"uint64", 8},
	"complexhalf": {"complex32", 4}, "complex<c10::half>": {"complex32", 4},
	"complexfloat": {"complex64", 8}, "complex<float>": {"complex64", 8},
	"complexdouble": {"complex128", 16}, "complex<double>": {"complex128", 16},
	"float8e4m3fnuz": {"float8e4m3fnuz", 1}, "float8e5m2fnuz": {"float8e5m2fnuz", 1},
	"float8e8m0fnu": {"float8e8m0fnu", 1}, "float4e2m1fnx2": {"float4e2m1fnx2", 1},
}

// TypeNamed returns the type of a name such as BFloat16, c10::BFloat16 or long int.
func TypeNamed(name string) Type {
	if name == "" {
		return Type{}
	}
	folded := strings.TrimPrefix(words.Fold(name), "c10::")
	if other, found := otherTypes[folded]; found {
		return other
	}
	if known, err := dtype.Parse(folded); err == nil {
		return Type{known.String(), known.Size()}
	}
	return Type{Name: Printable(folded)}
}

// Bytes returns the size of so many elements, or Unknown.
func (t Type) Bytes(elements int64) int64 {
	if t.Size == 0 || elements < 0 || elements > MaxElements {
		return Unknown
	}
	return elements * t.Size
}

// Elements returns the number of elements in a shape, or Unknown for one that no tensor has.
func Elements(shape []int64) int64 {
	elements := int64(1)
	for _, length := range shape {
		if length < 0 || length > 0 && elements > MaxElements/length {
			return Unknown
		}
		elements *= length
	}
	return elements
}

// Group is a process group.
type Group struct {
	// Name is the same on every member. Groups that were split from one parent may share it.
	Name        string
	Description string
	// Ranks are global ranks, in the group's order, or nil where they are not recorded.
	Ranks []int
}

// DefaultGroup is the description of the group of all ranks.
const DefaultGroup = "default_pg"

// NewGroup returns a group whose names are safe to print.
func NewGroup(name, description string, ranks []int) *Group {
	if description == "undefined" {
		description = ""
	}
	if len(ranks) == 0 || slices.Min(ranks) < 0 || slices.Max(ranks) >= MaxRanks {
		ranks = nil
	}
	return &Group{Printable(name), Printable(description), ranks}
}

// Key is equal for the same group in different ranks' files.
func (g *Group) Key() string {
	if g.Ranks == nil {
		return g.Name
	}
	return fmt.Sprintf("%s/%d/%d/%d", g.Name, g.Ranks[0], g.Ranks[len(g.Ranks)-1], len(g.Ranks))
}

// Global returns the global rank of a rank within the group, or Unknown.
func (g *Group) Global(member int) int {
	switch {
	case member >= 0 && member < len(g.Ranks):
		return g.Ranks[member]
	case g.Ranks == nil && g.Description == DefaultGroup && member < MaxRanks:
		return member
	default:
		return Unknown
	}
}

func (g *Group) String() string {
	if g.Description == "" {
		return "group " + g.Name
	}
	return fmt.Sprintf("group %s (%s)", g.Name, g.Description)
}

// List reads a list that PyTorch has written as text, such as "[0, 1]". It returns nil for one that is
// empty, or that PyTorch has shortened with "...".
func List[N int | int64](text string) (numbers []N) {
	for item := range strings.SplitSeq(strings.Trim(text, "[] "), ",") {
		number, err := strconv.ParseInt(strings.TrimSuffix(strings.Trim(item, " \t\r\n\""), ".0"), 10, 64)
		if err != nil || number < 0 {
			return nil
		}
		numbers = append(numbers, N(number))
	}
	return numbers
}

// Printable makes a name from a file safe to print.
func Printable(name string) string { return words.Printable(name, maxNameLength) }
