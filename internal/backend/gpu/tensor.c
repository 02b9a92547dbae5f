// Calls on tensors. The packing runs on the call's stream.
#include "loop.h"

// The same rows of one or more ranks' blocks. The fields are copy_rows.ptx's parameters, in bytes.
struct rows {
  uint64_t address, pitch, part; // part is from one rank's first row to the next rank's
};
struct copy {
  struct rows to, from;
  uint64_t width, rows;
  unsigned parts;
};

// From this width up, the driver's 2-D copy is used. See docs/performance.md.
enum { WIDE_ROW = 1024 };
enum { BLOCK_THREADS = 256, MOST_BLOCKS_Y = 65535, LARGEST_UNIT = 16 };

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static cuda_result copy_by_kernel(struct copy c, cuda_function kernel, cuda_stream stream) {
  uint64_t all = c.to.address | c.to.pitch | c.to.part | c.from.address | c.from.pitch | c.from.part | c.width | LARGEST_UNIT;
  uint64_t unit = all & -all; // the largest power of two that divides them all
  unsigned across = least(c.width / unit, BLOCK_THREADS), down = BLOCK_THREADS / across;
  unsigned blocks = least((c.rows + down - 1) / down, MOST_BLOCKS_Y);
  void *parameters[] = {&c.to.address, &c.to.pitch, &c.to.part, &c.from.address, &c.from.pitch, &c.from.part, &c.width, &c.rows, &unit};
  return cuda_LaunchKernel(kernel, c.parts, blocks, 1, across, down, 1, 0, stream, parameters, NULL);
}

// The driver may refuse a pitch, such as one above 2 GiB. The rows then go one by one.
static cuda_result copy_by_driver(struct copy c, unsigned part, cuda_stream stream) {
  cuda_address to = c.to.address + part * c.to.part, from = c.from.address + part * c.from.part;
  cuda_copy_2d copy = {
      .srcMemoryType = CUDA_DEVICE_MEMORY, .srcDevice = from, .srcPitch = c.from.pitch, .WidthInBytes = c.width,
      .dstMemoryType = CUDA_DEVICE_MEMORY, .dstDevice = to,   .dstPitch = c.to.pitch,   .Height = c.rows,
  };
  cuda_result failed = 0;
  if (c.rows > 1 && (failed = cuda_Memcpy2DAsync(&copy, stream)) != CUDA_INVALID_VALUE) return failed;
  for (size_t row = 0; row < c.rows; row++)
    if ((failed = cuda_MemcpyDtoDAsync(to + row * c.to.pitch, from + row * c.from.pitch, c.width, stream))) break;
  return failed;
}

static cuda_result copy_rows(struct copy c, cuda_function kernel, cuda_stream stream) {
  if (!c.width) return 0;
  if (kernel && c.rows > 1 && c.width < WIDE_ROW) return copy_by_kernel(c, kernel, stream);
  cuda_result failed = 0;
  for (unsigned part = 0; part < c.parts && !failed; part++) failed = copy_by_driver(c, part, stream);
  return failed;
}

struct gpu_status gocomm_gpu_tensor_call(const struct nccl_call *c, const struct gpu_batch *b) {
  struct gpu_status s = {0};
  const struct chunk_plan *p = &b->plan;
  cuda_stream stream = (cuda_stream)c->stream;
  if (b->tensor_op == TENSOR_SPLIT) {
    struct rows block = {c->recv, p->width, 0}, whole = {c->send + p->rank * p->width, whole_pitch(p), 0};
    s.cuda = copy_rows((struct copy){block, whole, p->width, p->rows, 1}, b->copy_kernel, stream);
    return s;
  }
  struct chunk chunk;
  for (size_t offset = 0; offset < block_bytes(p) && !s.cuda && !s.nccl; offset += chunk.bytes) {
    chunk = chunk_at(p, offset);
    struct nccl_call step = *c;
    step.count = chunk.bytes / p->element_bytes;
    struct rows packed = {p->scratch, chunk.width, chunk.bytes}, whole = {chunk.whole_offset, whole_pitch(p), p->width};
    if (b->tensor_op == TENSOR_ALLGATHER) {
      step.send += offset, step.recv = p->scratch, whole.address += c->recv;
      s.nccl = c->enqueue(&step);
      if (!s.nccl) s.cuda = copy_rows((struct copy){whole, packed, chunk.width, chunk.rows, p->ranks}, b->copy_kernel, stream);
    } else {
      step.send = p->scratch, step.recv += offset, whole.address += c->send;
      s.cuda = copy_rows((struct copy){packed, whole, chunk.width, chunk.rows, p->ranks}, b->copy_kernel, stream);
      if (!s.cuda) s.nccl = c->enqueue(&step);
    }
  }
  return s;
}
