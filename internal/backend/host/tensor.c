// Calls on tensors, and calls that do not block.
#include "loop.h"

// A tile of the whole stays in the first-level cache while each rank's part of it is copied.
enum { TILE_BYTES = 16 << 10 };

// An output this large leaves the cache before anyone reads it. memcpy has such a limit too, but
// sees only one row.
enum { UNCACHED_BYTES = 16 << 20 };

static row_copier *writer_of(size_t output_bytes) { return output_bytes < UNCACHED_BYTES ? gocomm_copy_rows : gocomm_stream_rows; }

enum direction { PACK, UNPACK };

static void transpose(const struct chunk_plan *p, struct chunk chunk, uintptr_t whole, enum direction direction) {
  size_t pitch = whole_pitch(p), tile = pitch < TILE_BYTES ? TILE_BYTES / pitch : 1;
  for (size_t row = 0; row < chunk.rows; row += tile) {
    size_t rows = chunk.rows - row < tile ? chunk.rows - row : tile;
    char *spread = (char *)whole + chunk.whole_offset + row * pitch, *packed = (char *)p->scratch + row * chunk.width;
    for (int rank = 0; rank < p->ranks; rank++, spread += p->width, packed += chunk.bytes) {
      if (direction == PACK) gocomm_copy_rows(packed, chunk.width, spread, pitch, chunk.width, rows);
      else writer_of(p->rows * pitch)(spread, pitch, packed, chunk.width, chunk.width, rows);
    }
  }
}

static void split(const struct host_call *c) {
  const struct chunk_plan *p = &c->plan;
  const char *own = (const char *)c->send + p->rank * p->width;
  row_copier *write = p->rows > 1 ? writer_of(block_bytes(p)) : gocomm_copy_rows;
  write((void *)c->recv, p->width, own, whole_pitch(p), p->width, p->rows);
}

// Returns the collective that moves the chunk at an offset, with its input ready.
static struct host_call begin_chunk(const struct host_call *c, size_t offset) {
  struct chunk chunk = chunk_at(&c->plan, offset);
  struct host_call step = *c;
  step.count = chunk.bytes / c->plan.element_bytes;
  if (c->tensor_op == TENSOR_ALLGATHER) {
    step.send += offset, step.recv = c->plan.scratch;
  } else {
    transpose(&c->plan, chunk, c->send, PACK);
    step.send = c->plan.scratch, step.result = step.recv += offset;
  }
  return step;
}

// Returns the offset of the next chunk.
static size_t end_chunk(const struct host_call *c, size_t offset) {
  struct chunk chunk = chunk_at(&c->plan, offset);
  if (c->tensor_op == TENSOR_ALLGATHER) transpose(&c->plan, chunk, c->recv, UNPACK);
  return offset + chunk.bytes;
}

int gocomm_host_tensor_call(const struct host_call *c) {
  if (c->tensor_op == TENSOR_SPLIT) return split(c), 0;
  for (size_t offset = 0; offset < block_bytes(&c->plan); offset = end_chunk(c, offset)) {
    struct host_call step = begin_chunk(c, offset);
    step.plan.rows = 0;
    int failed = gocomm_host_call(&step);
    if (failed) return failed;
  }
  return 0;
}

static int start(const struct host_call *c, mpi_request *request) {
  const void *send = (const void *)c->send;
  void *recv = (void *)c->recv;
  if (c->tensor_op == TENSOR_ALLGATHER) return mpi_Iallgather(send, c->count, c->type, recv, c->count, c->type, c->comm, request);
  return mpi_Ireduce_scatter_block(send, recv, c->count, c->type, c->op, c->comm, request);
}

int gocomm_host_advance(struct host_task *t, int wait) {
  const struct host_call *c = &t->call;
  if (c->tensor_op == TENSOR_SPLIT) split(c), t->finished = 1;
  while (!t->finished) {
    int failed = 0, done = 1;
    if (!t->in_flight) {
      t->step = c->plan.rows ? begin_chunk(c, t->offset) : *c;
      if ((failed = start(&t->step, &t->request))) return failed;
      t->in_flight = 1;
    }
    mpi_status *ignore = (mpi_status *)gocomm_mpi.STATUS_IGNORE;
    failed = wait ? mpi_Wait(&t->request, ignore) : mpi_Test(&t->request, &done, ignore);
    if (failed || !done) return failed;
    t->in_flight = 0;
    complete(&t->step);
    if (c->plan.rows) t->offset = end_chunk(c, t->offset);
    t->finished = t->offset == block_bytes(&c->plan);
  }
  return 0;
}
