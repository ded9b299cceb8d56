/* What the writes that are not inline have in common. */
#ifndef NP_API_STORE_H
#define NP_API_STORE_H

#include "collector/barrier.h"
#include "collector/weak.h"

static inline bool np_in_heap(const neap_mutator *mutator, const void *address) {
  return (uintptr_t)address - mutator->head.heap_base < mutator->head.heap_size;
}

static inline bool np_needs_barrier(const neap_mutator *mutator, const void *slot) {
  size_t card = ((uintptr_t)slot - mutator->head.heap_base) >> NEAP_CARD_SHIFT;
  return np_in_heap(mutator, slot) &&
         __atomic_load_n(&mutator->head.cards[card], __ATOMIC_RELAXED) < mutator->head.card_bound;
}

/* Before taking words as they stand from memory. False if it can have no weak slots. */
static inline bool np_settle_weak_slots(neap_mutator *mutator, const void *start, size_t bytes) {
  bool may_be_weak = NP_GET(mutator->heap->types.any_weak) && np_in_heap(mutator, start);
  if (may_be_weak)
    np_weak_settle(mutator, start, bytes);
  return may_be_weak;
}

#endif
