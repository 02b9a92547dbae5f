// Slow, plain conversions of the narrow floats, sharing nothing with the product's.
#ifndef SIM_NUMBERS_H
#define SIM_NUMBERS_H

#include <math.h>

struct narrow_type {
  int exponent_bits, fraction_bits, has_infinity, saturates;
};
static const struct narrow_type HALF = {5, 10, 1, 0}, BRAIN = {8, 7, 1, 0}, FP8_E4 = {4, 3, 0, 1}, FP8_E5 = {5, 2, 1, 1};

static inline int sign_of(struct narrow_type t) { return 1 << (t.exponent_bits + t.fraction_bits); }
static inline int largest_of(struct narrow_type t) { return sign_of(t) - 1 - (t.has_infinity ? 1 << t.fraction_bits : 1); }
static inline int bias_of(struct narrow_type t) { return (1 << (t.exponent_bits - 1)) - 1; }

static inline double decode(struct narrow_type t, int code) {
  int magnitude = code % sign_of(t), one = 1 << t.fraction_bits, field = magnitude / one;
  double value = ldexp(magnitude % one + (field ? one : 0), (field ? field : 1) - bias_of(t) - t.fraction_bits);
  if (magnitude > largest_of(t)) value = t.has_infinity && magnitude == largest_of(t) + 1 ? INFINITY : NAN;
  return code & sign_of(t) ? -value : value;
}

static inline int encode(struct narrow_type t, double value) {
  if (isnan(value)) return sign_of(t) - 1;
  int exponent = value == 0 || isinf(value) ? 1 - bias_of(t) : fmax(ilogb(value), 1 - bias_of(t));
  double code = (exponent + bias_of(t) - 1) * (1 << t.fraction_bits) + rint(ldexp(fabs(value), t.fraction_bits - exponent));
  return (int)fmin(code, largest_of(t) + !t.saturates) + (signbit(value) ? sign_of(t) : 0);
}

#endif
