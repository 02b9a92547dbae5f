// NCCL's allocator, and registered buffers and windows.
#include "nccl.h"

#if SIM_NCCL_VERSION >= 21900
enum { MOST_ALLOCATIONS = 64 };
static void *allocated[MOST_ALLOCATIONS];

struct ncclWindow_vidmem {
  nccl_comm comm;
  int window;
  _Atomic int released;
};

static void **slot_of(void *address) {
  for (int i = 0; i < MOST_ALLOCATIONS; i++)
    if (allocated[i] == address) return &allocated[i];
  SIM_DIE("the memory is not from ncclMemAlloc, or too much is");
}

nccl_result ncclMemAlloc(void **address, size_t bytes) {
  if (cuMemAlloc_v2((cuda_address *)address, bytes)) return sim_fail(CUDA_FAILED, "cannot allocate");
  return *slot_of(NULL) = *address, 0;
}

nccl_result ncclMemFree(void *address) {
  *slot_of(address) = NULL;
  return cuMemFree_v2((uintptr_t)address) ? sim_fail(CUDA_FAILED, "cannot free") : 0;
}

static nccl_result enrol(nccl_comm comm, void *address, size_t bytes, int window, nccl_window *out) {
  if (!comm || comm->aborted || !sim_backing((uintptr_t)address, bytes)) return sim_fail(INVALID_ARGUMENT, "bad buffer");
  slot_of(address);
  *out = calloc(1, sizeof **out); // leaked, since the allocation still looks at it
  (*out)->comm = comm, (*out)->window = window;
  sim_hold((uintptr_t)address, &(*out)->released);
  sim_trace(comm, window ? "Window" : "Register", 0, (size_t)address, bytes, comm->ranks);
  return 0;
}

static nccl_result release(nccl_comm comm, nccl_window entry, int window) {
  if (comm->aborted || entry->comm != comm || entry->window != window || entry->released++)
    SIM_DIE("that is not registered with this communicator");
  if (comm->captured_on && sim_live_graphs(comm->captured_on)) SIM_DIE("a buffer was deregistered while a graph may use it");
  return 0;
}

nccl_result ncclCommRegister(nccl_comm comm, void *address, size_t bytes, void **handle) {
  return enrol(comm, address, bytes, 0, (nccl_window *)handle);
}

nccl_result ncclCommDeregister(nccl_comm comm, void *handle) { return release(comm, handle, 0); }
#endif

#if SIM_NCCL_VERSION >= 22700
nccl_result ncclCommWindowRegister(nccl_comm comm, void *address, size_t bytes, nccl_window *window, int flags) {
  size_t sizes[comm->ranks];
  sizes[comm->rank] = bytes;
  nccl_result failed = sim_share(comm, sizes, sizeof *sizes);
  if (!failed && (flags != NCCL_SYMMETRIC_WINDOW || sizes[0] != bytes)) SIM_DIE("the window is not symmetric");
  return failed ?: enrol(comm, address, bytes, 1, window);
}

nccl_result ncclCommWindowDeregister(nccl_comm comm, nccl_window window) { return release(comm, window, 1); }
#endif
