// Preloaded into a rank, this does to MPI_Allreduce what the simulated GPU's SIM_ variables do to
// NCCL's calls (see sim/sim.h). It leaves alone the short reductions by which ranks agree.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int allreduce(const void *, void *, int, uintptr_t, uintptr_t, uintptr_t);

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

static int has_fault(const char *fault, int rank, int count) {
  return getenv("SIM_FAULT") && !strcmp(getenv("SIM_FAULT"), fault) && rank == setting("SIM_FAULT_RANK", 0) &&
         count >= setting("SIM_FAULT_COUNT", 0);
}

// Where the simulated GPU logs how much work is pending, this logs whether the data is not all zero.
static void trace(const float *data, int count) {
  static FILE *file;
  if (!getenv("SIM_TRACE") || !(file = file ?: fopen(getenv("SIM_TRACE"), "w"))) return;
  int nonzero = 0;
  for (int i = 0; i < count; i++) nonzero |= data[i] != 0;
  fprintf(file, "AllReduce %d %zu %zu %d\n", count, (size_t)data, (size_t)data, nonzero);
  fflush(file);
}

// The file SIM_TRACE_BARRIERS gets a line for each of rank 0's barriers.
int MPI_Barrier(uintptr_t comm) {
  int (*real)(uintptr_t) = dlsym(RTLD_DEFAULT, "PMPI_Barrier");
  FILE *file = getenv("SIM_TRACE_BARRIERS") && !setting("OMPI_COMM_WORLD_RANK", 0) ? fopen(getenv("SIM_TRACE_BARRIERS"), "a") : NULL;
  if (file) fputs("Barrier\n", file), fclose(file);
  return real(comm);
}

int MPI_Allreduce(const void *send, void *recv, int count, uintptr_t type, uintptr_t op, uintptr_t comm) {
  allreduce *real = dlsym(RTLD_DEFAULT, "PMPI_Allreduce");
  if (count <= 3) return real(send, recv, count, type, op, comm);
  int rank = setting("OMPI_COMM_WORLD_RANK", setting("PMI_RANK", 0));
  if (rank == 0) trace(recv, count);
  if (has_fault("refuse", rank, count)) return 2; // MPI_ERR_COUNT
  while (has_fault("hang", rank, count)) sleep(1);
  usleep(setting("SIM_CALL_US", 0));
  int code = real(send, recv, count, type, op, comm);
  if (has_fault("late", rank, count)) usleep(300000);
  if (has_fault("wrong", rank, count)) ((char *)recv)[(count / 2 + 1) * sizeof(float) - 1] ^= 0x20;
  return code;
}
