#include "group.h"

static int start_sendrecv(const struct host_call *c, mpi_request *q) {
  int failed = mpi_Irecv((void *)c->recv, c->count, c->type, c->from, 0, c->comm, q);
  return failed ? failed : mpi_Isend((const void *)c->send, c->count, c->type, c->to, 0, c->comm, q + 1);
}

// Each routine's name, how many requests it takes, and its call.
#define ROUTINES(X)                                                                                 \
  X(allreduce, 1, mpi_Iallreduce(send, recv, n, c->type, c->op, c->comm, q))                        \
  X(allgather, 1, mpi_Iallgather(send, n, c->type, recv, n, c->type, c->comm, q))                   \
  X(reducescatter, 1, mpi_Ireduce_scatter_block(send, recv, n, c->type, c->op, c->comm, q))         \
  X(broadcast, 1, mpi_Ibcast(recv, n, c->type, c->root, c->comm, q))                                \
  X(reduce, 1, mpi_Ireduce(send, recv, n, c->type, c->op, c->root, c->comm, q))                     \
  X(alltoall, 1, mpi_Ialltoall(send, n, c->type, recv, n, c->type, c->comm, q))                     \
  X(alltoallv, 1, mpi_Ialltoallv(send, c->send_counts, c->send_offsets, c->type, recv,              \
                                 c->recv_counts, c->recv_offsets, c->type, c->comm, q))             \
  X(gather, 1, mpi_Igather(send, n, c->type, recv, n, c->type, c->root, c->comm, q))                \
  X(scatter, 1, mpi_Iscatter(send, n, c->type, recv, n, c->type, c->root, c->comm, q))              \
  X(sendrecv, 2, start_sendrecv(c, q))

#define DEFINE_STARTER(NAME, REQUESTS, CALL)                                                        \
  static int starter_##NAME(const struct host_call *c, mpi_request *q) {                            \
    const void *send = (const void *)c->send;                                                       \
    void *recv = (void *)c->recv;                                                                   \
    int64_t n = c->count;                                                                           \
    (void)send, (void)recv, (void)n;                                                                \
    return CALL;                                                                                    \
  }
ROUTINES(DEFINE_STARTER)

#define ENTRY(NAME, REQUESTS, CALL) {#NAME, starter_##NAME, REQUESTS},
static const struct host_started_routine routines[] = {ROUTINES(ENTRY)};
const struct host_started_routine *const gocomm_host_started_routines = routines;
const int gocomm_host_started_routine_count = sizeof routines / sizeof *routines;

// MPI moves every request on while it is asked about one, so the order of the waits does not matter.
int gocomm_host_advance_group(struct host_member *members, size_t count, struct host_progress *p, int wait) {
  for (; p->started < count; p->started++) {
    struct host_member *m = &members[p->started];
    int failed = m->routine->start(&m->call, m->requests);
    if (failed) return failed;
  }
  mpi_status *ignore = (mpi_status *)gocomm_mpi.STATUS_IGNORE;
  for (; p->finished < count; p->finished++) {
    struct host_member *m = &members[p->finished];
    for (; m->finished_requests < m->routine->requests; m->finished_requests++) {
      mpi_request *request = &m->requests[m->finished_requests];
      int done = 1;
      int failed = wait ? mpi_Wait(request, ignore) : mpi_Test(request, &done, ignore);
      if (failed || !done) return failed;
    }
    complete(&m->call);
  }
  return 0;
}
