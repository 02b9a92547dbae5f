// Versions, errors and communicators.
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "nccl.h"

static const char *_Atomic last_error = "";
static _Atomic int has_joined, has_aborted, aborting;

nccl_result sim_fail(nccl_result code, const char *text) {
  last_error = text;
  return code;
}

int sim_fault(const char *kind, nccl_comm comm) {
  const char *fault = getenv("SIM_FAULT");
  int rank = sim_setting("SIM_FAULT_RANK", 0);
  return fault && !strcmp(fault, kind) && (rank < 0 || rank == comm->rank) && comm->ranks >= sim_setting("SIM_FAULT_RANKS", 1);
}

nccl_result ncclGetVersion(int *code) { return *code = SIM_NCCL_VERSION, 0; }

const char *ncclGetErrorString(nccl_result code) {
  const char *texts[] = {"no error", "unhandled cuda error", "unhandled system error", "internal error",
                         "invalid argument", "invalid usage", "remote process exited"};
  return code <= REMOTE_ERROR ? texts[code] : "unknown result code";
}

#if SIM_NCCL_VERSION >= 21300
const char *ncclGetLastError(nccl_comm comm) { return (void)comm, last_error; }
#endif

// The last byte is set, so an ID that is cut short on its way is noticed.
nccl_result ncclGetUniqueId(nccl_id *id) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  memset(id, 0, sizeof *id);
  snprintf(id->bytes, sizeof id->bytes, "sim-nccl-%d-%ld.%ld", getpid(), now.tv_sec, now.tv_nsec);
  if (getenv("NCCL_COMM_ID")) snprintf(id->bytes, sizeof id->bytes, "sim-nccl-%s", getenv("NCCL_COMM_ID"));
  return id->bytes[sizeof id->bytes - 1] = 1, 0;
}

nccl_result sim_share(nccl_comm comm, void *records, size_t bytes) {
  struct transfer transfers[2 * comm->ranks];
  for (int peer = 0; peer < comm->ranks; peer++) {
    transfers[2 * peer] = (struct transfer){peer, 1, (char *)records + comm->rank * bytes, bytes, 0};
    transfers[2 * peer + 1] = (struct transfer){peer, 0, (char *)records + peer * bytes, bytes, 0};
  }
  return sim_exchange(comm, transfers, 2 * comm->ranks);
}

// The real log goes to stdout too, unless it is given a file.
static void log_start(nccl_comm comm) {
  static FILE *file;
  if (!getenv("NCCL_DEBUG")) return;
  file = file ?: getenv("NCCL_DEBUG_FILE") ? fopen(getenv("NCCL_DEBUG_FILE"), "w") : stdout;
  fprintf(file, "simulated NCCL INFO rank %d\n", comm->rank);
  if (comm->uses_nics)
    fprintf(file, "simulated NCCL INFO Channel 00/1 : 0[0] -> 1[0] [send] via NET/%s/Shared\n", comm->net);
  fflush(file);
}

static nccl_result create(nccl_comm *out, int ranks, nccl_id id, int rank) {
  if (sim_current_gpu() < 0) return sim_fail(CUDA_FAILED, "no context is current on this thread");
  if (rank < 0 || rank >= ranks || id.bytes[sizeof id.bytes - 1] != 1) return sim_fail(INVALID_ARGUMENT, "bad rank or ID");
  nccl_comm comm = *out = calloc(1, sizeof *comm);
  *comm = (struct ncclComm){.id = id, .rank = rank, .ranks = ranks, .gpu = sim_current_gpu()};
  snprintf(comm->algo, sizeof comm->algo, "%s", getenv("NCCL_ALGO") ?: "");
  snprintf(comm->proto, sizeof comm->proto, "%s", getenv("NCCL_PROTO") ?: "");
  return sim_net_open(comm);
}

static nccl_result join(nccl_comm comm) {
  if (sim_fault("init", comm)) return sim_fail(SYSTEM_ERROR, "simulated failure to initialise");
  while (sim_fault("init-hang", comm)) sleep(1); // not even an abort ends it
  if (!strcmp(comm->algo, getenv("SIM_UNKNOWN_ALGO") ?: "none")) return sim_fail(INVALID_USAGE, "unknown algorithm");
  if (!has_joined++) usleep(1000 * sim_setting("SIM_STARTUP_MS", 0));
  if (aborting) return sim_fail(CUDA_FAILED, "out of memory");
  struct { int64_t domain; int gpu; char host[116]; } seats[comm->ranks];
  seats[comm->rank].gpu = comm->gpu, seats[comm->rank].domain = sim_domain();
  snprintf(seats[comm->rank].host, sizeof seats->host, "%s", getenv("NCCL_HOSTID") ?: "");
  nccl_result failed = sim_connect(comm) ?: sim_share(comm, seats, sizeof *seats);
  if (failed || comm->aborted) return failed;
  for (int a = 0; a < comm->ranks; a++)
    for (int b = 0; b < a; b++) {
      if (strcmp(seats[a].host, seats[b].host)) comm->uses_nics |= !seats[a].domain || seats[a].domain != seats[b].domain;
      else if (seats[a].gpu == seats[b].gpu) return sim_fail(INVALID_USAGE, "duplicate GPU");
    }
  return log_start(comm), 0;
}

