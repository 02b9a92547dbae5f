// Calls that do not block, and run side by side.
#ifndef GOCOMM_HOST_GROUP_H
#define GOCOMM_HOST_GROUP_H

#include "loop.h"

// Starts a routine's MPI call, which takes one or two requests. Returns MPI's code.
typedef int (*host_starter)(const struct host_call *call, mpi_request *requests);

// The name is that of the routine table.
struct host_started_routine {
  const char *name;
  host_starter start;
  int requests;
};
extern const struct host_started_routine *const gocomm_host_started_routines;
extern const int gocomm_host_started_routine_count;

// One call of a group. All but the call and its routine starts as zero.
struct host_member {
  struct host_call call;
  const struct host_started_routine *routine;
  mpi_request requests[2];
  int finished_requests;
};

// How many members have been started, and how many have finished.
struct host_progress {
  size_t started, finished;
};

// Takes a group to its end or, without wait, as far as it gets without waiting for another rank. Returns MPI's code.
int gocomm_host_advance_group(struct host_member *members, size_t count, struct host_progress *progress, int wait);

#endif
