/* mimalloc, with every object freed by hand. */
#ifndef NEAP_BENCH_BACKEND_MIMALLOC_H
#define NEAP_BENCH_BACKEND_MIMALLOC_H

#include "audit/bench/backends/peer.h"

#include <mimalloc.h>

enum { GC_FREES_BY_HAND = 1 };

static inline void *gc_alloc(gc_thread *gc, gc_type type) {
  (void)gc;
  return allocated(mi_malloc(type));
}

static inline void *gc_alloc_bytes(gc_thread *gc, size_t size) {
  (void)gc;
  return allocated(mi_malloc(size));
}

static inline void *gc_alloc_slots(gc_thread *gc, size_t count) {
  (void)gc;
  return allocated(mi_calloc(count, sizeof(void *)));
}

static inline void gc_free(void *object) {
  mi_free(object);
}

#endif
