#include "loop.h"

#include <sched.h>
#include <time.h>

// At each step a rank swaps all that it has gathered with the rank whose number differs in one more bit.
static int hypercube(const struct host_call *c) {
  char *all = (char *)c->recv;
  if (c->send != gocomm_mpi.IN_PLACE) memcpy(all + c->rank * c->block_bytes, (const void *)c->send, c->block_bytes);
  int failed = 0;
  for (int blocks = 1; blocks < c->ranks && !failed; blocks *= 2) {
    int peer = c->rank ^ blocks;
    size_t bytes = blocks * c->block_bytes;
    failed = mpi_Sendrecv(all + c->rank / blocks * bytes, blocks * c->count, c->type, peer, 0, all + peer / blocks * bytes,
                          blocks * c->count, c->type, peer, 0, c->comm, (mpi_status *)gocomm_mpi.STATUS_IGNORE);
  }
  return failed;
}

// Each routine's name, and its call. A new routine is one more line.
#define ROUTINES(X)                                                                                 \
  X(allreduce, mpi_Allreduce(send, recv, n, c.type, c.op, c.comm))                                  \
  X(allgather, mpi_Allgather(send, n, c.type, recv, n, c.type, c.comm))                             \
  X(reducescatter, mpi_Reduce_scatter_block(send, recv, n, c.type, c.op, c.comm))                   \
  X(broadcast, mpi_Bcast(recv, n, c.type, c.root, c.comm))                                          \
  X(reduce, mpi_Reduce(send, recv, n, c.type, c.op, c.root, c.comm))                                \
  X(alltoall, mpi_Alltoall(send, n, c.type, recv, n, c.type, c.comm))                               \
  X(alltoallv, mpi_Alltoallv(send, c.send_counts, c.send_offsets, c.type, recv, c.recv_counts,      \
                             c.recv_offsets, c.type, c.comm))                                       \
  X(gather, mpi_Gather(send, n, c.type, recv, n, c.type, c.root, c.comm))                           \
  X(scatter, mpi_Scatter(send, n, c.type, recv, n, c.type, c.root, c.comm))                         \
  X(hypercube, hypercube(&c))                                                                       \
  X(sendrecv, mpi_Sendrecv(send, n, c.type, c.to, 0, recv, n, c.type, c.from, 0, c.comm, (mpi_status *)gocomm_mpi.STATUS_IGNORE))

#define REPEAT(CALL)                                                                                \
  for (; calls > 0; calls--) {                                                                      \
    int failed = CALL;                                                                              \
    if (__builtin_expect(failed, 0)) return failed;                                                 \
    __atomic_store_n(pulse, 1, __ATOMIC_RELAXED);                                                   \
  }                                                                                                 \
  return 0

// Each routine has a loop of its own, so nothing is decided between calls. It works on a copy of the
// call, which MPI cannot change, so the fields can stay in registers.
#define DEFINE_LOOP(NAME, CALL)                                                                     \
  static int loop_##NAME(const struct host_call *call, int64_t calls, uint32_t *pulse) {            \
    const struct host_call c = *call;                                                               \
    const void *send = (const void *)c.send;                                                        \
    void *recv = (void *)c.recv;                                                                    \
    int64_t n = c.count;                                                                            \
    (void)send, (void)recv, (void)n;                                                                \
    REPEAT(CALL);                                                                                   \
  }
ROUTINES(DEFINE_LOOP)

#define ENTRY(NAME, CALL) {#NAME, loop_##NAME},
static const struct host_routine routines[] = {ROUTINES(ENTRY)};
const struct host_routine *const gocomm_host_routines = routines;
const int gocomm_host_routine_count = sizeof routines / sizeof *routines;

int gocomm_host_call(const struct host_call *call) {
  if (call->plan.rows) return gocomm_host_tensor_call(call);
  uint32_t unwatched;
  int failed = call->loop(call, 1, &unwatched);
  if (!failed) complete(call);
  return failed;
}

static int repeat(const struct host_call *call, int64_t calls, uint32_t *pulse) {
  if (!call->plan.rows && !call->copy_bytes && !call->average_over) return call->loop(call, calls, pulse);
  REPEAT(gocomm_host_call(call));
}

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

int gocomm_host_batch(const struct host_call *call, int64_t calls, int64_t pause_ns, uint32_t *pulse, int64_t *nanoseconds) {
  for (int64_t end = now() + pause_ns; now() < end;) sched_yield();
  int failed = mpi_Barrier(call->comm);
  int64_t start = now();
  if (!failed) failed = repeat(call, calls, pulse);
  *nanoseconds = now() - start;
  return failed;
}

int gocomm_host_grouped(const struct host_call *call, int64_t calls, int64_t calls_per_group, int times_barriers,
                        uint32_t *pulse, int64_t *nanoseconds) {
  int failed = mpi_Barrier(call->comm);
  int64_t start = now(), in_barriers = 0;
  for (; calls > 0 && !failed; calls -= calls_per_group) {
    failed = repeat(call, calls < calls_per_group ? calls : calls_per_group, pulse);
    int64_t arrived = times_barriers ? 0 : now();
    if (!failed) failed = mpi_Barrier(call->comm);
    if (!times_barriers) in_barriers += now() - arrived;
  }
  *nanoseconds = now() - start - in_barriers;
  return failed;
}

int gocomm_host_each_group(const struct host_call *call, int64_t groups, int64_t calls_per_group, int barrier_each_call,
                           int barrier_each_group, uint32_t *pulse, int64_t *nanoseconds) {
  int failed = mpi_Barrier(call->comm);
  int64_t start = now();
  for (int64_t group = 0; group < groups && !failed; group++) {
    for (int64_t i = 0; i < calls_per_group && !failed; i++) {
      failed = repeat(call, 1, pulse);
      if (!failed && barrier_each_call) failed = mpi_Barrier(call->comm);
    }
    nanoseconds[group] = now() - start;
    start += nanoseconds[group];
    if (failed || !barrier_each_group) continue;
    failed = mpi_Barrier(call->comm);
    start = now();
  }
  return failed;
}
