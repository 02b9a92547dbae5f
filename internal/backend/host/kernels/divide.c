// The division that turns MPI's sum into an average.
#include "kernels.h"
#include "minifloat.h"

static inline uint8_t divide_byte(enum kernel_type type, uint8_t code, int ranks) {
  switch (type) {
  case KERNEL_INT8: return (int8_t)code / ranks;
  case KERNEL_UINT8: return code / ranks;
  case KERNEL_E4M3: return narrow(E4M3, widen(E4M3, code) / ranks);
  default: return narrow(E5M2, widen(E5M2, code) / ranks);
  }
}

static void divide_bytes(enum kernel_type type, uint8_t *data, size_t count, int ranks) {
  uint8_t quotients[256];
  if (count < sizeof quotients) {
    for (size_t i = 0; i < count; i++) data[i] = divide_byte(type, data[i], ranks);
    return;
  }
  for (size_t code = 0; code < sizeof quotients; code++) quotients[code] = divide_byte(type, code, ranks);
  for (size_t i = 0; i < count; i++) data[i] = quotients[data[i]];
}

void gocomm_divide(enum kernel_type type, void *data, size_t count, int ranks) {
#define EACH(element, quotient)                                                                     \
  for (size_t i = gocomm_avx2_divide(type, data, count, ranks); i < count; i++) {                   \
    element x = ((element *)data)[i];                                                               \
    ((element *)data)[i] = quotient;                                                                \
  }                                                                                                 \
  return

  // A double holds the quotient of 32-bit integers closely enough to truncate, and it vectorises.
  switch (type) {
  case KERNEL_INT32: EACH(int32_t, x / (double)ranks);
  case KERNEL_UINT32: EACH(uint32_t, x / (double)ranks);
  case KERNEL_INT64: EACH(int64_t, x / ranks);
  case KERNEL_UINT64: EACH(uint64_t, x / (uint64_t)ranks);
  case KERNEL_FLOAT16: EACH(uint16_t, to_float16(from_float16(x) / ranks));
  case KERNEL_BFLOAT16: EACH(uint16_t, to_bfloat16(from_bfloat16(x) / ranks));
  case KERNEL_FLOAT32: EACH(float, x / ranks);
  case KERNEL_FLOAT64: EACH(double, x / ranks);
  default: divide_bytes(type, data, count, ranks);
  }
}
