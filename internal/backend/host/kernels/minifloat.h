// Conversions between float and the 16- and 8-bit floating-point types. They choose between values
// instead of branching, so that the compiler can vectorise the loops around them.
#ifndef GOCOMM_MINIFLOAT_H
#define GOCOMM_MINIFLOAT_H

#include <stdint.h>
#include <string.h>

enum { FLOAT_INFINITY = 0x7f800000, FLOAT_QUIET_NAN = 0x7fc00000, FLOAT_MAGNITUDE = 0x7fffffff };

static inline uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t pick(int condition, uint32_t yes, uint32_t no) {
  uint32_t mask = -(uint32_t)condition;
  return (yes & mask) | (no & ~mask);
}

// Drops the low bits of a number, rounding to nearest even.
static inline uint32_t round_off(uint32_t bits, int dropped) {
  return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

struct format {
  int sign_bit, fraction_bits, bias;
  uint32_t largest;  // the largest finite magnitude
  uint32_t infinity; // 0 if there is none
  uint32_t overflow; // what a larger result becomes
};
static const struct format FLOAT16 = {15, 10, 15, 0x7bff, 0x7c00, 0x7c00};
static const struct format E4M3 = {7, 3, 7, 0x7e, 0, 0x7e};
static const struct format E5M2 = {7, 2, 15, 0x7b, 0x7c, 0x7b};

// In this float, the last bit is worth the format's smallest subnormal. Adding it to a small
// number leaves that number's code, correctly rounded, in the low bits.
static inline float subnormal_scale(struct format f) {
  return float_of((uint32_t)(127 + 23 + 1 - f.bias - f.fraction_bits) << 23);
}

static inline float widen(struct format f, uint32_t code) {
  uint32_t magnitude = code & ((1u << f.sign_bit) - 1);
  uint32_t normal = (magnitude << (23 - f.fraction_bits)) + ((uint32_t)(127 - f.bias) << 23);
  uint32_t subnormal = bits_of(float_of(bits_of(subnormal_scale(f)) + magnitude) - subnormal_scale(f));
  uint32_t special = pick(magnitude == f.infinity, FLOAT_INFINITY, FLOAT_QUIET_NAN);
  uint32_t bits = pick(magnitude >> f.fraction_bits == 0, subnormal, normal);
  return float_of(pick(magnitude > f.largest, special, bits) | code >> f.sign_bit << 31);
}

static inline uint32_t narrow(struct format f, float value) {
  uint32_t magnitude = bits_of(value) & FLOAT_MAGNITUDE;
  uint32_t normal = round_off(magnitude - ((uint32_t)(127 - f.bias) << 23), 23 - f.fraction_bits);
  uint32_t subnormal = bits_of(float_of(magnitude) + subnormal_scale(f)) - bits_of(subnormal_scale(f));
  uint32_t code = pick(magnitude < (uint32_t)(127 + 1 - f.bias) << 23, subnormal, normal);
  code = pick(code > f.largest, f.overflow, code);
  code = pick(magnitude > FLOAT_INFINITY, (1u << f.sign_bit) - 1, code);
  return code | bits_of(value) >> 31 << f.sign_bit;
}

static inline float from_float16(uint16_t code) { return widen(FLOAT16, code); }
static inline uint16_t to_float16(float value) { return narrow(FLOAT16, value); }

static inline float from_bfloat16(uint16_t code) { return float_of((uint32_t)code << 16); }
static inline uint16_t to_bfloat16(float value) {
  uint32_t bits = bits_of(value);
  return pick((bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY, 0x7fff, round_off(bits, 16));
}

#endif
