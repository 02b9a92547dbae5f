// Reducers for any CPU.
#include <pthread.h>

#include "kernels.h"
#include "minifloat.h"

static inline float combine(enum kernel_op op, float a, float b) {
  switch (op) {
  case KERNEL_SUM: return a + b;
  case KERNEL_PROD: return a * b;
  case KERNEL_MAX: return float_of(pick((a > b) | (b != b), bits_of(a), bits_of(b)));
  default: return float_of(pick((a < b) | (b != b), bits_of(a), bits_of(b)));
  }
}

// Two fp8 operands have only 65,536 combinations, so their results are looked up.
enum { E4M3_TABLE, E5M2_TABLE, TABLES };
static uint8_t fp8_results[TABLES][KERNEL_OPS][256][256];

static void fill_fp8_results(void) {
  for (int table = 0; table < TABLES; table++) {
    struct format f = table == E4M3_TABLE ? E4M3 : E5M2;
    for (int op = 0; op < KERNEL_OPS; op++)
      for (int a = 0; a < 256; a++)
        for (int b = 0; b < 256; b++)
          fp8_results[table][op][a][b] = narrow(f, combine(op, widen(f, a), widen(f, b)));
  }
}

#define REDUCER(name, element, result)                                                              \
  static void name(void *in, void *inout, int *count, void *datatype) {                             \
    (void)datatype;                                                                                 \
    const element *restrict from = in;                                                              \
    element *restrict to = inout;                                                                   \
    for (size_t i = 0, n = *count; i < n; i++) {                                                    \
      element a = from[i], b = to[i];                                                               \
      to[i] = result;                                                                               \
    }                                                                                               \
  }

#define FLOAT_REDUCERS(op)                                                                          \
  REDUCER(float16_##op, uint16_t, to_float16(combine(op, from_float16(a), from_float16(b))))        \
  REDUCER(bfloat16_##op, uint16_t, to_bfloat16(combine(op, from_bfloat16(a), from_bfloat16(b))))    \
  REDUCER(e4m3_##op, uint8_t, fp8_results[E4M3_TABLE][op][a][b])                                    \
  REDUCER(e5m2_##op, uint8_t, fp8_results[E5M2_TABLE][op][a][b])
FLOAT_REDUCERS(KERNEL_SUM)
FLOAT_REDUCERS(KERNEL_PROD)
FLOAT_REDUCERS(KERNEL_MAX)
FLOAT_REDUCERS(KERNEL_MIN)

// These stand in where an MPI library compares unsigned integers as signed ones.
#define UNSIGNED_REDUCERS(element)                                                                  \
  REDUCER(element##_max, element, a > b ? a : b)                                                    \
  REDUCER(element##_min, element, a < b ? a : b)
UNSIGNED_REDUCERS(uint8_t)
UNSIGNED_REDUCERS(uint32_t)
UNSIGNED_REDUCERS(uint64_t)

// These stand in where an MPI library's sum is not vectorised.
REDUCER(float32_sum, float, a + b)
REDUCER(float64_sum, double, a + b)

#define ALL_OPS(type) {type##_KERNEL_SUM, type##_KERNEL_PROD, type##_KERNEL_MAX, type##_KERNEL_MIN}
#define EXTREMES(element) {[KERNEL_MAX] = element##_max, [KERNEL_MIN] = element##_min}
static reducer *const reducers[KERNEL_TYPES][KERNEL_OPS] = {
    [KERNEL_FLOAT16] = ALL_OPS(float16),  [KERNEL_BFLOAT16] = ALL_OPS(bfloat16),
    [KERNEL_E4M3] = ALL_OPS(e4m3),        [KERNEL_E5M2] = ALL_OPS(e5m2),
    [KERNEL_UINT8] = EXTREMES(uint8_t),   [KERNEL_UINT32] = EXTREMES(uint32_t),
    [KERNEL_UINT64] = EXTREMES(uint64_t),
    [KERNEL_FLOAT32] = {[KERNEL_SUM] = float32_sum},
    [KERNEL_FLOAT64] = {[KERNEL_SUM] = float64_sum},
};

reducer *gocomm_portable_reducer(enum kernel_type type, enum kernel_op op) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (type == KERNEL_E4M3 || type == KERNEL_E5M2) pthread_once(&once, fill_fp8_results);
  return reducers[type][op];
}

reducer *gocomm_reducer(enum kernel_type type, enum kernel_op op) {
  reducer *vectorised = gocomm_avx2_reducer(type, op);
  return vectorised ? vectorised : gocomm_portable_reducer(type, op);
}
