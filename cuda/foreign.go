package cuda

// Memory and streams that the program made for itself. Their handles are integers here, since Go must not
// take a stream such as CU_STREAM_PER_THREAD, which is 2, for a pointer.

/*
#include <stdint.h>
#include "binding.h"

struct allocation {
  cuda_result failed;
  unsigned type;
  int ordinal;
  cuda_address start;
  size_t bytes;
};

// The driver answers with zeros for an address that it does not know.
static struct allocation find_allocation(cuda_address address) {
  struct allocation a = {0};
  unsigned which[] = {CUDA_POINTER_MEMORY_TYPE, CUDA_POINTER_ORDINAL, CUDA_POINTER_RANGE_START, CUDA_POINTER_RANGE_SIZE};
  void *values[] = {&a.type, &a.ordinal, &a.start, &a.bytes};
  a.failed = cuda_PointerGetAttributes(4, which, values, address);
  return a;
}

static cuda_result record_event(cuda_event event, uintptr_t stream) { return cuda_EventRecord(event, (cuda_stream)stream); }
static cuda_result wait_event(cuda_event event, uintptr_t stream) { return cuda_StreamWaitEvent((cuda_stream)stream, event, 0); }
*/
import "C"

// Allocation is what the driver knows of the memory around an address.
type Allocation struct {
	// OnDevice is false for host memory, page-locked or not. Managed memory is on a device.
	OnDevice bool
	Ordinal  int
	Start    Address
	Bytes    int64
}

// Find returns the allocation that holds an address.
func (*Context) Find(address Address) (Allocation, error) {
	a := C.find_allocation(C.cuda_address(address))
	found := Allocation{OnDevice: a._type == C.CUDA_DEVICE_MEMORY, Ordinal: int(a.ordinal), Start: Address(a.start), Bytes: int64(a.bytes)}
	return found, check("cuPointerGetAttributes", a.failed)
}

// Order uses the event to have one stream's later work wait for what is now on another.
func (e *Event) Order(first, then uintptr) error {
	if err := check("cuEventRecord", C.record_event(e.handle, C.uintptr_t(first))); err != nil {
		return err
	}
	return check("cuStreamWaitEvent", C.wait_event(e.handle, C.uintptr_t(then)))
}
