/* Arithmetic and bit vectors. */
#ifndef NP_HEAP_BITS_H
#define NP_HEAP_BITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint64_t np_min(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

static inline uint64_t np_max(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

/* a - b, or 0 if b is larger. */
static inline uint64_t np_excess(uint64_t a, uint64_t b) {
  return a > b ? a - b : 0;
}

static inline uint64_t np_divide_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit;
}

static inline uint64_t np_round_up(uint64_t value, uint64_t unit) {
  return np_divide_up(value, unit) * unit;
}

static inline uint64_t np_bit(size_t index) {
  return UINT64_C(1) << index % 64;
}

/* The lowest `count` bits: all of them from 64 on. */
static inline uint64_t np_low_bits(uint64_t count) {
  return count >= 64 ? UINT64_MAX : np_bit(count) - 1;
}

/* `bits` is not 0. */
static inline unsigned np_lowest_bit(uint64_t bits) {
  return (unsigned)__builtin_ctzll(bits);
}

static inline unsigned np_highest_bit(uint64_t bits) {
  return 63 - (unsigned)__builtin_clzll(bits);
}

static inline unsigned np_count_bits(uint64_t bits) {
  /* Baseline x86-64 has no instruction for it, and there gcc makes the builtin a call. */
  bits -= bits >> 1 & UINT64_MAX / 3;
  bits = (bits & UINT64_MAX / 5) + (bits >> 2 & UINT64_MAX / 5);
  bits = (bits + (bits >> 4)) & UINT64_MAX / 17;
  return (unsigned)(bits * (UINT64_MAX / 255) >> 56);
}

static inline bool np_bit_test(const uint64_t *vector, size_t index) {
  return (vector[index / 64] & np_bit(index)) != 0;
}

static inline void np_bits_assign(uint64_t *vector, size_t first, size_t count, bool value) {
  while (count > 0) {
    size_t taken = np_min(count, 64 - first % 64);
    uint64_t mask = np_low_bits(taken) << first % 64;
    vector[first / 64] = value ? vector[first / 64] | mask : vector[first / 64] & ~mask;
    first += taken;
    count -= taken;
  }
}

#endif
