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

/* Empties the mutator's log into every scope that is marking. */
void np_log_flush(neap_mutator *mutator);

/* Keeps the word's target alive through the cycles that are marking. It does not look at the word,
 * which is often a cache miss: the flush does, for many at a time. */
static inline void np_log_word(neap_mutator *mutator, uint64_t word) {
  if (!mutator->logs)
    return;
  mutator->log[mutator->log_count++] = word;
  if (mutator->log_count == NP_LOG_WORDS)
    np_log_flush(mutator);
}

static inline void np_remember(const neap_mutator *mutator, const uint64_t *slot) {
  size_t offset = (uintptr_t)slot - mutator->head.heap_base;
  uint8_t *card = (uint8_t *)(uintptr_t)&mutator->head.cards[offset >> NEAP_CARD_SHIFT];
  if (__atomic_load_n(card, __ATOMIC_RELAXED) != NP_CARD_CLEAN || !mutator->has_dirty_cards ||
      np_fault(NP_FAULT_NO_REMEMBERED_SLOT))
    return;
  __atomic_store_n(card, NP_CARD_DIRTY, __ATOMIC_RELAXED);
  __atomic_store_n(&mutator->has_dirty_cards[np_block_of(offset)], true, __ATOMIC_RELAXED);
  np_changes_note(&mutator->heap->collector->changes, NP_CHANGE_STORE);
}

/* For a write to a slot in the heap that replaces `old`, with no safepoint between the two. */
static inline void np_barrier(neap_mutator *mutator, const uint64_t *slot, uint64_t old) {
  np_remember(mutator, slot);
  if (!np_fault(NP_FAULT_NO_SNAPSHOT_BARRIER))
    np_log_word(mutator, old);
}

/* The words of a suspended stack that the cycles which are marking have not been given. */
typedef struct {
  const neap_heap *heap;
  size_t words, first[NP_SCOPES];
  neap_stack values;
  np_native_stack native;
} np_stack_debt;

/* Before the words of a suspended stack are changed or forgotten: the first with its lock held, and
 * the second without, so that no marker waits for a long copy. No safepoint comes between. */
np_stack_debt np_stack_take_debt(const neap_heap *heap, np_stack_object *stack);
void np_log_stack(neap_mutator *mutator, np_stack_debt *debt);

#endif
