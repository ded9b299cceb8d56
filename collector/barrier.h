/* The slow half of the store barrier, which does two jobs.
 *
 * It dirties the slot's card, for the next eden. And while a scope is marking it logs the word that
 * is overwritten, so that everything reachable at the snapshot is marked. Without that, a mutator
 * could load the only reference to X from an object not yet scanned, keep it on its stack, which is
 * not scanned again, and erase the slot. Stores into objects newer than the snapshot need neither,
 * which is what fresh cards say.
 *
 * Two threads that race on a slot may both log the same old word, and neither the first one's new
 * word. That is enough: the first thread held its word, so it is newer than the snapshot or was
 * reachable at it. A phase changes only in a pause, so never between a log and its store. */
#ifndef NP_COLLECTOR_BARRIER_H
#define NP_COLLECTOR_BARRIER_H

#include "collector/collector.h"
#include "runtime/heap/objects.h"
#include "runtime/heap/probes.h"

/* Makes room in the mutator's log. NULL if there is none to be had. */
np_chunk *np_log_refill(neap_mutator *mutator, np_tracer *tracer);
void np_log_overflow(np_tracer *tracer, size_t offset);
/* Hands the mutator's log to the tracer. */
void np_log_flush(neap_mutator *mutator, np_tracer *tracer);

static inline void np_log_offset(neap_mutator *mutator, np_tracer *tracer, size_t offset) {
  /* Pairs with the store that opens the tracer, before which `condemned` is incomplete. */
  if (atomic_load_explicit(&tracer->open, memory_order_acquire) &&
      !mutator->heap->space.condemned[tracer->scope][np_block_of(offset)])
    return;
  np_chunk *log = mutator->log[tracer->scope];
  if (!log || log->count == NP_CHUNK_ENTRIES)
    log = np_log_refill(mutator, tracer);
  if (log)
    log->entries[log->count++] = np_entry_of(offset, NP_ENTRY_RAW);
  else
    np_log_overflow(tracer, offset);
}

static inline bool np_is_marking(const neap_heap *heap) {
  return heap->marking[NP_EDEN] || heap->marking[NP_FULL];
}

/* Keeps the word's target alive through the cycles that are marking. */
static inline void np_log_word(neap_mutator *mutator, uint64_t word) {
  const neap_heap *heap = mutator->heap;
  size_t offset;
  if (!np_decode(&heap->space.decoder, word, &offset))
    return;
  for (np_scope scope = 0; scope < NP_SCOPES; scope++)
    if (heap->marking[scope])
      np_log_offset(mutator, &heap->collector->tracers[scope], offset);
}

static inline void np_remember(const neap_mutator *mutator, size_t offset) {
  const neap_heap *heap = mutator->heap;
  uint8_t *card = &heap->space.cards[heap->epoch % 2][offset >> NEAP_CARD_SHIFT];
  if (__atomic_load_n(card, __ATOMIC_RELAXED) != NP_CARD_CLEAN || !heap->options.generational ||
      np_fault(NP_FAULT_NO_REMEMBERED_SLOT))
    return;
  __atomic_store_n(card, NP_CARD_DIRTY, __ATOMIC_RELAXED);
  __atomic_store_n(&heap->space.has_dirty_cards[heap->epoch % 2][np_block_of(offset)], true,
                   __ATOMIC_RELAXED);
}

/* For a write to a slot in the heap that replaces `old`, with no safepoint between the two. */
static inline void np_barrier_for(neap_mutator *mutator, const uint64_t *slot, uint64_t old) {
  np_remember(mutator, np_offset_of(&mutator->heap->space, slot));
  if (!np_fault(NP_FAULT_NO_SNAPSHOT_BARRIER))
    np_log_word(mutator, old);
}

/* Before the write. The old word is often a cache miss, so it is read only if it is needed. */
static inline __attribute__((always_inline)) void np_barrier(neap_mutator *mutator,
                                                             const uint64_t *slot) {
  np_barrier_for(mutator, slot, np_is_marking(mutator->heap) ? np_slot_read(slot) : 0);
}

/* Before the words of a locked, suspended stack are changed or forgotten. */
void np_log_stack(neap_mutator *mutator, np_stack_object *stack);

#endif
