/* The Boehm-Demers-Weiser collector. */
#ifndef NEAP_BENCH_BACKEND_BOEHM_H
#define NEAP_BENCH_BACKEND_BOEHM_H

#include "audit/bench/backends/peer.h"

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>

enum { GC_FREES_BY_HAND = 0 };

static inline void *gc_alloc(gc_thread *gc, gc_type type) {
  (void)gc;
  return allocated(GC_malloc(type));
}

static inline void *gc_alloc_bytes(gc_thread *gc, size_t size) {
  (void)gc;
  return allocated(GC_malloc_atomic(size));
}

static inline void *gc_alloc_slots(gc_thread *gc, size_t count) {
  (void)gc;
  return allocated(GC_malloc(count * sizeof(void *)));
}

static inline void gc_free(void *object) {
  (void)object;
}

#endif
