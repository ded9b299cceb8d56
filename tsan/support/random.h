/* SplitMix64. */
#ifndef TSAN_SUPPORT_RANDOM_H
#define TSAN_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
  return bits ^ (bits >> 31);
}

static inline uint64_t random_bits(uint64_t *state) {
  return scramble(*state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound) {
  __extension__ typedef unsigned __int128 product;
  return (uint64_t)((product)random_bits(state) * bound >> 64);
}

static inline bool one_in(uint64_t *state, uint64_t odds) {
  return random_below(state, odds) == 0;
}

#endif
