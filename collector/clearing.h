/* The collector's passes over the weak slots: one for the early ones before revival, and one for
 * the late ones after it. weak.h has the mutators' side, and the argument. */
#ifndef NP_COLLECTOR_CLEARING_H
#define NP_COLLECTOR_CLEARING_H

#include "runtime/heap/phase.h"
#include "runtime/heap/type.h"

static inline np_phase np_phase_that_clears(np_weakness weakness) {
  return weakness == NP_EARLY_WEAK ? NP_PHASE_CLEAR_WEAK : NP_PHASE_CLEAR_LATE;
}

/* Clears such slots if their targets are white: in dead objects too, which may be revived. Then it
 * enters the next phase, after which the white bits may change. */
void np_clear_weak_slots(neap_heap *heap, np_scope scope, np_weakness weakness);

#endif
