#ifndef GOCOMM_HOST_LOOP_H
#define GOCOMM_HOST_LOOP_H

#include <string.h>

#include "../../../mpi/binding.h"
#include "kernels/kernels.h"
#include "../chunks/chunks.h"

struct host_call;

// Makes a routine's MPI call so many times, and returns MPI's code.
typedef int (*host_loop)(const struct host_call *call, int64_t calls, uint32_t *pulse);

// The name is that of the routine table.
struct host_routine {
  const char *name;
  host_loop loop;
};
extern const struct host_routine *const gocomm_host_routines;
extern const int gocomm_host_routine_count;

// A call with every decision made, so that repeating it costs no more than a hand-written loop.
struct host_call {
  host_loop loop;
  enum tensor_op tensor_op;
  uintptr_t send, recv;
  int64_t count;
  mpi_datatype type;
  mpi_op op;
  mpi_comm comm;
  int root, to, from;
  // Only a hypercube needs these.
  int rank, ranks;
  size_t block_bytes;
  // Only an alltoallv needs these, which have an element for each rank.
  const int *send_counts, *send_offsets, *recv_counts, *recv_offsets;

  // What MPI leaves undone: moving the result into place, and dividing it for an average.
  uintptr_t result, copy_from;
  size_t copy_bytes;
  enum kernel_type average_type;
  int average_over; // 0 for no division

  struct chunk_plan plan;
};

// An all-gather, a reduce-scatter or a split that does not block. All but the call starts as zero.
struct host_task {
  struct host_call call, step;
  size_t offset; // of the chunk that step moves
  mpi_request request;
  int in_flight, finished;
};

__attribute__((always_inline)) static inline void complete(const struct host_call *c) {
  if (c->copy_bytes) memmove((void *)c->result, (const void *)c->copy_from, c->copy_bytes);
  if (c->average_over) gocomm_divide(c->average_type, (void *)c->result, c->count, c->average_over);
}

// These return MPI's code.
int gocomm_host_call(const struct host_call *call);
int gocomm_host_tensor_call(const struct host_call *call);
// Takes a task to its end or, without wait, as far as it gets without waiting for another rank.
int gocomm_host_advance(struct host_task *task, int wait);
// Offers the core to other threads for pause_ns first.
int gocomm_host_batch(const struct host_call *call, int64_t calls, int64_t pause_ns, uint32_t *pulse, int64_t *nanoseconds);
// The same, with a barrier after each group of calls.
int gocomm_host_grouped(const struct host_call *call, int64_t calls, int64_t calls_per_group, int times_barriers,
                        uint32_t *pulse, int64_t *nanoseconds);
// Gives each group's time apart. A barrier after each call is in that time, and one after each group is not.
int gocomm_host_each_group(const struct host_call *call, int64_t groups, int64_t calls_per_group, int barrier_each_call,
                           int barrier_each_group, uint32_t *pulse, int64_t *nanoseconds);

#endif
