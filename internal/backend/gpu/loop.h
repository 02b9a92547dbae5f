#ifndef GOCOMM_GPU_LOOP_H
#define GOCOMM_GPU_LOOP_H

#include "../../../cuda/binding.h"
#include "../../../nccl/binding.h"
#include "../chunks/chunks.h"

struct nccl_call;

// Puts one call of a routine on its stream.
typedef nccl_result (*gpu_enqueuer)(const struct nccl_call *call);

// The name is that of the routine table.
struct gpu_routine {
  const char *name;
  gpu_enqueuer enqueue;
};
extern const struct gpu_routine *const gocomm_gpu_routines;
extern const int gocomm_gpu_routine_count;

struct gpu_share {
  size_t send, recv; // elements
};

struct nccl_call {
  gpu_enqueuer enqueue;
  uintptr_t send, recv;
  size_t count;
  nccl_type type;
  nccl_op op;
  int root, rank, ranks;
  int to, from; // the peers of a sendrecv, or -1 for none
  const struct gpu_share *shares; // of an alltoallv, for each peer
  nccl_comm comm;
  nccl_stream stream;

  // For gocomm_gpu_mulsum: the routine's own enqueuer, and the bits of this rank's factor.
  gpu_enqueuer reduce;
  uint64_t factor;
};

nccl_result gocomm_gpu_mulsum(const struct nccl_call *call);

enum gpu_wait { WAIT_AT_END, WAIT_EACH_CALL, BARRIER_EACH_CALL, BARRIER_EACH_GROUP };

struct gpu_batch {
  struct nccl_call call;
  struct chunk_plan plan;
  enum tensor_op tensor_op;
  cuda_function copy_kernel; // may be NULL
  int64_t calls, slots;
  size_t send_stride, recv_stride;
  enum gpu_wait wait;
  cuda_graph_exec graph; // if set, launched in place of the calls
  int64_t launches;
  cuda_event start, stop; // NULL to record none
  int64_t *enqueued;      // receives the nanoseconds up to the final wait. May be NULL
  const int *cancel;      // another thread sets it to end a wait. May be NULL

  // The host cannot see how far a stream has got. So after every so many calls, the stream copies
  // a nonzero word from the device to the host, which takes it as a sign of progress.
  int64_t calls_per_mark;
  cuda_address mark_source;
  uint32_t *mark; // may be NULL

  // Only gocomm_gpu_grouped uses these.
  int64_t calls_per_group;
  uintptr_t barrier; // a handle for gocommGPUBarrier
  // If set, one for the start of each group and one for the end of the last. With BARRIER_EACH_GROUP,
  // one for the start and one for the end of each.
  const cuda_event *events;
};

// At most one field is nonzero.
struct gpu_status {
  cuda_result cuda;
  nccl_result nccl, nccl_async;
  int barrier, cancelled;
};

struct gpu_status gocomm_gpu_tensor_call(const struct nccl_call *call, const struct gpu_batch *batch);

void gocomm_gpu_cancel(int *cancel);

// Waits until a communicator that does not block has accepted its last call.
struct gpu_status gocomm_gpu_settle(nccl_comm comm, const int *cancel);

// Enqueues the calls and no more, for capturing them in a graph.
struct gpu_status gocomm_gpu_enqueue(const struct gpu_batch *batch, uint32_t *pulse);

// Runs the batch to its end, and gives the time on the host's clock.
struct gpu_status gocomm_gpu_batch(const struct gpu_batch *batch, uint32_t *pulse, int64_t *nanoseconds);

// Runs a batch that has groups or barriers in the same way. Without a place for the time it only enqueues, for a graph.
struct gpu_status gocomm_gpu_grouped(const struct gpu_batch *batch, uint32_t *pulse, int64_t *nanoseconds);

#endif
