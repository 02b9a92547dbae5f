// Device and page-locked memory, and copies between them.
#include <pthread.h>
#include <sys/mman.h>

#include "sim.h"

// The most page-locked memory that gocomm may hold.
enum { PINNED_LIMIT = 64 << 20 };

struct allocation {
  uintptr_t address;
  size_t bytes;
  char *backing;
  struct allocation *next;
  _Atomic int *released; // see sim_hold
};
struct pool {
  struct allocation *first;
  size_t used;
};
static struct pool device, pinned;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add(struct pool *pool, uintptr_t address, size_t bytes, char *backing) {
  struct allocation *a = malloc(sizeof *a);
  memset(backing, 0xcd, bytes); // new memory is not zero
  pthread_mutex_lock(&lock);
  *a = (struct allocation){address, bytes, backing, pool->first, NULL};
  pool->first = a, pool->used += bytes;
  pthread_mutex_unlock(&lock);
}

static void *find(struct pool *pool, uintptr_t address, size_t bytes) {
  void *found = NULL;
  pthread_mutex_lock(&lock);
  for (struct allocation *a = pool->first; a; a = a->next)
    if (address >= a->address && address + bytes <= a->address + a->bytes) found = a->backing + (address - a->address);
  pthread_mutex_unlock(&lock);
  return found;
}

// A device address is never reused, so a use after free is caught, even one that the wait would hide.
static cuda_result release(struct pool *pool, uintptr_t address) {
  pthread_mutex_lock(&lock);
  struct allocation **link = &pool->first;
  while (*link && (*link)->address != address) link = &(*link)->next;
  struct allocation *a = *link;
  if (a) *link = a->next, pool->used -= a->bytes;
  pthread_mutex_unlock(&lock);
  if (!a) return INVALID_VALUE;
  if (a->released && !*a->released) SIM_DIE("memory was freed while NCCL had it registered");
  sim_await_device();
  return free(a->backing), free(a), 0;
}

void *sim_backing(cuda_address address, size_t bytes) { return find(&device, address, bytes); }

void sim_hold(cuda_address address, _Atomic int *released) {
  pthread_mutex_lock(&lock);
  for (struct allocation *a = device.first; a; a = a->next)
    if (address - a->address < a->bytes) a->released = released;
  pthread_mutex_unlock(&lock);
}

cuda_result cuMemGetInfo_v2(size_t *unused, size_t *total) {
  NEED_CONTEXT;
  *total = sim_setting("SIM_MEMORY", 4LL << 30);
  return *unused = *total - device.used, 0;
}

cuda_result cuMemAlloc_v2(cuda_address *address, size_t bytes) {
  size_t unused, total;
  if (cuMemGetInfo_v2(&unused, &total)) return INVALID_CONTEXT;
  if (!bytes) return INVALID_VALUE;
  if (bytes > unused || bytes > (size_t)sim_setting("SIM_ALLOC_LIMIT", total)) return CUDA_OUT_OF_MEMORY;
  void *untouchable = mmap(NULL, bytes + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (untouchable == MAP_FAILED) return CUDA_OUT_OF_MEMORY;
  add(&device, *address = (uintptr_t)untouchable, bytes, malloc(bytes));
  return 0;
}

cuda_result cuMemFree_v2(cuda_address address) {
  NEED_CONTEXT;
  return release(&device, address);
}

cuda_result cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
  NEED_CONTEXT;
  if (flags) return INVALID_VALUE;
  if (pinned.used + bytes > PINNED_LIMIT) return CUDA_OUT_OF_MEMORY;
  *host = malloc(bytes);
  return add(&pinned, (uintptr_t)*host, bytes, *host), 0;
}

cuda_result cuMemFreeHost(void *host) {
  NEED_CONTEXT;
  return release(&pinned, (uintptr_t)host);
}

