#ifndef NEAP_BENCH_HASH_H
#define NEAP_BENCH_HASH_H

#include <stdint.h>

/* The SplitMix64 finaliser. */
static inline uint64_t bench_hash(uint64_t value) {
  value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
  return value ^ value >> 31;
}

#endif
