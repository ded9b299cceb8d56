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
 * Others who saw the dead word may still try their exchange, so it too is read atomically.
 *
 * The sweep needs no pause. So between a mutator's test of the white bit and its clearing, the cell
 * could be swept, allocated again and stored in the same slot, and a live word would be erased. To
 * rule that out the mutator counts itself in `helpers`, and the collector waits for it. A mutator
 * never waits for the collector.
 *
 * A late slot's target, or an ephemeron's key, may be white and yet be revived for a finalizer. If
 * the forecast says so, the reader waits until revival is over. A NULL now could be followed by a
 * value later, and with the barrier off the object must not be touched while it is being marked.
 *
 * A *move* carries a word that may be white, and does not log it. The collector looks for such
 * words only in the objects that it has condemned or whose cards were dirty at the snapshot. So
 * while a scope marks, a move leaves it a note of the object that was written. An eden that frees
 * the object meanwhile erases the note. */
#ifndef NP_COLLECTOR_WEAK_H
#define NP_COLLECTOR_WEAK_H

#include "collector/forecast.h"

typedef struct {
  np_outlook revival;                /* set in the pause that ends marking */
  _Atomic size_t helpers;            /* mutators that are clearing a slot; only they write it */
  _Atomic bool has_moves[NP_SCOPES]; /* there are notes. The pause that ends marking orders it */
} np_weak_state;

uint64_t np_weak_read(neap_mutator *mutator, const uint64_t *slot);
/* The halves of a move, with no safepoint between. The first may wait, and checks both slots. */
uint64_t np_weak_take(neap_mutator *mutator, const uint64_t *to, uint64_t *from);
void np_weak_put(neap_mutator *mutator, uint64_t *to, uint64_t word);
/* Settles the weak slots, if any, among these bytes of one object in the heap. Until the caller's
 * next safepoint, any atomic read of them is as good as np_weak_read. */
void np_weak_settle(neap_mutator *mutator, const void *start, size_t bytes);
/* memcpy from memory that may have settled slots, to memory that no marker reads. */
void np_copy_settled(void *to, const char *from, size_t bytes);
/* `field` is the ephemeron's key or value. */
uint64_t np_ephemeron_read(neap_mutator *mutator, const neap_ephemeron *ephemeron,
                           const uint64_t *field);

#endif
