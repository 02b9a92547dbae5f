#include "loop.h"

#include <sched.h>
#include <time.h>

int gocommGPUBarrier(uintptr_t handle); // in barrier.go

static int failed(struct gpu_status s) { return s.cuda || s.nccl || s.nccl_async || s.barrier || s.cancelled; }
static void beat(uint32_t *pulse) { __atomic_store_n(pulse, 1, __ATOMIC_RELAXED); }

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

void gocomm_gpu_cancel(int *cancel) { __atomic_store_n(cancel, 1, __ATOMIC_RELAXED); }
static int cancelled(const int *cancel) { return cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED); }

struct gpu_status gocomm_gpu_settle(nccl_comm comm, const int *cancel) {
  struct gpu_status s = {0};
  for (;;) {
    s.nccl = nccl_CommGetAsyncError(comm, &s.nccl_async);
    if (s.nccl || s.nccl_async != NCCL_IN_PROGRESS) return s;
    if (cancelled(cancel)) return (struct gpu_status){.cancelled = 1};
    sched_yield(); // NCCL's threads may share this core
  }
}

// Polls, because a stream whose peer has died never finishes, and only NCCL can say so.
static struct gpu_status await_stream(const struct gpu_batch *b, uint32_t *pulse) {
  struct gpu_status s = {0};
  cuda_result state;
  while ((state = cuda_StreamQuery(b->call.stream)) == CUDA_NOT_READY) {
    s.nccl = nccl_CommGetAsyncError(b->call.comm, &s.nccl_async);
    s.cancelled = !failed(s) && cancelled(b->cancel);
    if (failed(s)) return s;
    if (b->mark && __atomic_load_n(b->mark, __ATOMIC_RELAXED)) {
      __atomic_store_n(b->mark, 0, __ATOMIC_RELAXED);
      beat(pulse);
    }
    sched_yield(); // NCCL's proxy thread may share this core
  }
  s.cuda = state;
  beat(pulse);
  return s;
}

static cuda_result enqueue_mark(const struct gpu_batch *b) {
  return cuda_MemcpyDtoHAsync(b->mark, b->mark_source, sizeof *b->mark, b->call.stream);
}

struct gpu_status gocomm_gpu_enqueue(const struct gpu_batch *b, uint32_t *pulse) {
  struct gpu_status s = {0};
  struct nccl_call call = b->call;
  for (int64_t i = 0, slot = 0, unmarked = 0; i < b->calls && !failed(s); i++) {
    if (unmarked++ == b->calls_per_mark && b->wait == WAIT_AT_END) {
      s.cuda = enqueue_mark(b);
      if (s.cuda) break;
      unmarked = 1;
    }
    call.send = b->call.send + slot * b->send_stride;
    call.recv = b->call.recv + slot * b->recv_stride;
    if (++slot >= b->slots) slot = 0;
    if (b->plan.rows) s = gocomm_gpu_tensor_call(&call, b);
    else s.nccl = call.enqueue(&call);
    if (s.nccl == NCCL_IN_PROGRESS) s = gocomm_gpu_settle(call.comm, b->cancel);
    if (b->wait == WAIT_EACH_CALL && !failed(s)) s = await_stream(b, pulse);
    beat(pulse); // once the stream's queue is full, a call gets in only as another finishes
  }
  return s;
}

static struct gpu_status launch_graph(const struct gpu_batch *b, uint32_t *pulse) {
  struct gpu_status s = {0};
  for (int64_t i = 0, unmarked = 0; i < b->launches && !failed(s); i++, unmarked += b->calls) {
    if (unmarked >= b->calls_per_mark) {
      s.cuda = enqueue_mark(b);
      if (s.cuda) break;
      unmarked = 0;
    }
    s.cuda = cuda_GraphLaunch(b->graph, b->call.stream);
    beat(pulse);
  }
  return s;
}

struct gpu_status gocomm_gpu_batch(const struct gpu_batch *b, uint32_t *pulse, int64_t *nanoseconds) {
  struct gpu_status s = {0};
  int64_t start = now();
  if (b->start) s.cuda = cuda_EventRecord(b->start, b->call.stream);
  if (!failed(s)) s = b->graph ? launch_graph(b, pulse) : gocomm_gpu_enqueue(b, pulse);
  if (!failed(s) && b->stop) s.cuda = cuda_EventRecord(b->stop, b->call.stream);
  if (b->enqueued) *b->enqueued = now() - start;
  if (!failed(s)) s = await_stream(b, pulse);
  *nanoseconds = now() - start;
  return s;
}

// The loop with groups or barriers is separate, so that the plain one need not test for them.

// A wait inside a group is for the earlier groups, since the group's calls start when it ends.
static struct gpu_status enqueue_group(const struct gpu_batch *b, int64_t first, uint32_t *pulse) {
  struct gpu_status s = {0};
  struct nccl_call call = b->call;
  int grouped = b->calls_per_group > 1;
  if (grouped) s.nccl = nccl_GroupStart();
  if (s.nccl) return s;
  for (int64_t i = first; i < first + b->calls_per_group && i < b->calls && !failed(s); i++) {
    call.send = b->call.send + i % b->slots * b->send_stride;
    call.recv = b->call.recv + i % b->slots * b->recv_stride;
    s.nccl = call.enqueue(&call);
    if (!s.nccl && (b->wait == BARRIER_EACH_CALL || b->wait == WAIT_EACH_CALL)) s = await_stream(b, pulse);
    if (!failed(s) && b->wait == BARRIER_EACH_CALL) s.barrier = gocommGPUBarrier(b->barrier);
  }
  nccl_result ended = grouped ? nccl_GroupEnd() : 0; // even after a failure, or the thread stays in the group
  if (!failed(s)) s.nccl = ended;
  beat(pulse);
  return s;
}

static cuda_result record_next(const struct gpu_batch *b, int64_t *recorded) {
  return b->events ? cuda_EventRecord(b->events[(*recorded)++], b->call.stream) : 0;
}

struct gpu_status gocomm_gpu_grouped(const struct gpu_batch *b, uint32_t *pulse, int64_t *nanoseconds) {
  struct gpu_status s = {0};
  int64_t start = now(), in_barriers = 0, recorded = 0;
  for (int64_t i = 0, marked = 0; i < b->calls && !failed(s); i += b->calls_per_group) {
    if (i - marked >= b->calls_per_mark && b->wait == WAIT_AT_END) {
      s.cuda = enqueue_mark(b);
      if (s.cuda) break;
      marked = i;
    }
    s.cuda = record_next(b, &recorded);
    if (!s.cuda) s = enqueue_group(b, i, pulse);
    if (b->wait != BARRIER_EACH_GROUP || failed(s)) continue;
    s = await_stream(b, pulse);
    if (!failed(s)) s.cuda = record_next(b, &recorded);
    if (failed(s)) break;
    int64_t arrived = now();
    s.barrier = gocommGPUBarrier(b->barrier);
    in_barriers += now() - arrived;
  }
  if (!nanoseconds) return s;
  if (!failed(s) && b->wait != BARRIER_EACH_GROUP) s.cuda = record_next(b, &recorded);
  if (b->enqueued) *b->enqueued = now() - start - in_barriers;
  if (!failed(s) && (b->wait == WAIT_AT_END || b->calls_per_group > 1)) s = await_stream(b, pulse);
  *nanoseconds = now() - start - in_barriers;
  if (!failed(s) && b->events) s = await_stream(b, pulse); // for the last event
  return s;
}
