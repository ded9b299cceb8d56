/* What a cycle does with the world stopped. The context of each is the np_cycle. */
#ifndef NP_COLLECTOR_PAUSES_H
#define NP_COLLECTOR_PAUSES_H

#include "collector/cycle.h"

/* Takes the snapshot: closes the runs, swaps the cards, copies the roots, turns the barrier on. */
void np_pause_start(const np_stopped_world *stopped, void *context);
/* Flushes the logs. If little work came of that, ends marking and turns the barrier off. */
void np_pause_end_marking(const np_stopped_world *stopped, void *context);
void np_pause_unlink(const np_stopped_world *stopped, void *context);

static inline const np_auditor *np_auditor_in(const neap_heap *heap, size_t slot) {
  return atomic_load_explicit(&heap->observers.auditors[slot], memory_order_acquire);
}

#endif
