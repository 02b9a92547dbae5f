// Collectives, sends, receives and groups.
#include <unistd.h>

#include "nccl.h"

enum kind { ALLREDUCE, REDUCESCATTER, REDUCE, ALLGATHER, BROADCAST, ALLTOALL, GATHER, SCATTER, SEND, RECV };
static const struct {
  const char *name;
  int split_send, split_recv, root_sends, root_recvs;
} kinds[] = {
    {"AllReduce", 0, 0, 0, 0}, {"ReduceScatter", 1, 0, 0, 0}, {"Reduce", 0, 0, 0, 1},
    {"AllGather", 0, 1, 0, 0}, {"Broadcast", 0, 0, 1, 0},     {"AlltoAll", 1, 1, 0, 0},
    {"Gather", 0, 1, 0, 1},    {"Scatter", 1, 0, 1, 0},       {"Send", 0, 0, 0, 0},
    {"Recv", 0, 0, 0, 0},
};
static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

struct call {
  enum kind kind;
  const void *send;
  void *recv;
  size_t count;
  nccl_type type;
  nccl_op op;
  int root; // or the peer
  nccl_comm comm;
  nccl_stream stream;
  uint64_t factor; // of a PREMULSUM
};

// A thread has at most one op of its own at a time.
enum { PREMULSUM = NCCL_AVG + 1 };
static __thread uint64_t premul_factor;
static __thread int premul_exists;

#if SIM_NCCL_VERSION >= 21100
nccl_result ncclRedOpCreatePreMulSum(nccl_op *op, void *scalar, nccl_type type, unsigned where, nccl_comm comm) {
  if (!comm || where != NCCL_HOST_SCALAR || premul_exists++) return sim_fail(INVALID_ARGUMENT, "such an op is not simulated");
  memcpy(&premul_factor, scalar, sizes[type]);
  return *op = PREMULSUM, 0;
}

nccl_result ncclRedOpDestroy(nccl_op op, nccl_comm comm) {
  return comm && op == PREMULSUM && premul_exists-- ? 0 : sim_fail(INVALID_ARGUMENT, "no such op");
}
#endif

enum { MOST_GROUPED = 128 };
static __thread struct call grouped[MOST_GROUPED + 1]; // ends with a call that has no comm
static __thread int group_size, group_depth;

static int reduces(const struct call *c) { return c->kind <= REDUCE; }
static size_t block(const struct call *c) { return c->count * sizes[c->type]; }
static int sends(const struct call *c, int rank) { return c->kind != RECV && (!kinds[c->kind].root_sends || rank == c->root); }
static int recvs(const struct call *c, int rank) { return c->kind != SEND && (!kinds[c->kind].root_recvs || rank == c->root); }
static size_t send_bytes(const struct call *c) { return sends(c, c->comm->rank) * block(c) * (kinds[c->kind].split_send ? c->comm->ranks : 1); }
static size_t recv_bytes(const struct call *c) { return recvs(c, c->comm->rank) * block(c) * (kinds[c->kind].split_recv ? c->comm->ranks : 1); }

static int has_fault(const struct call *c, const char *fault) {
  return sim_fault(fault, c->comm) && c->count >= (size_t)sim_setting("SIM_FAULT_COUNT", 2);
}

static char *backing(const void *address, size_t bytes) {
  char *host = bytes ? sim_backing((uintptr_t)address, bytes) : NULL;
  if (bytes && !host) SIM_DIE("an NCCL buffer of %zu bytes is not inside one device allocation", bytes);
  return host;
}

// Returns a copy of the input, times the call's factor.
static char *premultiply(const struct call *c, const char *send) {
  size_t bytes = send_bytes(c);
  char *operands = memcpy(malloc(2 * bytes), send, bytes);
  for (size_t at = bytes; at < 2 * bytes; at += sizes[c->type]) memcpy(operands + at, &c->factor, sizes[c->type]);
  sim_reduce(c->type, NCCL_PROD, operands, 2, bytes / sizes[c->type], operands);
  return operands;
}

static nccl_result run_collective(const struct call *c) {
  int ranks = c->comm->ranks, n = 0;
  char *send = backing(c->send, send_bytes(c)), *recv = backing(c->recv, recv_bytes(c));
  char *multiplied = c->op == PREMULSUM ? send = premultiply(c, send) : NULL;
  char *operands = reduces(c) && recv ? malloc(ranks * block(c)) : NULL;
  uint64_t label = 1 + c->kind + (c->type << 8) + (c->op << 16) + ((uint64_t)c->root << 32);
  struct transfer transfers[2 * ranks];
  for (int peer = 0; peer < ranks; peer++) {
    if (send && recvs(c, peer))
      transfers[n++] = (struct transfer){peer, 1, send + kinds[c->kind].split_send * peer * block(c), block(c), label};
    if (recv && sends(c, peer))
      transfers[n++] = (struct transfer){
          peer, 0, (operands ?: recv) + (operands || kinds[c->kind].split_recv) * peer * block(c), block(c), label};
  }
  nccl_result failed = sim_exchange(c->comm, transfers, n);
  if (operands) sim_reduce(c->type, c->op, operands, ranks, c->count, recv);
  return free(operands), free(multiplied), failed;
}

