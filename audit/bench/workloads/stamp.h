/* Pointer-free objects whose contents follow from a number, so that a lost one is noticed. */
#ifndef NEAP_BENCH_STAMP_H
#define NEAP_BENCH_STAMP_H

#include "audit/bench/worker/bench.h"

/* Writes every byte, as a real program would. `size` is at least 16. */
static inline uint64_t *stamped_new(gc_thread *gc, size_t size, uint64_t stamp) {
  uint64_t *object = gc_alloc_bytes(gc, size);
  /* Hiding the size keeps the compiler from expanding memset to a slow string instruction. */
  if (size > 128)
    __asm__("" : "+r"(size));
  memset(object, (int)(stamp % 255 + 1), size);
  object[0] = stamp;
  gc_keep(object);
  return object;
}

static inline void stamped_check(const uint64_t *object, size_t size, uint64_t stamp) {
  bench_check(object[0] == stamp && ((const uint8_t *)object)[size - 1] == stamp % 255 + 1,
              "a live object was overwritten");
}

#endif
