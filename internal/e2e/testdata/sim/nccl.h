// What the parts of the simulated NCCL share. SIM_NCCL_VERSION, a version code, is the release that
// it plays: later functions are absent, and later types refused.
#ifndef SIM_NCCL_H
#define SIM_NCCL_H

#include <pthread.h>

#include "../../../../nccl/binding.h"
#include "sim.h"

#define SIM_NCCL_PROTOTYPE(name, parameters, arguments) nccl_result nccl##name parameters;
NCCL_FUNCTIONS(SIM_NCCL_PROTOTYPE)
NCCL_LATER_FUNCTIONS(SIM_NCCL_PROTOTYPE)

enum { CUDA_FAILED = 1, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, INVALID_USAGE = 5, REMOTE_ERROR = 6 };

struct ncclComm {
  nccl_id id;
  int rank, ranks, gpu, splits;
  char algo[64], proto[64]; // NCCL_ALGO and NCCL_PROTO when it was made
  nccl_stream captured_on;
  int *sockets; // by peer
  _Atomic nccl_result async_error;
  _Atomic int aborted;
  int uses_nics;
  const char *net; // the transport, as the log names it

  // A communicator that does not block is in progress while it connects, and from each call until
  // it has been asked after. Only then does the call reach its stream.
  int nonblocking;
  pthread_t owner, connector;
  _Atomic int connecting;
  void *deferred;
};

// Records the text for ncclGetLastError, and returns the code.
nccl_result sim_fail(nccl_result code, const char *text);
int sim_fault(const char *kind, nccl_comm comm);
// Puts the calls that a communicator has deferred on their stream.
void sim_launch_deferred(nccl_comm comm);

// A message to or from a peer. Both ends must give the same label.
struct transfer {
  int peer, sends;
  char *data;
  size_t bytes;
  uint64_t label;
};
nccl_result sim_connect(nccl_comm comm);
// Runs the transfers together, in order for any one peer and direction.
nccl_result sim_exchange(nccl_comm comm, struct transfer *transfers, int count);

// Chooses the communicator's transport, and gives it up.
nccl_result sim_net_open(nccl_comm comm);
void sim_net_close(void);
// The NVLink domain that NCCL would use, or 0.
int64_t sim_domain(void);
// Takes as long as the link would to carry so many bytes.
void sim_carry(nccl_comm comm, size_t bytes, int point_to_point);

// Gives every rank's record to every rank.
nccl_result sim_share(nccl_comm comm, void *records, size_t bytes);
// Writes a line of SIM_TRACE.
void sim_trace(nccl_comm comm, const char *name, size_t count, size_t send, size_t recv, int state);

// Reduces each rank's count elements, which lie one after another in operands, into result.
void sim_reduce(nccl_type type, nccl_op op, const void *operands, int ranks, size_t count, void *result);

#endif
