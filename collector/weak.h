/* Weak slots, and reading them and ephemerons while a cycle is under way.
 *
 * While a scope marks, a read logs its result, which may have been unreachable at the snapshot.
 * Once marking has ended the barrier is off, so a read must not return anything white. The slots
 * are cleared off the pause, and until then the reader tests the white bit itself. It reads the
 * slot again afterwards, because revival and the sweep clear white bits too, but only after the
 * slot.
 *
 * An exchange or a copy takes a slot's word as it stands, so it first *settles* the slot: reads it
 * as above and, if the word is dead, clears it in the collector's place. Until the next pause the
 * slot then holds only that live word, or one that a mutator had and stored, which is alive too.
 *
 * The sweep needs no pause. So between a mutator's test of the white bit and its clearing, the cell
 * could be swept, allocated again and stored in the same slot, and a live word would be erased. To
 * rule that out the mutator counts itself in `helpers`, and the collector waits for it. A mutator
 * never waits for the collector.
 *
 * An ephemeron whose key is white may yet be saved by a finalizer's revival. If the forecast says
 * so, its reader waits until that is known: a NULL now could be followed by a value later. */
#ifndef NP_COLLECTOR_WEAK_H
#define NP_COLLECTOR_WEAK_H

#include "collector/forecast.h"

typedef struct {
  np_outlook revival;     /* set in the pause that ends marking */
  _Atomic size_t helpers; /* mutators that are clearing a slot; only they write it */
} np_weak_state;

/* Clears the weak slots whose targets are white, in dead objects too, which may be revived. Then it
 * enters NP_PHASE_REVIVE, after which the white bits may change. */
void np_weak_clear_slots(neap_heap *heap, np_scope scope);

uint64_t np_weak_read(neap_mutator *mutator, const uint64_t *slot);
/* Settles the weak slots, if any, among these bytes of one object in the heap. Until the caller's
 * next safepoint, any read of them is as good as np_weak_read. */
void np_weak_settle(neap_mutator *mutator, const void *start, size_t bytes);
/* `field` is the ephemeron's key or value. */
uint64_t np_ephemeron_read(neap_mutator *mutator, const neap_ephemeron *ephemeron,
                           const uint64_t *field);

#endif
