// Compares each reducer and the division with plain double arithmetic, and checks the strided copy.
// Prints what differs.
#include <stdint.h>
#include <stdio.h>

#include "../../../../e2e/testdata/sim/numbers.h"
#include "../kernels.h"

static const struct {
  enum kernel_type type;
  const struct narrow_type *format;
} floats[] = {{KERNEL_FLOAT16, &HALF}, {KERNEL_BFLOAT16, &BRAIN}, {KERNEL_E4M3, &FP8_E4}, {KERNEL_E5M2, &FP8_E5}};

enum { COUNT = 65536 + 13 }; // every code, and a remainder for the vector loop
static uint16_t in[COUNT], inout[COUNT];
static long compared, wrong;

static int get(struct narrow_type f, const void *data, int i) { return sign_of(f) > 128 ? ((uint16_t *)data)[i] : ((uint8_t *)data)[i]; }
static void set(struct narrow_type f, void *data, int i, int code) {
  if (sign_of(f) > 128) ((uint16_t *)data)[i] = code;
  else ((uint8_t *)data)[i] = code;
}

static void expect(const char *what, double a, double b, double got, double want) {
  compared++;
  if (got != want && !(isnan(got) && isnan(want)) && wrong++ < 10) printf("%s of %g and %g: got %g, want %g\n", what, a, b, got, want);
}

// With this second operand, fp8 meets every pair, and the halves both near and distant values.
static int partner(struct narrow_type f, int i, int round) {
  return (sign_of(f) == 128 ? i >> 8 : round % 2 ? i + round * 257 : i * 40503u + round * 7919) & (2 * sign_of(f) - 1);
}

static void check_reducer(struct narrow_type f, enum kernel_op op, reducer *reduce) {
  for (int round = 0; round < 8; round++) {
    int count = COUNT;
    for (int i = 0; i < COUNT; i++) set(f, in, i, i), set(f, inout, i, partner(f, i, round));
    reduce(in, inout, &count, NULL);
    for (int i = 0; i < COUNT; i++) {
      double a = decode(f, get(f, in, i)), b = decode(f, partner(f, i, round));
      double exact = op == KERNEL_SUM ? a + b : op == KERNEL_PROD ? a * b : op == KERNEL_MAX ? fmax(a, b) : fmin(a, b);
      expect((const char *[]){"sum", "prod", "max", "min"}[op], a, b, decode(f, get(f, inout, i)), decode(f, encode(f, exact)));
    }
  }
}

static void check_division(enum kernel_type type, struct narrow_type f, int ranks) {
  for (int i = 0; i < COUNT; i++) set(f, in, i, i), set(f, inout, i, i);
  gocomm_divide(type, inout, COUNT, ranks);
  for (int i = 0; i < COUNT; i++) {
    double a = decode(f, get(f, in, i));
    expect("quotient", a, ranks, decode(f, get(f, inout, i)), decode(f, encode(f, a / ranks)));
  }
}

#define CHECK_INTEGER_DIVISION(type, element)                                                       \
  for (int ranks = 1; ranks < 300; ranks += 7) {                                                    \
    element data[300], before[300];                                                                 \
    for (int i = 0; i < 300; i++) data[i] = before[i] = i % 2 ? i * 0x9e3779b97f4a7c15u : (uint64_t)-i * ranks; \
    gocomm_divide(type, data, 300, ranks);                                                          \
    for (int i = 0; i < 300; i++) expect(#element, before[i], ranks, data[i] == (element)((__int128)before[i] / ranks), 1); \
  }

#define CHECK_SUM(type, element)                                                                    \
  for (int count = 0; count < 70; count++) {                                                        \
    element a[70], b[70];                                                                           \
    for (int i = 0; i < 70; i++) a[i] = 1.0 / (i + 3), b[i] = i - 20;                               \
    gocomm_reducer(type, KERNEL_SUM)(a, b, &count, NULL);                                           \
    for (int i = 0; i < 70; i++) expect(#element " sum", a[i], i - 20, b[i], (element)(i - 20 + (i < count ? a[i] : 0))); \
  }

static void check_rows(row_copier *copy, size_t width, size_t rows) {
  enum { ROOM = 16 << 10, TO_GAP = 3, FROM_GAP = 5 };
  static uint8_t from[ROOM], to[ROOM];
  for (size_t i = 0; i < ROOM; i++) from[i] = 1 + i % 251, to[i] = 0;
  copy(to, width + TO_GAP, from, width + FROM_GAP, width, rows);
  for (size_t i = 0; i < ROOM; i++) {
    size_t row = i / (width + TO_GAP), column = i % (width + TO_GAP);
    expect("copied byte", width, i, to[i], row < rows && column < width ? from[row * (width + FROM_GAP) + column] : 0);
  }
}

int main(void) {
  for (size_t width = 1; width < 1200; width++) {
    check_rows(gocomm_copy_rows, width, 1 + width % 7), check_rows(gocomm_copy_rows, width, 11);
    check_rows(gocomm_stream_rows, width, 11);
  }
  for (size_t t = 0; t < sizeof floats / sizeof *floats; t++) {
    for (int op = 0; op < KERNEL_OPS; op++) {
      check_reducer(*floats[t].format, op, gocomm_portable_reducer(floats[t].type, op));
      check_reducer(*floats[t].format, op, gocomm_reducer(floats[t].type, op));
    }
    for (int ranks = 1; ranks < 5000; ranks = 3 * ranks) check_division(floats[t].type, *floats[t].format, ranks);
  }
  CHECK_SUM(KERNEL_FLOAT32, float)
  CHECK_SUM(KERNEL_FLOAT64, double)
  CHECK_INTEGER_DIVISION(KERNEL_INT8, int8_t)
  CHECK_INTEGER_DIVISION(KERNEL_UINT8, uint8_t)
  CHECK_INTEGER_DIVISION(KERNEL_INT32, int32_t)
  CHECK_INTEGER_DIVISION(KERNEL_UINT32, uint32_t)
  CHECK_INTEGER_DIVISION(KERNEL_INT64, int64_t)
  CHECK_INTEGER_DIVISION(KERNEL_UINT64, uint64_t)
  printf("%ld compared, %ld wrong\n", compared, wrong);
  return wrong != 0;
}
