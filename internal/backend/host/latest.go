package host

/*
#include <stdlib.h>
#include "loop.h"

// An integer argument spares the call cgo's check for Go pointers.
static int repeat_call(uintptr_t call) { return gocomm_host_call((const struct host_call *)call); }
*/
import "C"

import (
	"unsafe"

	"gocomm/internal/backend"
)

// latestCall is a communicator's last blocking call, prepared. A loop that repeats a call prepares it once.
type latestCall struct {
	call     backend.Call
	valid    bool
	prepared *C.struct_host_call // in C's memory
}

func (l *latestCall) is(call *backend.Call) bool { return l.valid && l.call == *call }

func (l *latestCall) set(call backend.Call, prepared C.struct_host_call) {
	if l.prepared == nil {
		l.prepared = (*C.struct_host_call)(C.calloc(1, C.sizeof_struct_host_call))
	}
	// An alltoallv's counts are in the spare memory, which other calls overwrite.
	l.call, *l.prepared, l.valid = call, prepared, prepared.send_counts == nil
}

func (c *comm) runLatest() error {
	prepared := c.latest.prepared
	c.yielder.count(int64(prepared.block_bytes))
	if code := C.repeat_call(C.uintptr_t(uintptr(unsafe.Pointer(prepared)))); code != 0 {
		return check(code)
	}
	return nil
}

// forget is for when the spare memory moves.
func (l *latestCall) forget() { l.valid = false }

func (l *latestCall) free() {
	C.free(unsafe.Pointer(l.prepared))
	*l = latestCall{}
}