static nccl_result run_transfers(const struct call *calls) {
  struct transfer transfers[MOST_GROUPED];
  int n = 0;
  for (const struct call *c = calls; c->comm; c++)
    transfers[n++] = (struct transfer){c->root, c->kind == SEND, backing(c->kind == SEND ? c->send : c->recv, block(c)), block(c), 0};
  return sim_exchange(calls->comm, transfers, n);
}

static nccl_result run_collectives(const struct call *calls) {
  nccl_result failed = 0;
  for (const struct call *c = calls; c->comm && !failed; c++) failed = run_collective(c);
  return failed;
}

static void run(void *argument) {
  const struct call *calls = argument;
  nccl_comm comm = calls->comm;
  if (comm->aborted) return;
  if (!strcmp(comm->algo, getenv("SIM_SLOW_ALGO") ?: "none")) usleep(200000);
  if (getenv("SIM_CALL_US")) usleep(sim_setting("SIM_CALL_US", 0));
  sim_carry(comm, block(calls), calls->kind >= SEND);
  nccl_result failed = has_fault(calls, "async") ? sim_fail(SYSTEM_ERROR, "simulated network failure") : 0;
  if (comm->uses_nics && has_fault(calls, "nic")) // whichever end is at fault (transport/net_ib/p2p.cc)
    failed = sim_fail(REMOTE_ERROR, "NET/IB: Got completion with status=IBV_WC_LOC_PROT_ERR(4) hca mlx5_3");
  if (!failed && !has_fault(calls, "hang")) failed = calls->kind >= SEND ? run_transfers(calls) : run_collectives(calls);
  comm->async_error = failed;
  while ((failed || has_fault(calls, "hang")) && !comm->aborted) usleep(1000); // the kernel spins
  for (const struct call *c = calls; c->comm; c++)
    if (has_fault(c, "wrong") && recv_bytes(c)) backing(c->recv, recv_bytes(c))[(c->count / 2 + 1) * sizes[c->type] - 1] ^= 0x20;
}

static void check_overlap(const struct call *c) {
  uintptr_t send = (uintptr_t)c->send, recv = (uintptr_t)c->recv, own = c->comm->rank * block(c);
  if (!send_bytes(c) || !recv_bytes(c) || send >= recv + recv_bytes(c) || recv >= send + send_bytes(c)) return;
  if (c->kind == ALLTOALL || send + kinds[c->kind].split_send * own != recv + kinds[c->kind].split_recv * own)
    SIM_DIE("the buffers of %s overlap, but not in place", kinds[c->kind].name);
}

// As in NCCL, a tree only does an allreduce, and NVLS has one protocol.
static int has_algorithm(const struct call *c) {
  if (c->kind > BROADCAST || c->comm->ranks == 1 || SIM_NCCL_VERSION < 22400) return 1;
  if (!strcmp(c->comm->algo, "Tree")) return c->kind == ALLREDUCE;
  return strcmp(c->comm->algo, "NVLS") || strncmp(c->comm->proto, "LL", 2);
}

static nccl_result check(const struct call *c) {
  int fp8 = c->type >= NCCL_FLOAT8E4M3;
  if (!c->comm || c->comm->aborted) return sim_fail(INVALID_ARGUMENT, "no communicator");
  if (c->comm->connecting || c->comm->deferred) return sim_fail(INVALID_ARGUMENT, "the communicator is still in progress");
  if (sim_current_gpu() != c->comm->gpu) return sim_fail(CUDA_FAILED, "the communicator's context is not current");
  if (c->root < 0 || c->root >= c->comm->ranks) return sim_fail(INVALID_ARGUMENT, "bad root or peer");
  if (c->type > NCCL_FLOAT8E5M2 || c->op > NCCL_AVG + (unsigned)premul_exists || (fp8 && SIM_NCCL_VERSION < 22400) ||
      ((c->type == NCCL_BFLOAT16 || c->op == NCCL_AVG) && SIM_NCCL_VERSION < 21000))
    return sim_fail(INVALID_ARGUMENT, "bad type or op");
  if (fp8 && reduces(c) && (sim_setting("SIM_CAPABILITY", 90) < 90 || (c->op == NCCL_AVG && c->comm->ranks == 1)))
    return sim_fail(INVALID_ARGUMENT, "fp8 cannot be reduced here");
  if (fp8 && SIM_NCCL_VERSION < 22800 && sim_setting("SIM_CAPABILITY", 90) < 90)
    return sim_fail(INVALID_ARGUMENT, "this release refuses fp8 here for every call");
  if (!has_algorithm(c)) return sim_fail(INVALID_USAGE, "no algorithm for this call");
  if (has_fault(c, "refuse")) return sim_fail(SYSTEM_ERROR, "simulated refusal");
  return check_overlap(c), 0;
}