// A process has one device here, so all device memory is on the current one.
cuda_result cuPointerGetAttributes(unsigned n, unsigned *which, void **values, cuda_address address) {
  NEED_CONTEXT;
  enum { HOST_MEMORY = 1 };
  struct allocation found = {0};
  unsigned type = 0;
  pthread_mutex_lock(&lock);
  for (struct allocation *a = device.first; a; a = a->next)
    if (address - a->address < a->bytes) found = *a, type = CUDA_DEVICE_MEMORY;
  for (struct allocation *a = pinned.first; a; a = a->next)
    if (address - a->address < a->bytes) found = *a, type = HOST_MEMORY;
  pthread_mutex_unlock(&lock);
  for (unsigned i = 0; i < n; i++) {
    switch (which[i]) {
    case CUDA_POINTER_MEMORY_TYPE: *(unsigned *)values[i] = type; break;
    case CUDA_POINTER_ORDINAL: *(int *)values[i] = sim_current_ordinal(); break;
    case CUDA_POINTER_RANGE_START: *(cuda_address *)values[i] = found.address; break;
    case CUDA_POINTER_RANGE_SIZE: *(size_t *)values[i] = found.bytes; break;
    default: return INVALID_VALUE;
    }
  }
  return 0;
}

struct copy {
  struct pool *to_pool, *from_pool; // no source means a fill
  uintptr_t to, from;
  size_t bytes;
};

static int in_bounds(const struct copy *c) {
  return find(c->to_pool, c->to, c->bytes) && (!c->from_pool || find(c->from_pool, c->from, c->bytes));
}

static void run_copy(void *argument) {
  struct copy *c = argument;
  if (!in_bounds(c)) SIM_DIE("memory was freed while a copy was pending");
  void *to = find(c->to_pool, c->to, c->bytes);
  if (c->from_pool) memcpy(to, find(c->from_pool, c->from, c->bytes), c->bytes);
  else memset(to, c->from, c->bytes);
}

static cuda_result enqueue_copy(struct copy c, cuda_stream stream) {
  NEED_CONTEXT;
  if (!in_bounds(&c)) return INVALID_VALUE;
  return sim_enqueue(stream, run_copy, &c, sizeof c), 0;
}

cuda_result cuMemsetD8Async(cuda_address to, unsigned char value, size_t bytes, cuda_stream s) {
  return enqueue_copy((struct copy){&device, NULL, to, value, bytes}, s);
}

cuda_result cuMemcpyHtoDAsync_v2(cuda_address to, const void *from, size_t bytes, cuda_stream s) {
  return enqueue_copy((struct copy){&device, &pinned, to, (uintptr_t)from, bytes}, s);
}

cuda_result cuMemcpyDtoHAsync_v2(void *to, cuda_address from, size_t bytes, cuda_stream s) {
  return enqueue_copy((struct copy){&pinned, &device, (uintptr_t)to, from, bytes}, s);
}

cuda_result cuMemcpyDtoDAsync_v2(cuda_address to, cuda_address from, size_t bytes, cuda_stream s) {
  if (to < from + bytes && from < to + bytes) SIM_DIE("a copy overlaps itself");
  return enqueue_copy((struct copy){&device, &device, to, from, bytes}, s);
}

static char *rows_at(cuda_address address, size_t pitch, const cuda_copy_2d *c) {
  return find(&device, address, (c->Height - 1) * pitch + c->WidthInBytes);
}

static void run_copy_2d(void *argument) {
  const cuda_copy_2d *c = argument;
  char *to = rows_at(c->dstDevice, c->dstPitch, c), *from = rows_at(c->srcDevice, c->srcPitch, c);
  if (!to || !from) SIM_DIE("memory was freed while a copy was pending");
  for (size_t row = 0; row < c->Height; row++) memcpy(to + row * c->dstPitch, from + row * c->srcPitch, c->WidthInBytes);
}

// It dies where the driver would return an error, since gocomm takes that for a refused pitch.
cuda_result cuMemcpy2DAsync_v2(const cuda_copy_2d *c, cuda_stream s) {
  NEED_CONTEXT;
  size_t most = sim_setting("SIM_MAX_PITCH", INT32_MAX);
  if (c->srcPitch > most || c->dstPitch > most) return INVALID_VALUE;
  if (c->srcMemoryType != CUDA_DEVICE_MEMORY || c->dstMemoryType != CUDA_DEVICE_MEMORY || c->srcXInBytes || c->srcY ||
      c->dstXInBytes || c->dstY)
    SIM_DIE("such a 2-D copy is not simulated");
  if (c->srcPitch < c->WidthInBytes || c->dstPitch < c->WidthInBytes || !rows_at(c->srcDevice, c->srcPitch, c) ||
      !rows_at(c->dstDevice, c->dstPitch, c))
    SIM_DIE("a 2-D copy is out of bounds");
  return sim_enqueue(s, run_copy_2d, c, sizeof *c), 0;
}
