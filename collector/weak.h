/* Weak slots, and reading them and ephemerons while a cycle is under way.
 *
 * While a scope marks, a read logs its result, which may have been unreachable at the snapshot.
 * Once marking has ended the barrier is off, so a read must not return anything white. The slots
 * are cleared off the pause, and until then the reader tests the white bit itself. It reads the
 * slot again afterwards, because revival and the sweep clear white bits too, but only after the
 * slot.
 *
 * An ephemeron whose key is white may yet be saved by a finalizer's revival. Its reader waits until
 * that is known: a NULL now could be followed by a value later. */
#ifndef NP_COLLECTOR_WEAK_H
#define NP_COLLECTOR_WEAK_H

#include "runtime/heap/block.h"

/* Set in the pause that ends marking. Each is cleared with release order, for the acquire in the
 * readers, who then trust what they load. */
typedef struct {
  _Atomic bool clearing[NP_SCOPES];
  _Atomic uint64_t resolving_epoch; /* ephemerons that waited in this epoch are undecided */
  bool may_revive;
} np_weak_phase;

/* Clears the weak slots whose targets are white, in dead objects too, which may be revived. */
void np_weak_clear_slots(neap_heap *heap, np_scope scope);

uint64_t np_weak_read(neap_mutator *mutator, const uint64_t *slot);
/* `field` is the ephemeron's key or value. */
uint64_t np_ephemeron_read(neap_mutator *mutator, const neap_ephemeron *ephemeron,
                           const uint64_t *field);

#endif
