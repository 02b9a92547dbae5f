// Package backend is the contract between the code that uses collectives and the two libraries that
// provide them: NCCL on GPU memory, in package gpu, and MPI on host memory, in package host.
package backend

import (
	"errors"
	"time"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/coll/routine"
	"gocomm/internal/job/bootstrap"
)

// The backends' names.
const (
	Auto = "auto"
	MPI  = "mpi"
	NCCL = "nccl"
)

// ErrRejected is in an error by which the library declined a call or a split. Nothing was started.
var ErrRejected = errors.New("rejected")

// ErrPeer is in an error that was only caused by another rank's error.
var ErrPeer = errors.New("a peer failed")

// Grace is how long a call may overrun its deadline, giving up and aborting included.
const Grace = 4 * time.Second

// Options say which backend to open, and how.
type Options struct {
	Name string
	// TuneHost puts host buffers on huge pages, and has the process's allocator keep MPI's scratch
	// memory between calls.
	TuneHost bool
	// Tensors has a GPU compile the kernel that packs narrow rows, which other jobs need not wait for.
	Tensors bool
	// GPU is this rank's device. If it is nil, the local rank picks one.
	GPU *ChosenGPU `json:"-"`
	// NCCL and DefaultStream are for the stand-in for nccl-tests. DefaultStream puts the calls on CUDA's
	// default stream, not on one of the communicator's own.
	NCCL          NCCLConfig
	DefaultStream bool
	// Deadline, if set, is for ranks that may fail. The caller moves it between calls. On a GPU, a call
	// that passes it returns deadline.ErrPassed, and an error aborts only its own communicator. Such a
	// communicator can only Time and Close. A call into MPI cannot be given up, so on host memory it has no effect.
	Deadline *time.Time
	// WhileConnecting, if set with Deadline, is called about once a second while a GPU's Connect waits.
	// The ranks of the group call it equally often, and it may move the deadline.
	WhileConnecting func() error `json:"-"`
}

// NCCLConfig is the fields of ncclConfig_t that nccl-tests sets. A release that lacks one runs without it.
type NCCLConfig struct {
	// CTAPolicy is nil for NCCL's own.
	CTAPolicy          *int
	NVLinkCentricSched bool
}

// ChosenGPU is a device, and the setting that chose it.
type ChosenGPU struct {
	Ordinal int
	Setting string
}

// Backend is one rank's memory, and its means of joining other ranks.
type Backend interface {
	Info() Info
	// Alloc returns memory whose contents are undefined.
	Alloc(bytes int64) (Memory, error)
	// Connect returns a communicator of the ranks, which all call it. The caller keeps the group open
	// for as long as the communicator is.
	Connect(ranks bootstrap.Group) (Comm, error)
}

// NoPeer as To or From makes a SendRecv one-way.
const NoPeer = -1

// Call is one collective. Its arguments mean what they do in NCCL, in-place rules included.
type Call struct {
	Routine    routine.Routine
	Send, Recv uintptr
	Count      int64
	Type       dtype.Type
	Op         dtype.Op
	Root       int
	To, From   int // the peers of a SendRecv
	// Rows, if above 0, makes an AllGather, a ReduceScatter or a Split act on an axis of a tensor. Each
	// block then has so many rows, and the larger buffer holds the first row of every block, then the
	// second, and so on. Such a call is out of place, and its Count is a multiple of Rows above 0.
	Rows int64
	// Splits are the shares of an AllToAllV, whose Count is then only a bound: neither buffer holds more
	// than Count elements for each rank. Without them, every share is Count.
	Splits *Splits
}

// Splits are the elements that a rank sends to each rank and receives from each. The shares lie end to end
// in each buffer, in the order of the ranks.
type Splits struct{ Send, Recv []int64 }

// Shares returns the elements that an AllToAllV sends to a peer and receives from it.
func (c Call) Shares(peer int) (send, recv int64) {
	if c.Splits == nil {
		return c.Count, c.Count
	}
	return c.Splits.Send[peer], c.Splits.Recv[peer]
}

// BlockBytes returns the size of Count elements.
func (c Call) BlockBytes() int64 { return c.Count * c.Type.Size() }

// RowBytes returns the size of one row of a block.
func (c Call) RowBytes() int64 { return c.BlockBytes() / c.Rows }

// IsOverlaid reports whether a rank's buffers lie as NCCL's in-place form has them.
func (c *Call) IsOverlaid(rank int) bool {
	send, recv := c.Routine.InPlaceBlocks(rank)
	return c.Send-c.Recv == uintptr((send-recv)*c.Count*c.Type.Size())
}

// Request is a call that a communicator has started. They count from 1, so 0 has always finished.
type Request uint64

