/* What the peers share: a type is only a size, stores are plain, and there are no safepoints. */
#ifndef NEAP_BENCH_BACKEND_PEER_H
#define NEAP_BENCH_BACKEND_PEER_H

#include "audit/bench/worker/result.h"

#include <string.h>

typedef struct gc_thread gc_thread;
typedef size_t gc_type;

static inline void gc_store(gc_thread *gc, void *slot, const void *value) {
  (void)gc;
  memcpy(slot, &value, sizeof value);
}

static inline void gc_poll(gc_thread *gc) {
  (void)gc;
}

#endif
