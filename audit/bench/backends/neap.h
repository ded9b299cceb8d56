/* Neap. With BENCH_PLAIN_STORES, the same heap without barriers: the baseline for their cost. */
#ifndef NEAP_BENCH_BACKEND_NEAP_H
#define NEAP_BENCH_BACKEND_NEAP_H

#include "audit/bench/worker/result.h"

#include <neap/neap.h>
#include <string.h>

enum { GC_FREES_BY_HAND = 0 };
typedef neap_mutator gc_thread;
typedef const neap_type *gc_type;

/* A program may change it before gc_start. */
extern neap_config gc_config;
/* Set by gc_start. */
extern neap_heap *gc_heap;
extern gc_type gc_bytes_type, gc_slots_type;

/* These end the run if they fail. */
neap_heap *gc_create_heap(void);
gc_type gc_register_info(neap_heap *heap, const neap_type_info *info);

static inline void *gc_alloc(gc_thread *gc, gc_type type) {
  return allocated(neap_alloc(gc, type));
}

static inline void *gc_alloc_bytes(gc_thread *gc, size_t size) {
  return allocated(neap_alloc_array(gc, gc_bytes_type, size));
}

static inline void *gc_alloc_slots(gc_thread *gc, size_t count) {
  return allocated(neap_alloc_array(gc, gc_slots_type, count));
}

static inline void gc_free(void *object) {
  (void)object;
}

static inline void gc_store(gc_thread *gc, void *slot, const void *value) {
  if (BENCH_PLAIN_STORES)
    memcpy(slot, &value, sizeof value);
  else
    neap_store(gc, slot, value);
}

static inline void gc_poll(gc_thread *gc) {
  neap_safepoint(gc);
}

#endif
