// Calls on tensors. The packing is done by the device's copy engines, on the call's stream.
#include "loop.h"

// The driver may refuse a pitch, such as one above 2 GiB. The rows then go one by one.
static cuda_result copy_rows(cuda_address to, size_t to_pitch, cuda_address from, size_t from_pitch, size_t width,
                             size_t rows, cuda_stream stream) {
  cuda_copy_2d copy = {
      .srcMemoryType = CUDA_DEVICE_MEMORY, .srcDevice = from, .srcPitch = from_pitch, .WidthInBytes = width,
      .dstMemoryType = CUDA_DEVICE_MEMORY, .dstDevice = to,   .dstPitch = to_pitch,   .Height = rows,
  };
  cuda_result failed = 0;
  if (rows > 1 && (failed = cuda_Memcpy2DAsync(&copy, stream)) != CUDA_INVALID_VALUE) return failed;
  for (size_t row = 0; row < rows; row++)
    if ((failed = cuda_MemcpyDtoDAsync(to + row * to_pitch, from + row * from_pitch, width, stream))) break;
  return failed;
}

enum direction { PACK, UNPACK };

static cuda_result transpose(const struct chunk_plan *p, struct chunk chunk, cuda_address whole, enum direction direction,
                             cuda_stream stream) {
  cuda_result failed = 0;
  cuda_address spread = whole + chunk.whole_offset, packed = p->scratch;
  for (int rank = 0; rank < p->ranks && !failed; rank++, spread += p->width, packed += chunk.bytes)
    failed = direction == PACK ? copy_rows(packed, chunk.width, spread, whole_pitch(p), chunk.width, chunk.rows, stream)
                               : copy_rows(spread, whole_pitch(p), packed, chunk.width, chunk.width, chunk.rows, stream);
  return failed;
}

struct gpu_status gocomm_gpu_tensor_call(const struct nccl_call *c, const struct chunk_plan *p, enum tensor_op op) {
  struct gpu_status s = {0};
  cuda_stream stream = (cuda_stream)c->stream;
  if (op == TENSOR_SPLIT) {
    s.cuda = copy_rows(c->recv, p->width, c->send + p->rank * p->width, whole_pitch(p), p->width, p->rows, stream);
    return s;
  }
  struct chunk chunk;
  for (size_t offset = 0; offset < block_bytes(p) && !s.cuda && !s.nccl; offset += chunk.bytes) {
    chunk = chunk_at(p, offset);
    struct nccl_call step = *c;
    step.count = chunk.bytes / p->element_bytes;
    if (op == TENSOR_ALLGATHER) {
      step.send += offset, step.recv = p->scratch;
      s.nccl = c->enqueue(&step);
      if (!s.nccl) s.cuda = transpose(p, chunk, c->recv, UNPACK, stream);
    } else {
      step.send = p->scratch, step.recv += offset;
      s.cuda = transpose(p, chunk, c->send, PACK, stream);
      if (!s.cuda) s.nccl = c->enqueue(&step);
    }
  }
  return s;
}
