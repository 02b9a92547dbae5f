package nccl

/*
#include "binding.h"

// Go must not hold a device address, or a handle that may be one, as a pointer.
static nccl_result mem_alloc(uintptr_t *address, size_t bytes) { return nccl_MemAlloc((void **)address, bytes); }
static nccl_result mem_free(uintptr_t address) { return nccl_MemFree((void *)address); }

static nccl_result register_buffer(nccl_comm c, uintptr_t address, size_t bytes, uintptr_t *handle) {
  return nccl_CommRegister(c, (void *)address, bytes, (void **)handle);
}
static nccl_result deregister_buffer(nccl_comm c, uintptr_t handle) { return nccl_CommDeregister(c, (void *)handle); }

static nccl_result register_window(nccl_comm c, uintptr_t address, size_t bytes, uintptr_t *handle) {
  return nccl_CommWindowRegister(c, (void *)address, bytes, (nccl_window *)handle, NCCL_SYMMETRIC_WINDOW);
}
static nccl_result deregister_window(nccl_comm c, uintptr_t handle) { return nccl_CommWindowDeregister(c, (nccl_window)handle); }
*/
import "C"

import (
	"errors"

	"gocomm/cuda"
)

// SupportsRegistration returns an error if v can neither allocate nor register buffers.
func (v Version) SupportsRegistration() error { return v.require("registering buffers", 19) }

// SupportsWindows returns an error if v has no symmetric windows.
func (v Version) SupportsWindows() error { return v.require("registering symmetric windows", 27) }

// Alloc returns memory of the kind that NCCL can register, on the current context's device.
func Alloc(bytes int64) (cuda.Address, error) {
	if err := canAllocate(); err != nil {
		return 0, err
	}
	var address C.uintptr_t
	err := check("ncclMemAlloc", C.mem_alloc(&address, C.size_t(bytes)))
	return cuda.Address(address), err
}

// Free releases memory from Alloc, which must no longer be registered.
func Free(address cuda.Address) error {
	if err := canAllocate(); err != nil {
		return err
	}
	return check("ncclMemFree", C.mem_free(C.uintptr_t(address)))
}

func canAllocate() error {
	library, err := Load()
	if err != nil {
		return err
	}
	return library.Version.SupportsRegistration()
}

// Register lets the communicator's calls use a buffer without copying it. Call deregister before
// destroying the communicator or freeing the buffer.
func (c *Comm) Register(address cuda.Address, bytes int64) (deregister func() error, err error) {
	if err := errors.Join(c.checkOpen(), c.version.SupportsRegistration()); err != nil {
		return nil, err
	}
	var handle C.uintptr_t
	err = check("ncclCommRegister", C.register_buffer(c.handle, C.uintptr_t(address), C.size_t(bytes), &handle))
	return c.undo(handle, func() error { return check("ncclCommDeregister", C.deregister_buffer(c.handle, handle)) }), err
}

// RegisterWindow is Register for a symmetric window. Every rank calls it, with as many bytes from Alloc.
func (c *Comm) RegisterWindow(address cuda.Address, bytes int64) (deregister func() error, err error) {
	if err := errors.Join(c.checkOpen(), c.version.SupportsWindows()); err != nil {
		return nil, err
	}
	var handle C.uintptr_t
	err = check("ncclCommWindowRegister", C.register_window(c.handle, C.uintptr_t(address), C.size_t(bytes), &handle))
	return c.undo(handle, func() error { return check("ncclCommWindowDeregister", C.deregister_window(c.handle, handle)) }), err
}

// undo returns a function that deregisters once. NCCL gives no handle where it registers nothing, and
// destroying a communicator removes its registrations.
func (c *Comm) undo(handle C.uintptr_t, deregister func() error) func() error {
	return func() error {
		if handle == 0 || c.handle == nil {
			return nil
		}
		handle = 0
		return deregister()
	}
}
