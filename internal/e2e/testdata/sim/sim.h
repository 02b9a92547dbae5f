// A simulated CUDA driver and NCCL, for tests only. It proves logic, never speed.
//
// It is strict where the real ones are: device memory faults when the host touches it, a stream
// runs later than it is filled, freeing waits for all streams, a context belongs to a thread,
// in-place rules hold, and two ranks on one device are refused. An abort tells no peer, except over
// sockets. From NCCL 2.28.3, NCCL_NET_PLUGIN is lost with the last communicator. Under NCCL_COMM_ID,
// all unique IDs have one address. These variables describe the machine and inject faults:
//
//   SIM_GPUS         devices on the host (16); CUDA_VISIBLE_DEVICES picks among them
//   SIM_MEMORY       bytes on each device (4 GiB)
//   SIM_CAPABILITY   compute capability (90)
//   SIM_INIT_ERROR   what cuInit returns
//   SIM_ALLOC_LIMIT  the largest allocation that succeeds, whatever is reported free
//   SIM_MAX_PITCH    the largest pitch that a 2-D copy takes (2 GiB - 1)
//   SIM_NO_LAUNCH    if set, launching a kernel fails
//   SIM_DEFAULT_STREAM  if set, the default stream may be used
//   SIM_CALL_US      time added to each NCCL call, on the stream
//   SIM_MBPS         the most MB/s at which a call runs; SIM_NET_MBPS, if it spans hosts
//   SIM_CHANNEL_MBPS the most MB/s of one channel. A send between hosts has two, and a collective has enough
//   SIM_NICS         active ports on the one PCIe switch of a host's GPUs. A call between hosts waits for
//                    a free one. Without it, each GPU has its own
//   SIM_FABRIC       hosts with the same number, other than 0, talk over NVLink, at SIM_MBPS
//   SIM_NET          the transport that the log names between hosts (IB/0/GDRDMA)
//   SIM_STARTUP_MS   how long a process's first communicator takes to connect
//   SIM_ABORT_MS     how long its first abort takes. Until then, the GPU has no memory for another communicator
//   SIM_SLOW_ALGO    an NCCL_ALGO whose communicators take 0.2 s longer for each call
//   SIM_UNKNOWN_ALGO an NCCL_ALGO under which no communicator can be made
//   SIM_FAULT        wrong, hang, async, refuse (the call returns an error), init or init-hang
//                    or setup-hang (cuInit never returns), or nic (an RDMA completion fails)
//   SIM_FAULT_RANK   the rank that has the fault in each communicator (0); -1 is whichever this process has
//   SIM_FAULT_RANKS  the smallest communicator that has the fault (1)
//   SIM_FAULT_COUNT  the smallest count of a call that has the fault (2)
//   SIM_TRACE        a file that gets a line for each of rank 0's calls, registrations and groups of collectives
#ifndef SIM_H
#define SIM_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../../cuda/binding.h"

// Declaring them from the binding's table makes the compiler check the definitions against it.
#define SIM_CUDA_PROTOTYPE(name, suffix, parameters, arguments) cuda_result cu##name##suffix parameters;
CUDA_FUNCTIONS(SIM_CUDA_PROTOTYPE)

enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
enum { INVALID_HANDLE = 400, CAPTURE_UNSUPPORTED = 900 };

static inline int64_t sim_setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

// For misuse that a real GPU answers with corruption or a hang.
#define SIM_DIE(...) (fprintf(stderr, "simulated GPU: " __VA_ARGS__), fputc('\n', stderr), _Exit(99))

// The number on the host of the calling thread's device, or -1 if it has no context.
int sim_current_gpu(void);
// Its number among the devices that the process can see.
int sim_current_ordinal(void);
#define NEED_CONTEXT                                                                                \
  if (sim_current_gpu() < 0) return INVALID_CONTEXT

// The host memory behind a range of device memory, or NULL if it is not inside one allocation.
void *sim_backing(cuda_address address, size_t bytes);
// Forbids freeing the allocation at an address until *released is set.
void sim_hold(cuda_address address, _Atomic int *released);

// Puts run(a copy of argument) on a stream, or in the graph that the stream is capturing.
void sim_enqueue(cuda_stream stream, void (*run)(void *), const void *argument, size_t bytes);
// What is on a stream and not finished, or -1 while it captures.
int sim_pending(cuda_stream stream);
int sim_live_graphs(void *stream);
// Returns once every stream is idle.
void sim_await_device(void);

#endif
