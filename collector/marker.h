/* One thread's part in marking. Nothing here recurses, and no step is longer than 64 words of an
 * object or a stack, or 64 waiting ephemerons.
 *
 * A word is validated by its block's `condemned` byte and then by its cell's white bit. A condemned
 * block cannot be retired or retyped before its sweep, so the marker never reads a descriptor that
 * a mutator is writing, whatever the word is. */
#ifndef NP_COLLECTOR_MARKER_H
#define NP_COLLECTOR_MARKER_H

#include "collector/mark_stack.h"

/* For a running mutator, or in a pause, once the cells are condemned: shades the words and shares
 * what that made grey. It does not join: marking cannot end meanwhile, and many threads that were
 * preempted here in turn would keep the collector from ever finding the markers idle. */
void np_shade_words(np_mark_queue *queue, const uint64_t *words, size_t count);

/* See np_mark_queue_join. */
bool np_marker_join(np_marker *marker, np_mark_queue *queue, bool helper);
/* Hands back the work that it holds. */
void np_marker_leave(np_marker *marker);

/* Scans about `budget` bytes, of its own work and then of the shared. False if it ran out. */
bool np_marker_work(np_marker *marker, size_t budget);

#endif
