// Preloaded into every launch, this makes a rank sleep where MPI would spin. The tests run many more
// ranks than there are cores, and a rank that spins or yields would hold up the one that it waits for.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

// A thread that computes for WORK_NS between two sleeps has done more than poll.
enum { MAX_SLEEP_US = 2000, WORK_NS = 40000, POLLS_PER_SLEEP = 8 };

static long cpu_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

// Each sleep is a little longer than the last, until there is work.
static void back_off(void) {
  static __thread long woke, sleep_us;
  if (cpu_ns() - woke > WORK_NS) sleep_us = 0;
  if (sleep_us < MAX_SLEEP_US) sleep_us += 1 + sleep_us / 32;
  usleep(sleep_us);
  woke = cpu_ns();
}

// Open MPI and Intel MPI call this when they find nothing to do.
int sched_yield(void) { return back_off(), 0; }

// MPICH never yields, but it polls UCX.
unsigned ucp_worker_progress(void *worker) {
  static unsigned (*real)(void *), idle_polls;
  if (!real) real = dlsym(RTLD_NEXT, "ucp_worker_progress");
  unsigned events = real(worker);
  if (!events && ++idle_polls % POLLS_PER_SLEEP == 0) back_off();
  return events;
}
