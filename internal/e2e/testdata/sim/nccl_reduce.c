// Reductions, rounded at each step. As in NCCL, a floating-point average multiplies each operand by
// a rounded 1/ranks, and an integer one divides the sum.
#include "nccl.h"
#include "numbers.h"

#define COMBINE(a, b)                                                                               \
  (op == NCCL_PROD ? a * b : op == NCCL_MAX ? (a > b ? a : b) : op == NCCL_MIN ? (a < b ? a : b) : a + b)

// The ranks are taken backwards, which no MPI does, so that a result that depends on order shows.
#define REDUCE(element, number, load, store, floats)                                                \
  {                                                                                                 \
    const element *in = operands;                                                                   \
    number scale = floats && op == NCCL_AVG ? load(store(1.0 / ranks)) : 1;                         \
    for (size_t i = 0; i < count; i++) {                                                            \
      number total = 0;                                                                             \
      for (int rank = ranks - 1; rank >= 0; rank--) {                                               \
        number x = load(store(load(in[rank * count + i]) * scale));                                 \
        total = rank == ranks - 1 ? x : load(store(COMBINE(total, x)));                             \
      }                                                                                             \
      ((element *)result)[i] = store(!floats && op == NCCL_AVG ? total / ranks : total);            \
    }                                                                                               \
    return;                                                                                         \
  }
#define NATIVE(element, floats) REDUCE(element, element, (element), (element), floats)
#define LOAD(code) decode(narrow, code)
#define STORE(value) encode(narrow, value)

void sim_reduce(nccl_type type, nccl_op op, const void *operands, int ranks, size_t count, void *result) {
  struct narrow_type narrow = type == NCCL_FLOAT16 ? HALF : type == NCCL_BFLOAT16 ? BRAIN : type == NCCL_FLOAT8E4M3 ? FP8_E4 : FP8_E5;
  switch (type) {
  case NCCL_INT8: NATIVE(int8_t, 0)
  case NCCL_UINT8: NATIVE(uint8_t, 0)
  case NCCL_INT32: NATIVE(int32_t, 0)
  case NCCL_UINT32: NATIVE(uint32_t, 0)
  case NCCL_INT64: NATIVE(int64_t, 0)
  case NCCL_UINT64: NATIVE(uint64_t, 0)
  case NCCL_FLOAT32: NATIVE(float, 1)
  case NCCL_FLOAT64: NATIVE(double, 1)
  case NCCL_FLOAT16:
  case NCCL_BFLOAT16: REDUCE(uint16_t, double, LOAD, STORE, 1)
  default: REDUCE(uint8_t, double, LOAD, STORE, 1)
  }
}
