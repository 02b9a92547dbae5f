// The floor for a host-memory benchmark: one float32 MPI collective in a bare C loop.
//
//   mpicc -O2 floor.c -o floor
//   mpirun -np 2 ./floor ROUTINE BYTES in|out tuned|plain|multiple
//
// ROUTINE is allreduce, allgather, reducescatter, pairs (rank 2k exchanges with 2k+1) or copy (a
// memcpy on every rank).
// BYTES is the larger buffer. "tuned" uses huge pages and keeps glibc from returning MPI's
// scratch memory to the kernel between calls. "multiple" is plain at MPI_THREAD_MULTIPLE.
// Prints microseconds per call: the median of nine batches, each averaged over ranks
// ("pairs" prints one time per pair).
#define _GNU_SOURCE
#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { BATCHES = 9, HUGE_PAGE = 2 << 20 };
enum routine { ALLREDUCE, ALLGATHER, REDUCESCATTER, PAIRS, COPY, ROUTINES };
static const char *const names[ROUTINES] = {"allreduce", "allgather", "reducescatter", "pairs", "copy"};

// Through this pointer, the compiler cannot drop a repeated copy.
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

static void *buffer(size_t bytes, int tuned) {
  size_t align = tuned ? HUGE_PAGE : 4096;
  bytes = (bytes + align - 1) / align * align;
  void *p = aligned_alloc(align, bytes);
  if (!p) MPI_Abort(MPI_COMM_WORLD, 1);
  if (tuned) madvise(p, bytes, MADV_HUGEPAGE);
  return memset(p, 0, bytes);
}

static double batch(enum routine r, const void *send, void *recv, int count, long calls) {
  MPI_Comm world = MPI_COMM_WORLD;
  int rank, n;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &n);
  MPI_Barrier(world);
  double start = MPI_Wtime();
  for (long i = 0; i < calls; i++) {
    if (r == ALLREDUCE) MPI_Allreduce(send, recv, count, MPI_FLOAT, MPI_SUM, world);
    else if (r == ALLGATHER) MPI_Allgather(send, count / n, MPI_FLOAT, recv, count / n, MPI_FLOAT, world);
    else if (r == REDUCESCATTER) MPI_Reduce_scatter_block(send, recv, count / n, MPI_FLOAT, MPI_SUM, world);
    else if (r == COPY) copy(recv, send, count * sizeof(float));
    else MPI_Sendrecv(send, count, MPI_FLOAT, rank ^ 1, 0, recv, count, MPI_FLOAT, rank ^ 1, 0, world, MPI_STATUS_IGNORE);
  }
  return (MPI_Wtime() - start) / calls;
}

static double mean(double t, MPI_Comm comm) {
  int n;
  MPI_Comm_size(comm, &n);
  MPI_Allreduce(MPI_IN_PLACE, &t, 1, MPI_DOUBLE, MPI_SUM, comm);
  return t / n;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  enum routine r = 0;
  while (argc == 5 && r < ROUTINES && strcmp(argv[1], names[r])) r++;
  if (argc != 5 || r == ROUTINES) return fputs("usage: floor ROUTINE BYTES in|out tuned|plain|multiple\n", stderr), 2;
  size_t bytes = strtoull(argv[2], NULL, 10);
  int in_place = !strcmp(argv[3], "in") && r < PAIRS, tuned = !strcmp(argv[4], "tuned");
  if (tuned) mallopt(M_MMAP_MAX, 0), mallopt(M_TRIM_THRESHOLD, -1);

  int provided;
  if (strcmp(argv[4], "multiple")) MPI_Init(NULL, NULL);
  else MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  int rank, group_rank;
  MPI_Comm group;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, r == PAIRS ? rank / 2 : 0, rank, &group);
  MPI_Comm_rank(group, &group_rank);
  void *recv = buffer(bytes, tuned);
  const void *send = in_place ? MPI_IN_PLACE : buffer(bytes, tuned);

  batch(r, send, recv, bytes / 4, 2);
  long calls = 1;
  while (mean(batch(r, send, recv, bytes / 4, calls), MPI_COMM_WORLD) * calls < 0.01) calls *= 2;
  double times[BATCHES];
  for (int i = 0; i < BATCHES; i++) times[i] = mean(batch(r, send, recv, bytes / 4, calls), group);
  qsort(times, BATCHES, sizeof *times, ascending);
  if (group_rank == 0) printf("%.3f\n", times[BATCHES / 2] * 1e6);
  return MPI_Finalize();
}