void sim_trace(nccl_comm comm, const char *name, size_t count, size_t send, size_t recv, int state) {
  static FILE *file;
  if (comm->rank || !getenv("SIM_TRACE") || !(file = file ?: fopen(getenv("SIM_TRACE"), "w"))) return;
  fprintf(file, "%s %zu %zu %zu %d\n", name, count, send, recv, state);
  fflush(file);
}

nccl_result ncclGroupStart(void) { return group_depth++, 0; }

nccl_result ncclGroupEnd(void) {
  if (!group_depth) return sim_fail(INVALID_USAGE, "no group is open on this thread");
  if (--group_depth || !group_size) return 0;
  if (group_size > 1 && grouped->kind < SEND) sim_trace(grouped->comm, "Group", 0, 0, 0, group_size);
  grouped[group_size].comm = NULL;
  size_t bytes = (group_size + 1) * sizeof *grouped;
  group_size = 0;
  if (!grouped->comm->nonblocking) return sim_enqueue(grouped->stream, run, grouped, bytes), 0;
  grouped->comm->deferred = memcpy(malloc(sizeof grouped), grouped, bytes);
  return NCCL_IN_PROGRESS;
}

void sim_launch_deferred(nccl_comm comm) {
  struct call *calls = comm->deferred;
  if (calls) sim_enqueue(calls->stream, run, calls, sizeof grouped);
  free(calls), comm->deferred = NULL;
}

static nccl_result submit(struct call c) {
  nccl_result failed = check(&c);
  if (failed) return failed;
  sim_trace(c.comm, kinds[c.kind].name, c.count, (size_t)c.send, (size_t)c.recv, sim_pending(c.stream));
  // NCCL registers a captured call's buffers, and only the communicator's end is sure to undo that.
  if (sim_pending(c.stream) < 0) sim_hold((uintptr_t)c.send, &c.comm->aborted), sim_hold((uintptr_t)c.recv, &c.comm->aborted);
  if (sim_pending(c.stream) < 0) c.comm->captured_on = c.stream;
  int nothing_to_do = c.kind < SEND && (!c.count || (c.comm->ranks == 1 && c.send == c.recv));
  if (nothing_to_do) return 0;
  if (group_size == MOST_GROUPED || (group_size && (c.kind < SEND) != (grouped->kind < SEND))) SIM_DIE("such a group is not simulated");
  for (int i = 0; i < group_size && c.kind >= SEND && SIM_NCCL_VERSION < 2800; i++)
    if (grouped[i].kind == c.kind && grouped[i].root == c.root) SIM_DIE("this release would drop the earlier transfer to that peer");
  ncclGroupStart();
  grouped[group_size++] = c;
  return ncclGroupEnd();
}

#define SUBMIT(kind, s, r, op, root) return submit((struct call){kind, s, r, n, t, op, root, c, q, premul_factor})
#define TAIL nccl_comm c, nccl_stream q
#define HEAD const void *s, void *r, size_t n, nccl_type t

nccl_result ncclAllReduce(HEAD, nccl_op op, TAIL) { SUBMIT(ALLREDUCE, s, r, op, 0); }
nccl_result ncclReduceScatter(HEAD, nccl_op op, TAIL) { SUBMIT(REDUCESCATTER, s, r, op, 0); }
nccl_result ncclReduce(HEAD, nccl_op op, int root, TAIL) { SUBMIT(REDUCE, s, r, op, root); }
nccl_result ncclAllGather(HEAD, TAIL) { SUBMIT(ALLGATHER, s, r, 0, 0); }
nccl_result ncclBroadcast(HEAD, int root, TAIL) { SUBMIT(BROADCAST, s, r, 0, root); }
nccl_result ncclSend(const void *s, size_t n, nccl_type t, int peer, TAIL) { SUBMIT(SEND, s, NULL, 0, peer); }
nccl_result ncclRecv(void *r, size_t n, nccl_type t, int peer, TAIL) { SUBMIT(RECV, NULL, r, 0, peer); }
#if SIM_NCCL_VERSION >= 22800
nccl_result ncclAlltoAll(HEAD, TAIL) { SUBMIT(ALLTOALL, s, r, 0, 0); }
nccl_result ncclGather(HEAD, int root, TAIL) { SUBMIT(GATHER, s, r, 0, root); }
nccl_result ncclScatter(HEAD, int root, TAIL) { SUBMIT(SCATTER, s, r, 0, root); }
#endif
