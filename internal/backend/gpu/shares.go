package gpu

// #include <stdlib.h>
// #include "loop.h"
import "C"

import (
	"unsafe"

	"gocomm/internal/backend"
)

// shares is C memory for those of a communicator's latest alltoallv. NCCL is done with them once the
// call is enqueued.
type shares struct{ first *C.struct_gpu_share }

func (s *shares) set(call backend.Call, ranks int) *C.struct_gpu_share {
	if s.first == nil {
		s.first = (*C.struct_gpu_share)(C.malloc(C.size_t(ranks) * C.sizeof_struct_gpu_share))
	}
	all := unsafe.Slice(s.first, ranks)
	for peer := range all {
		send, recv := call.Shares(peer)
		all[peer] = C.struct_gpu_share{send: C.size_t(send), recv: C.size_t(recv)}
	}
	return s.first
}

func (s *shares) free() {
	C.free(unsafe.Pointer(s.first))
	s.first = nil
}