// Memory is one allocation. Its methods take ranges that lie inside it, and return when done.
type Memory interface {
	Address() uintptr
	Write(offset int64, from []byte) error
	Read(offset int64, to []byte) error
	Zero(offset, bytes int64) error
	Free() error
}

// Info describes what a communicator runs on.
type Info struct {
	Backend string
	// The rest is empty on host memory.
	NCCLVersion, NCCLPath, CUDAVersion string
	Device                             *Device
	// RejectsTunings means that NCCL refuses an NCCL_ALGO or NCCL_PROTO that it cannot obey.
	RejectsTunings bool
}

// Device is a rank's GPU.
type Device struct {
	Ordinal              int
	Name, UUID, PCIBusID string
}

// Comm is a group of ranks. One goroutine at a time may use it. Its calls run one after another, in
// the order in which they were made or started.
type Comm interface {
	Info() Info
	Rank() int
	Size() int

	// Alloc returns memory whose contents are undefined.
	Alloc(bytes int64) (Memory, error)
	// Fits says why this rank cannot have buffers of so many bytes, along with what the library
	// needs to run the call on them, or returns nil.
	Fits(call Call, bufferBytes int64) error
	// Capacity returns the memory of this rank's GPU, or its share of what its host has available.
	Capacity() (int64, error)
	// Trim releases the scratch memory that earlier calls left behind.
	Trim()

	// Supports says why the call cannot be made, or returns nil. All ranks get the same answer.
	Supports(call Call) error
	// InPlace returns the call with both its buffers inside the one at address, in the library's
	// own in-place form, which costs no copy.
	InPlace(call Call, address uintptr) Call
	// Do makes a call and waits for it.
	Do(call Call) error
	// Start begins a group of calls, and does not wait for them. All ranks start a collective in that form,
	// and in a group with the same collectives. The sends and receives of a group do not wait for each other.
	// No call may write what another uses, and one that has Rows is alone. A group of none finishes after all
	// earlier work.
	//
	// The buffers must stay allocated until the group has finished, but the calls and their Splits need not.
	// On host memory it moves only while this rank is inside a method of this communicator, so the caller
	// must keep polling.
	Start(calls ...Call) (Request, error)
	// Poll moves the started calls on without waiting, and reports whether a request has finished.
	// After an error, no later request finishes.
	Poll(request Request) (bool, error)
	// Wait returns once a request has finished.
	Wait(request Request) error
	// Time lines the ranks up, runs a batch, and returns how long it took on this rank.
	Time(batch Batch) (time.Duration, error)

	// Split returns the ranks that gave the same color, ordered by key.
	Split(color, key int) (Comm, error)
	Close() error
}

// OnHost is a Comm on host memory.
type OnHost interface {
	// Wrap returns the caller's bytes as Memory. It pins them until Free, which leaves them to the caller.
	Wrap(data []byte) Memory
}

// Repeater is a Comm whose smallest calls are so short that passing a Call shows in their time.
type Repeater interface {
	// Repeat makes the call of the latest Do again. That Do must have succeeded.
	Repeat() error
}

// OnGPU is a Comm on a GPU. A stream is a CUstream of the device's primary context.
type OnGPU interface {
	// Wrap checks that a range is inside one allocation on this rank's GPU. Free leaves it to the caller.
	Wrap(address uintptr, bytes int64) (Memory, error)
	// Stream returns the one that the calls run on.
	Stream() uintptr
	// After has later calls wait for the work that is now on a stream.
	After(stream uintptr) error
	// Before has a stream's later work wait for what is now on the communicator's.
	Before(stream uintptr) error
	// MakeCurrent makes the device's context current on the caller's thread. Any goroutine may call it at any time.
	MakeCurrent() error
}

// Registration says how NCCL is told of a buffer.
type Registration int

// The registrations.
const (
	Unregistered Registration = iota
	LocalBuffer
	SymmetricWindow
)

// Registrar is a Comm that can register buffers with NCCL.
type Registrar interface {
	// CanRegister says why the library cannot, or returns nil.
	CanRegister(how Registration) error
	// AllocRegistered is Alloc from NCCL's own allocator, where it has one. Every rank calls it.
	AllocRegistered(bytes int64, how Registration) (Memory, error)
}

// Configurable is a Comm that takes an NCCLConfig.
type Configurable interface {
	HasCTAPolicy(policy int) bool
}

// MemoryMeter is a Comm on a GPU.
type MemoryMeter interface {
	// MemoryTaken returns how far the GPU's free memory has fallen since before the first communicator was made.
	MemoryTaken() (int64, error)
}

// Overlay returns the call in NCCL's in-place form, in the buffer at address.
func Overlay(call Call, address uintptr, rank int) Call {
	send, recv := call.Routine.InPlaceBlocks(rank)
	call.Send = address + uintptr(send*call.BlockBytes())
	call.Recv = address + uintptr(recv*call.BlockBytes())
	return call
}
