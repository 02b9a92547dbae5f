// Streams, events and graphs. Each stream is a thread.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "sim.h"

// Work is held back until the host asks after it, or for HOLD_US. A full queue blocks the host.
enum { QUEUE_DEPTH = 1024, HOLD_US = 2000, QUERY_US = 200 };

struct work {
  struct work *next;
  void (*run)(void *);
  size_t bytes;
  _Alignas(16) char argument[];
};
struct CUgraph_st {
  struct work *first, *last;
  cuda_stream origin; // that captured it
};
struct CUgraphExec_st {
  struct CUgraph_st nodes;
};
struct CUstream_st {
  pthread_t thread, capturer;
  pthread_mutex_t lock;
  pthread_cond_t wake, progress;
  struct CUgraph_st queue;
  cuda_graph capture;
  int pending, released, destroyed, live_graphs;
};
struct CUevent_st {
  _Atomic int recorded, reached, waiters;
  struct timespec time;
  cuda_stream stream;
};

static _Atomic int unfinished; // on all streams

void sim_await_device(void) {
  while (unfinished) usleep(QUERY_US);
}

static void append(cuda_graph list, void (*run)(void *), const void *argument, size_t bytes) {
  struct work *w = malloc(sizeof *w + bytes);
  *w = (struct work){NULL, run, bytes};
  memcpy(w->argument, argument, bytes);
  *(list->first ? &list->last->next : &list->first) = w;
  list->last = w;
}

static void clear(cuda_graph list) {
  for (struct work *w; (w = list->first); free(w)) list->first = w->next;
}

static int wait_us(cuda_stream s, pthread_cond_t *condition, long us) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += us * 1000;
  until.tv_sec += until.tv_nsec / 1000000000, until.tv_nsec %= 1000000000;
  return pthread_cond_timedwait(condition, &s->lock, &until);
}

static void *serve(void *stream) {
  cuda_stream s = stream;
  pthread_mutex_lock(&s->lock);
  while (!s->destroyed || s->pending) {
    struct work *w = s->queue.first;
    if (!w) {
      s->released = 0;
      pthread_cond_wait(&s->wake, &s->lock);
    } else if (!s->released) {
      if (wait_us(s, &s->wake, HOLD_US)) s->released = 1;
    } else {
      s->queue.first = w->next;
      pthread_mutex_unlock(&s->lock);
      w->run(w->argument);
      free(w), unfinished--;
      pthread_mutex_lock(&s->lock);
      if (--s->pending == 0 || s->pending == QUEUE_DEPTH - 1) pthread_cond_broadcast(&s->progress);
    }
  }
  pthread_mutex_unlock(&s->lock);
  return NULL;
}

static cuda_stream default_stream;
static void create_default_stream(void) { cuStreamCreate(&default_stream, 0); }

static cuda_stream or_default(cuda_stream s) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (s) return s;
  if (!getenv("SIM_DEFAULT_STREAM")) SIM_DIE("the default stream was used");
  return pthread_once(&once, create_default_stream), default_stream;
}

void sim_enqueue(cuda_stream s, void (*run)(void *), const void *argument, size_t bytes) {
  s = or_default(s);
  pthread_mutex_lock(&s->lock);
  if (s->capture) {
    append(s->capture, run, argument, bytes);
  } else {
    while (s->pending >= QUEUE_DEPTH) pthread_cond_wait(&s->progress, &s->lock);
    append(&s->queue, run, argument, bytes), unfinished++;
    if (!s->pending++) pthread_cond_signal(&s->wake);
  }
  pthread_mutex_unlock(&s->lock);
}

int sim_pending(cuda_stream s) { return or_default(s)->capture ? -1 : __atomic_load_n(&or_default(s)->pending, __ATOMIC_RELAXED); }
int sim_live_graphs(void *stream) { return ((cuda_stream)stream)->live_graphs; }

cuda_result cuStreamCreate(cuda_stream *stream, unsigned flags) {
  NEED_CONTEXT;
  if (flags > CUDA_STREAM_NON_BLOCKING) return INVALID_VALUE;
  cuda_stream s = *stream = calloc(1, sizeof *s);
  pthread_mutex_init(&s->lock, NULL);
  pthread_cond_init(&s->wake, NULL);
  pthread_cond_init(&s->progress, NULL);
  return pthread_create(&s->thread, NULL, serve, s) ? CUDA_OUT_OF_MEMORY : 0;
}

cuda_result cuStreamDestroy_v2(cuda_stream s) {
  NEED_CONTEXT;
  pthread_mutex_lock(&s->lock);
  s->destroyed = 1;
  pthread_cond_signal(&s->wake);
  pthread_mutex_unlock(&s->lock);
  pthread_join(s->thread, NULL);
  return free(s), 0;
}

// The first query of held work always finds it unfinished. Later ones sleep a little, so that many
// polling ranks leave the cores to the streams.
cuda_result cuStreamQuery(cuda_stream s) {
  NEED_CONTEXT;
  s = or_default(s);
  if (s->capture) return CAPTURE_UNSUPPORTED;
  pthread_mutex_lock(&s->lock);
  if (s->pending && s->released) wait_us(s, &s->progress, QUERY_US);
  int pending = s->pending;
  if (pending && !s->released) s->released = 1, pthread_cond_signal(&s->wake);
  pthread_mutex_unlock(&s->lock);
  return pending ? CUDA_NOT_READY : 0;
}