nccl_result ncclCommInitRank(nccl_comm *out, int ranks, nccl_id id, int rank) {
  nccl_comm comm;
  return create(&comm, ranks, id, rank) ?: join(comm) ?: (*out = comm, 0);
}

#if SIM_NCCL_VERSION >= 21400
static void *join_in_background(void *argument) {
  nccl_comm comm = argument;
  comm->async_error = join(comm);
  return comm->connecting = 0, NULL;
}

static nccl_result join_configured(nccl_comm *out, int ranks, nccl_id id, int rank, const nccl_config_2_28 *config) {
  int centric = config->nvlinkCentricSched == 1, has_policy = config->CTAPolicy != NCCL_CONFIG_UNSET;
  if (config->magic != NCCL_CONFIG_MAGIC || config->blocking != NCCL_CONFIG_UNSET || (centric && SIM_NCCL_VERSION < 22800) ||
      (has_policy && (SIM_NCCL_VERSION < 22700 || config->CTAPolicy > (SIM_NCCL_VERSION < 22800 ? 1 : 3))))
    return sim_fail(INVALID_ARGUMENT, "bad configuration");
  if (getenv("NCCL_DEBUG")) printf("simulated NCCL INFO nvlinkCentricSched %d CTAPolicy %d\n", centric, has_policy ? config->CTAPolicy : -1);
  return ncclCommInitRank(out, ranks, id, rank);
}

nccl_result ncclCommInitRankConfig(nccl_comm *out, int ranks, nccl_id id, int rank, nccl_config *given) {
  nccl_config_layout *config = (void *)given;
  if (config && config->size == sizeof(nccl_config_2_28)) return join_configured(out, ranks, id, rank, (void *)given);
  if (!config || config->size != sizeof *config || config->magic != NCCL_CONFIG_MAGIC || config->version < 21400 || config->blocking)
    return sim_fail(INVALID_ARGUMENT, "such a configuration is not simulated");
  nccl_result failed = create(out, ranks, id, rank);
  if (failed) return failed;
  (*out)->nonblocking = (*out)->connecting = 1, (*out)->owner = pthread_self();
  return pthread_create(&(*out)->connector, NULL, join_in_background, *out) ? SYSTEM_ERROR : NCCL_IN_PROGRESS;
}
#endif

#if SIM_NCCL_VERSION >= 21800
nccl_result ncclCommSplit(nccl_comm comm, int color, int key, nccl_comm *out, nccl_config *config) {
  if (config || color < 0) return sim_fail(INVALID_ARGUMENT, "not simulated");
  struct { int color, key; } asked[comm->ranks];
  asked[comm->rank].color = color, asked[comm->rank].key = key;
  nccl_result failed = sim_share(comm, asked, sizeof *asked);
  int rank = 0, ranks = 0;
  for (int peer = 0; peer < comm->ranks; peer++) {
    if (asked[peer].color != color) continue;
    ranks++, rank += asked[peer].key < key || (asked[peer].key == key && peer < comm->rank);
  }
  nccl_id id = comm->id;
  sprintf(id.bytes + strlen(id.bytes), "+%d.%d", comm->splits++, color);
  return failed ?: ncclCommInitRank(out, ranks, id, rank);
}
#endif

// The memory is leaked, since a stream may still look at it. Peers on NVLink or RDMA notice nothing (init.cc).
nccl_result ncclCommAbort(nccl_comm comm) {
  if (!comm || comm->aborted++) SIM_DIE("a communicator was released twice");
  if (comm->nonblocking) pthread_join(comm->connector, NULL);
  if (getenv("SIM_ABORT_MS") && !has_aborted++) aborting = 1, usleep(1000 * sim_setting("SIM_ABORT_MS", 0)), aborting = 0;
  for (int peer = 0; comm->nonblocking && comm->uses_nics && !strncmp(comm->net, "Socket", 6) && peer < comm->ranks; peer++)
    if (comm->sockets[peer] > 0) shutdown(comm->sockets[peer], SHUT_RDWR);
  if (comm->net) sim_net_close();
  return 0;
}

nccl_result ncclCommDestroy(nccl_comm comm) {
  if (comm && comm->captured_on && sim_live_graphs(comm->captured_on)) SIM_DIE("ncclCommDestroy would wait for ever for a graph to be destroyed");
  return ncclCommAbort(comm);
}

nccl_result ncclCommGetAsyncError(nccl_comm comm, nccl_result *error) {
  if (comm->nonblocking && !pthread_equal(comm->owner, pthread_self())) SIM_DIE("a call in progress belongs to its thread");
  *error = comm->connecting || comm->deferred ? NCCL_IN_PROGRESS : comm->async_error;
  return sim_launch_deferred(comm), 0;
}

