package nccl

// #cgo noescape nccl_CommGetAsyncError
// #cgo nocallback nccl_CommGetAsyncError
// #include "binding.h"
import "C"

import (
	"errors"
	"unsafe"
)

// UniqueID lets the ranks of a new communicator find each other. The process that made it must
// stay alive until they have.
type UniqueID [C.sizeof_nccl_id]byte

// NewUniqueID makes an ID, which one rank then hands to the others.
func NewUniqueID() (UniqueID, error) {
	var id UniqueID
	if _, err := Load(); err != nil {
		return id, err
	}
	err := check("ncclGetUniqueId", C.nccl_GetUniqueId((*C.nccl_id)(unsafe.Pointer(&id))))
	return id, err
}

// Comm is one rank's end of a group of GPUs. One goroutine at a time may use it.
type Comm struct {
	handle  C.nccl_comm
	version Version
}

var errClosed = errors.New("the NCCL communicator was destroyed or aborted")

// NewComm joins a communicator on the current context's device. It returns once all ranks have.
func NewComm(id UniqueID, rank, size int) (*Comm, error) {
	library, err := Load()
	if err != nil {
		return nil, err
	}
	c := &Comm{version: library.Version}
	code := C.nccl_CommInitRank(&c.handle, C.int(size), *(*C.nccl_id)(unsafe.Pointer(&id)), C.int(rank))
	if err := check("ncclCommInitRank", code); err != nil {
		return nil, err
	}
	return c, nil
}

// Split returns a communicator of the ranks that gave the same color, ordered by key. Every rank
// calls it, with a color that is not negative.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if err := errors.Join(c.checkOpen(), c.version.SupportsSplit()); err != nil {
		return nil, err
	}
	part := &Comm{version: c.version}
	if err := check("ncclCommSplit", C.nccl_CommSplit(c.handle, C.int(color), C.int(key), &part.handle, nil)); err != nil {
		return nil, err
	}
	return part, nil
}

// Handle returns the ncclComm_t, for C code. It is nil after Destroy or Abort.
func (c *Comm) Handle() unsafe.Pointer { return unsafe.Pointer(c.handle) }

// AsyncError returns the error, such as a lost peer, that stopped work already enqueued. Such work
// never finishes, so call Abort.
func (c *Comm) AsyncError() error {
	if err := c.checkOpen(); err != nil {
		return err
	}
	var state C.nccl_result
	if err := check("ncclCommGetAsyncError", C.nccl_CommGetAsyncError(c.handle, &state)); err != nil {
		return err
	}
	return check("asynchronous NCCL error", state)
}

// Destroy releases the communicator once its work is done. After Abort it does nothing.
func (c *Comm) Destroy() error {
	if c.handle == nil {
		return nil
	}
	return check("ncclCommDestroy", C.nccl_CommDestroy(c.take()))
}

// Abort stops the communicator's work and releases it.
func (c *Comm) Abort() error {
	if c.handle == nil {
		return nil
	}
	return check("ncclCommAbort", C.nccl_CommAbort(c.take()))
}

func (c *Comm) take() C.nccl_comm {
	handle := c.handle
	c.handle = nil
	return handle
}

func (c *Comm) checkOpen() error {
	if c.handle == nil {
		return errClosed
	}
	return nil
}
