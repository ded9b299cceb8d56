/* The remembered set. Each snapshot swaps two card tables, so the collector reads and clears the
 * one that was written before it while mutators write the other. Everything that survives the cycle
 * is old afterwards, so only a store made after the snapshot can point from old to young, and that
 * store lands in the other table.
 *
 * A dirty card belongs to an object that was reachable after the latest snapshot. That object, and
 * so its block, lasts until the next one, whose cycle clears the card before it sweeps. */
#ifndef NP_COLLECTOR_CARDS_H
#define NP_COLLECTOR_CARDS_H

#include "collector/stretches.h"
#include "runtime/heap/heap.h"

/* The table that mutators are not writing. */
static inline uint8_t *np_idle_cards(const neap_heap *heap) {
  return heap->space.cards[(heap->epoch + 1) % 2];
}

/* For each block, whether it has dirty cards there. */
static inline uint8_t *np_idle_card_flags(const neap_heap *heap) {
  return heap->space.has_dirty_cards[(heap->epoch + 1) % 2];
}

/* Gets the words of an object, from `first` up to `end`, that lie on a dirty card. */
typedef void np_card_visit(void *context, const np_block *block, uint64_t *object, size_t first,
                           size_t end);

/* Visits (unless NULL) the objects on the idle table's dirty cards that are not white, and cleans
 * the cards. With `keep_weak`, those of types with weak slots stay dirty for a second call. */
void np_cards_drain(neap_heap *heap, np_stretch stretch, bool keep_weak, np_card_visit *visit,
                    void *context);

#endif
