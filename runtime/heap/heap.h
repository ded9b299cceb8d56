/* What all of a heap's threads share. */
#ifndef NP_HEAP_HEAP_H
#define NP_HEAP_HEAP_H

#include "runtime/heap/allowance.h"
#include "runtime/heap/counters.h"
#include "runtime/heap/directory.h"
#include "runtime/heap/observers.h"
#include "runtime/heap/options.h"
#include "runtime/heap/phase.h"
#include "runtime/heap/processors.h"
#include "runtime/heap/roots.h"
#include "runtime/heap/warnings.h"
#include "runtime/heap/world.h"
#include "runtime/os/clock.h"

#include <sys/queue.h>

struct neap_heap {
  /* Constant. */
  np_space space;
  bool precise_stacks, no_barriers;
  bool poisons, annotates;        /* ASan, and TSan, is in the process */
  struct np_collector *collector; /* each higher layer keeps its state to itself */
  struct np_reclaimer *reclaimer;
  struct np_verifier *verifier; /* NULL unless verify=on */
  struct np_trace *trace;       /* NULL unless trace=PATH */
  struct np_ids *ids;

  uint64_t epoch; /* counts snapshots, from 1. Changed only with the world stopped */
  np_phases phases;

  np_options options;
  np_allowance allowance;
  np_counters counters;
  _Alignas(NP_CACHE_LINE) np_world world;
  _Alignas(NP_CACHE_LINE) _Atomic(np_directory *) with_empties; /* a stack; see np_directory_list */
  _Atomic np_block_index high_water; /* no block from here on has ever been used. The pool's */
  np_sharing sharing;
  np_processors processors;
  np_types types;
  np_handles handles;
  np_roots roots;
  np_observers observers;
  np_warnings warnings;

  /* The embedder's callback for the heap limit. Under the roots' lock. */
  void (*shed)(neap_mutator *mutator, size_t bytes, void *data);
  void *shed_data;

  LIST_ENTRY(neap_heap) in_process; /* under the registry's lock */
};

static inline np_phase np_heap_phase(const neap_heap *heap, np_scope scope) {
  return np_phase_of(heap->phases, scope);
}

/* Constant between pauses. */
static inline bool np_heap_logs(const neap_heap *heap, np_scope scope) {
  return !heap->no_barriers && np_phase_logs(np_heap_phase(heap, scope));
}

static inline const np_auditor *np_auditor_in(const neap_heap *heap, size_t slot) {
  return atomic_load_explicit(&heap->observers.auditors[slot], memory_order_acquire);
}

static inline uint64_t np_heap_limit(const neap_heap *heap) {
  return NP_GET(heap->allowance.limit);
}

/* A heap whose collections keep making less room than this is as good as full. */
static inline uint64_t np_least_useful_room(const neap_heap *heap) {
  return np_heap_limit(heap) / 32;
}

#endif
