// Strided copies. A call to memcpy costs several times what a narrow row does, so those are copied
// in moves of a fixed size.
#include <stdint.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "kernels.h"

#define INLINE __attribute__((always_inline)) static inline

struct rows {
  char *to;
  const char *from;
  size_t to_pitch, from_pitch, width, count;
};

typedef char vector __attribute__((vector_size(32), aligned(1), may_alias));

// Left to itself, the compiler moves 16 bytes at a time even with AVX2.
INLINE void move(char *to, const char *from, size_t bytes) {
  if (bytes < sizeof(vector)) memcpy(to, from, bytes);
  else for (size_t i = 0; i < bytes / sizeof(vector); i++) ((vector *)to)[i] = ((const vector *)from)[i];
}

// For a width from bytes to twice that. The second move overlaps the first.
INLINE void copy_narrow(struct rows r, size_t bytes) {
  size_t rest = r.width - bytes;
  if (!rest) {
#pragma GCC unroll 4
    for (; r.count; r.count--, r.to += r.to_pitch, r.from += r.from_pitch) move(r.to, r.from, bytes);
  }
  for (; r.count; r.count--, r.to += r.to_pitch, r.from += r.from_pitch) {
    move(r.to, r.from, bytes);
    move(r.to + rest, r.from + rest, bytes);
  }
}

INLINE void copy(struct rows r) {
  if (r.width < 2) copy_narrow(r, 1);
  else if (r.width < 4) copy_narrow(r, 2);
  else if (r.width < 8) copy_narrow(r, 4);
  else if (r.width < 16) copy_narrow(r, 8);
  else if (r.width < 32) copy_narrow(r, 16);
  else if (r.width < 64) copy_narrow(r, 32);
  else if (r.width < 128) copy_narrow(r, 64);
  else for (; r.count; r.count--, r.to += r.to_pitch, r.from += r.from_pitch) memcpy(r.to, r.from, r.width);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void copy_with_avx2(struct rows r) { copy(r); }

// A narrower row is mostly the partial lines at its ends, which cannot be streamed.
enum { CACHE_LINE = 64, NARROWEST_STREAMED = 16 * CACHE_LINE };

__attribute__((target("avx2"))) static void stream_with_avx2(struct rows r) {
  for (; r.count; r.count--, r.to += r.to_pitch, r.from += r.from_pitch) {
    size_t head = -(uintptr_t)r.to % CACHE_LINE, end = r.width - (r.width - head) % CACHE_LINE;
    memcpy(r.to, r.from, head);
    for (size_t i = head; i < end; i += CACHE_LINE) {
      __m256i *line = (__m256i *)(r.to + i);
      _mm256_stream_si256(line, _mm256_loadu_si256((const void *)(r.from + i)));
      _mm256_stream_si256(line + 1, _mm256_loadu_si256((const void *)(r.from + i + sizeof *line)));
    }
    memcpy(r.to + end, r.from + end, r.width - end);
  }
  _mm_sfence(); // other threads may otherwise see these stores late
}
#endif

void gocomm_copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows) {
  struct rows r = {to, from, to_pitch, from_pitch, width, rows};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return copy_with_avx2(r);
#endif
  copy(r);
}

void gocomm_stream_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows) {
#ifdef __x86_64__
  if (width >= NARROWEST_STREAMED && __builtin_cpu_supports("avx2"))
    return stream_with_avx2((struct rows){to, from, to_pitch, from_pitch, width, rows});
#endif
  gocomm_copy_rows(to, to_pitch, from, from_pitch, width, rows);
}
