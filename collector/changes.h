/* Whether anything can have died since the snapshot of the last reducing collection, the
 * *baseline*.
 *
 * An object that was reachable then can only have died if a link on its path has been cut. A link
 * is a slot, a handle, a word of a suspended stack, or a root. The library is told when one of the
 * first three changes, and notes it. Roots change without its knowledge, so a *survey* holds a
 * roll call and compares them with the baseline's. That leaves the objects that were not reachable
 * then: newer ones, and those that a weak read saved while the collection was marking.
 *
 * A survey may report a change that killed nothing, which costs a collection. It misses one only if
 * two different sets of roots have the same 64-bit fingerprint. */
#ifndef NP_COLLECTOR_CHANGES_H
#define NP_COLLECTOR_CHANGES_H

#include "collector/change_kinds.h"
#include "runtime/heap/heap.h"

enum { NP_STACK_WORD_SLOTS = 512 };

typedef struct {
  /* The kinds that the library was told of. Running mutators add to it, and pauses read and clear
   * it, so the world's lock orders all that matters. */
  _Alignas(NP_CACHE_LINE) _Atomic np_change_set noted;

  /* The baseline. It belongs to whoever has the turn, and roots are added under the lock. */
  np_mutex lock;
  uint64_t charged_bytes; /* at that snapshot, with all its runs counted */
  uint64_t precise_fingerprint;
  /* Words of native stacks come and go with every call, and a new one kills nothing. So they are
   * kept one by one, in a hash set of offsets where 0 is an empty slot. Once that is half full, the
   * rest only have a fingerprint. */
  size_t stack_words[NP_STACK_WORD_SLOTS];
  size_t stack_word_count;
  uint64_t stack_fingerprint;
} np_changes;

/* For a running mutator. It writes only the first time, so threads do not fight over the line. */
static inline void np_changes_note(np_changes *changes, np_change_kind kind) {
  if (!(NP_GET(changes->noted) & np_change(kind)))
    atomic_fetch_or_explicit(&changes->noted, np_change(kind), memory_order_relaxed);
}

/* Starts a new baseline at a snapshot, each root of which must then be added. */
void np_changes_reset(const np_stopped_world *stopped, np_changes *changes);
void np_changes_add_roots(np_changes *changes, np_root_kind kind, const size_t *offsets,
                          size_t count);

/* With the turn held, and no lock, by a thread that is not a running mutator. */
np_change_set np_changes_survey(neap_heap *heap, np_changes *changes);

#endif
