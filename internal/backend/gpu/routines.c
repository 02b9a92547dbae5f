// The NCCL call of each routine.
#include "loop.h"

static const size_t element_bytes[] = {
    [NCCL_INT8] = 1,    [NCCL_UINT8] = 1,    [NCCL_INT32] = 4,      [NCCL_UINT32] = 4,
    [NCCL_INT64] = 8,   [NCCL_UINT64] = 8,   [NCCL_FLOAT16] = 2,    [NCCL_FLOAT32] = 4,
    [NCCL_FLOAT64] = 8, [NCCL_BFLOAT16] = 2, [NCCL_FLOAT8E4M3] = 1, [NCCL_FLOAT8E5M2] = 1,
};

static nccl_result send_block(const struct nccl_call *c, int block, int peer) {
  uintptr_t from = c->send + block * c->count * element_bytes[c->type];
  return nccl_Send((const void *)from, c->count, c->type, peer, c->comm, c->stream);
}

static nccl_result recv_block(const struct nccl_call *c, int block, int peer) {
  uintptr_t to = c->recv + block * c->count * element_bytes[c->type];
  return nccl_Recv((void *)to, c->count, c->type, peer, c->comm, c->stream);
}

// What NCCL has no call for is a group of sends and receives. So are the last three before NCCL 2.28.

static nccl_result post_sendrecv(const struct nccl_call *c) {
  nccl_result failed = c->to >= 0 ? send_block(c, 0, c->to) : 0;
  return failed || c->from < 0 ? failed : recv_block(c, 0, c->from);
}

static nccl_result post_alltoall(const struct nccl_call *c) {
  nccl_result failed = 0;
  for (int peer = 0; peer < c->ranks && !failed; peer++)
    if (!(failed = send_block(c, peer, peer))) failed = recv_block(c, peer, peer);
  return failed;
}

static nccl_result post_alltoallv(const struct nccl_call *c) {
  nccl_result failed = 0;
  uintptr_t from = c->send, to = c->recv;
  for (int peer = 0; peer < c->ranks && !failed; peer++) {
    struct gpu_share share = c->shares[peer];
    if (share.send) failed = nccl_Send((const void *)from, share.send, c->type, peer, c->comm, c->stream);
    if (share.recv && !failed) failed = nccl_Recv((void *)to, share.recv, c->type, peer, c->comm, c->stream);
    from += share.send * element_bytes[c->type];
    to += share.recv * element_bytes[c->type];
  }
  return failed;
}

static nccl_result post_gather(const struct nccl_call *c) {
  nccl_result failed = send_block(c, 0, c->root);
  for (int peer = 0; c->rank == c->root && peer < c->ranks && !failed; peer++) failed = recv_block(c, peer, peer);
  return failed;
}

static nccl_result post_scatter(const struct nccl_call *c) {
  nccl_result failed = recv_block(c, 0, c->root);
  for (int peer = 0; c->rank == c->root && peer < c->ranks && !failed; peer++) failed = send_block(c, peer, peer);
  return failed;
}

static nccl_result in_group(gpu_enqueuer post, const struct nccl_call *c) {
  nccl_result failed = nccl_GroupStart();
  if (failed) return failed;
  failed = post(c);
  nccl_result ended = nccl_GroupEnd(); // even after a failure, or the thread stays in the group
  return failed ? failed : ended;
}

// At each step a rank swaps all that it has gathered with the rank whose number differs in one more bit.
static nccl_result hypercube(const struct nccl_call *c) {
  size_t block = c->count * element_bytes[c->type];
  uintptr_t own = c->recv + c->rank * block;
  if (own != c->send && cuda_MemcpyDtoDAsync(own, c->send, block, (cuda_stream)c->stream)) return NCCL_CUDA_ERROR;
  nccl_result failed = 0;
  for (int blocks = 1; blocks < c->ranks && !failed; blocks *= 2) {
    struct nccl_call step = *c;
    step.to = step.from = c->rank ^ blocks;
    step.count = c->count * blocks;
    step.send = c->recv + c->rank / blocks * blocks * block;
    step.recv = c->recv + step.from / blocks * blocks * block;
    failed = in_group(post_sendrecv, &step);
  }
  return failed;
}

// As in nccl-tests, making and destroying the op are part of each call.
nccl_result gocomm_gpu_mulsum(const struct nccl_call *c) {
  struct nccl_call call = *c;
  nccl_result failed = nccl_RedOpCreatePreMulSum(&call.op, &call.factor, c->type, NCCL_HOST_SCALAR, c->comm);
  if (failed) return failed;
  failed = c->reduce(&call);
  nccl_result destroyed = nccl_RedOpDestroy(call.op, c->comm);
  return failed ? failed : destroyed;
}

#define BUFFERS (const void *)c->send, (void *)c->recv, c->count, c->type
#define STREAM c->comm, c->stream

// Each routine's name, and its call. A new routine is one more line.
#define ROUTINES(X)                                                                                 \
  X(allreduce, nccl_AllReduce(BUFFERS, c->op, STREAM))                                              \
  X(allgather, nccl_AllGather(BUFFERS, STREAM))                                                     \
  X(reducescatter, nccl_ReduceScatter(BUFFERS, c->op, STREAM))                                      \
  X(broadcast, nccl_Broadcast(BUFFERS, c->root, STREAM))                                            \
  X(reduce, nccl_Reduce(BUFFERS, c->op, c->root, STREAM))                                           \
  X(hypercube, hypercube(c))                                                                        \
  X(alltoallv, in_group(post_alltoallv, c))                                                         \
  X(sendrecv, in_group(post_sendrecv, c))                                                           \
  X(alltoall, gocomm_nccl.AlltoAll ? nccl_AlltoAll(BUFFERS, STREAM) : in_group(post_alltoall, c))   \
  X(gather, gocomm_nccl.Gather ? nccl_Gather(BUFFERS, c->root, STREAM) : in_group(post_gather, c))  \
  X(scatter, gocomm_nccl.Scatter ? nccl_Scatter(BUFFERS, c->root, STREAM) : in_group(post_scatter, c))

#define DEFINE_ENQUEUER(NAME, CALL)                                                                 \
  static nccl_result enqueue_##NAME(const struct nccl_call *c) { return CALL; }
ROUTINES(DEFINE_ENQUEUER)

#define ENTRY(NAME, CALL) {#NAME, enqueue_##NAME},
static const struct gpu_routine routines[] = {ROUTINES(ENTRY)};
const struct gpu_routine *const gocomm_gpu_routines = routines;
const int gocomm_gpu_routine_count = sizeof routines / sizeof *routines;