cuda_result cuEventCreate(cuda_event *event, unsigned flags) {
  NEED_CONTEXT;
  return flags ? INVALID_VALUE : (*event = calloc(1, sizeof **event), 0);
}

cuda_result cuEventDestroy_v2(cuda_event event) {
  NEED_CONTEXT;
  if (event->reached < event->recorded || event->waiters) return 0; // a stream has yet to use it
  return free(event), 0;
}

static void reach(void *argument) {
  cuda_event event = *(cuda_event *)argument;
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  event->reached++;
}

cuda_result cuEventRecord(cuda_event event, cuda_stream s) {
  NEED_CONTEXT;
  s = or_default(s);
  if (s->capture) return CAPTURE_UNSUPPORTED; // a captured event has no time
  event->stream = s;
  event->recorded++;
  return sim_enqueue(s, reach, &event, sizeof event), 0;
}

struct event_wait {
  cuda_event event;
  int recorded; // a later record does not lengthen the wait
};

static void await_event(void *argument) {
  struct event_wait *w = argument;
  while (w->event->reached < w->recorded) usleep(QUERY_US);
  w->event->waiters--;
}

cuda_result cuStreamWaitEvent(cuda_stream s, cuda_event event, unsigned flags) {
  NEED_CONTEXT;
  if (flags) return INVALID_VALUE;
  event->waiters++;
  return sim_enqueue(s, await_event, &(struct event_wait){event, event->recorded}, sizeof(struct event_wait)), 0;
}

struct host_function {
  void (*run)(void *);
  void *data;
};

static void run_host_function(void *argument) {
  struct host_function *f = argument;
  f->run(f->data);
}

// Only programs of the library call these two.
cuda_result cuLaunchHostFunc(cuda_stream s, void (*run)(void *), void *data) {
  NEED_CONTEXT;
  return sim_enqueue(s, run_host_function, &(struct host_function){run, data}, sizeof(struct host_function)), 0;
}

cuda_result cuStreamSynchronize(cuda_stream s) {
  cuda_result state;
  while ((state = cuStreamQuery(s)) == CUDA_NOT_READY) continue;
  return state;
}

cuda_result cuEventQuery(cuda_event event) {
  NEED_CONTEXT;
  if (event->reached == event->recorded) return 0;
  cuStreamQuery(event->stream); // releases the work
  return CUDA_NOT_READY;
}

cuda_result cuEventElapsedTime(float *ms, cuda_event from, cuda_event to) {
  NEED_CONTEXT;
  if (!from->recorded || !to->recorded) return INVALID_HANDLE;
  if (from->reached < from->recorded || to->reached < to->recorded) return CUDA_NOT_READY;
  int64_t ns = (to->time.tv_sec - from->time.tv_sec) * 1000000000 + (to->time.tv_nsec - from->time.tv_nsec);
  return *ms = ns / 500 * 500e-6, 0; // the resolution is half a microsecond
}

cuda_result cuStreamBeginCapture_v2(cuda_stream s, unsigned mode) {
  NEED_CONTEXT;
  if (s->capture || mode != CUDA_CAPTURE_THREAD_LOCAL) return INVALID_VALUE;
  s->capturer = pthread_self();
  return s->capture = calloc(1, sizeof *s->capture), 0;
}

cuda_result cuStreamEndCapture(cuda_stream s, cuda_graph *graph) {
  NEED_CONTEXT;
  if (!s->capture || !pthread_equal(s->capturer, pthread_self())) return INVALID_VALUE;
  *graph = s->capture, s->capture = NULL, (*graph)->origin = s, s->live_graphs++;
  return 0;
}

cuda_result cuGraphInstantiateWithFlags(cuda_graph_exec *exec, cuda_graph graph, unsigned long long flags) {
  NEED_CONTEXT;
  if (flags) return INVALID_VALUE;
  *exec = calloc(1, sizeof **exec), (*exec)->nodes.origin = graph->origin, graph->origin->live_graphs++;
  for (struct work *w = graph->first; w; w = w->next) append(&(*exec)->nodes, w->run, w->argument, w->bytes);
  return 0;
}

static void replay(void *argument) {
  for (struct work *w = (*(cuda_graph_exec *)argument)->nodes.first; w; w = w->next) w->run(w->argument);
}

cuda_result cuGraphLaunch(cuda_graph_exec exec, cuda_stream s) {
  NEED_CONTEXT;
  return sim_enqueue(s, replay, &exec, sizeof exec), 0;
}

cuda_result cuGraphDestroy(cuda_graph graph) {
  graph->origin->live_graphs--;
  return clear(graph), free(graph), 0;
}

// The nodes are leaked: as with the real driver, a launch may still be running.
cuda_result cuGraphExecDestroy(cuda_graph_exec exec) {
  return exec ? (exec->nodes.origin->live_graphs--, 0) : INVALID_VALUE;
}
