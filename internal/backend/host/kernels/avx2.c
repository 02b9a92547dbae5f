// float16 and bfloat16 with AVX2 and F16C, used only where the CPU has both.
#include "kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <stdint.h>

#define AVX2 __attribute__((target("avx2,f16c")))
#define INLINE AVX2 __attribute__((always_inline)) static inline

enum { LANES = 16, DIVIDE = KERNEL_OPS };

static int has_avx2;

// Asked once: a virtual machine traps cpuid, which then takes microseconds.
__attribute__((constructor)) static void detect(void) {
  unsigned a, b, c, d;
  __builtin_cpu_init();
  has_avx2 = __builtin_cpu_supports("avx2") && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}

INLINE __m256 combine(int op, __m256 a, __m256 b) {
  switch (op) {
  case KERNEL_SUM: return _mm256_add_ps(a, b);
  case KERNEL_PROD: return _mm256_mul_ps(a, b);
  case DIVIDE: return _mm256_div_ps(a, b);
  }
  // The instructions return b whenever either operand is a NaN.
  __m256 extreme = op == KERNEL_MAX ? _mm256_max_ps(a, b) : _mm256_min_ps(a, b);
  return _mm256_blendv_ps(extreme, a, _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
}

// Sixteen elements, in whichever order the type's load and store share.
struct floats {
  __m256 first, second;
};

INLINE struct floats load_float16(const uint16_t *from) {
  return (struct floats){_mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)),
                         _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from + 1))};
}

INLINE void store_float16(uint16_t *to, __m256 first, __m256 second) {
  _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
  _mm_storeu_si128((__m128i *)to + 1, _mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT));
}

// Taking the even and the odd elements needs no shuffle.
INLINE struct floats load_bfloat16(const uint16_t *from) {
  __m256i pairs = _mm256_loadu_si256((const __m256i *)from);
  return (struct floats){_mm256_castsi256_ps(_mm256_slli_epi32(pairs, 16)),
                         _mm256_castsi256_ps(_mm256_and_si256(pairs, _mm256_set1_epi32(~0xffff)))};
}

// Rounds into the high half. A NaN that came from bfloat16 has a zero low half, so it stays a NaN.
INLINE __m256i round_bfloat16(__m256 value) {
  __m256i bits = _mm256_castps_si256(value);
  __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  return _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd);
}

INLINE void store_bfloat16(uint16_t *to, __m256 even, __m256 odd) {
  __m256i low = _mm256_srli_epi32(round_bfloat16(even), 16);
  _mm256_storeu_si256((__m256i *)to, _mm256_blend_epi16(low, round_bfloat16(odd), 0xaa));
}

#define REDUCER(type, TYPE, op)                                                                     \
  AVX2 static void type##_##op(void *in, void *inout, int *count, void *datatype) {                 \
    uint16_t *from = in, *to = inout;                                                               \
    int left = *count;                                                                              \
    for (; left >= LANES; left -= LANES, from += LANES, to += LANES) {                              \
      struct floats a = load_##type(from), b = load_##type(to);                                     \
      store_##type(to, combine(op, a.first, b.first), combine(op, a.second, b.second));             \
    }                                                                                               \
    if (left) gocomm_portable_reducer(TYPE, op)(from, to, &left, datatype);                         \
  }

#define KERNELS(type, TYPE)                                                                         \
  REDUCER(type, TYPE, KERNEL_SUM)                                                                   \
  REDUCER(type, TYPE, KERNEL_PROD)                                                                  \
  REDUCER(type, TYPE, KERNEL_MAX)                                                                   \
  REDUCER(type, TYPE, KERNEL_MIN)                                                                   \
  static reducer *const type##_reducers[KERNEL_OPS] = {type##_KERNEL_SUM, type##_KERNEL_PROD,       \
                                                       type##_KERNEL_MAX, type##_KERNEL_MIN};       \
  AVX2 static size_t divide_##type(uint16_t *data, size_t count, int ranks) {                       \
    __m256 divisor = _mm256_set1_ps(ranks);                                                         \
    size_t done = 0;                                                                                \
    for (; done + LANES <= count; done += LANES) {                                                  \
      struct floats a = load_##type(data + done);                                                   \
      store_##type(data + done, combine(DIVIDE, a.first, divisor), combine(DIVIDE, a.second, divisor)); \
    }                                                                                               \
    return done;                                                                                    \
  }
KERNELS(float16, KERNEL_FLOAT16)
KERNELS(bfloat16, KERNEL_BFLOAT16)

reducer *gocomm_avx2_reducer(enum kernel_type type, enum kernel_op op) {
  if (has_avx2 && type == KERNEL_FLOAT16) return float16_reducers[op];
  if (has_avx2 && type == KERNEL_BFLOAT16) return bfloat16_reducers[op];
  return NULL;
}

size_t gocomm_avx2_divide(enum kernel_type type, void *data, size_t count, int ranks) {
  if (has_avx2 && type == KERNEL_FLOAT16) return divide_float16(data, count, ranks);
  if (has_avx2 && type == KERNEL_BFLOAT16) return divide_bfloat16(data, count, ranks);
  return 0;
}

#else
reducer *gocomm_avx2_reducer(enum kernel_type type, enum kernel_op op) { return NULL; }
size_t gocomm_avx2_divide(enum kernel_type type, void *data, size_t count, int ranks) { return 0; }
#endif
