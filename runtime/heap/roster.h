/* Which mutators a heap has.
 *
 * One that detaches leaves its runs open, on the world's `detached` list, and the next to attach
 * carries on with them. Otherwise a thread that attaches for each callback would take a block for
 * every object. Those that have taken blocks since the last snapshot come first in that list. */
#ifndef NP_HEAP_ROSTER_H
#define NP_HEAP_ROSTER_H

#include "runtime/heap/world.h"

/* Adds a mutator that has allocated nothing, as blocked. */
void np_roster_join(neap_mutator *mutator);
/* Removes a running mutator, whose runs are counted and whose log is flushed, and frees it. */
void np_roster_leave(neap_mutator *mutator);

/* In a pause, or with no mutator left. Closes every run, and moves the young blocks to `young`.
 * Returns how many mutators had any. */
uint64_t np_roster_close_runs(neap_heap *heap, np_block_list *young);
/* Outside a pause: frees what detached mutators have left, where that has no open run. */
void np_roster_prune(neap_heap *heap);

/* In a forked child, before the thaw. Removes every mutator but those of the calling thread, having
 * passed each to `give_up_work`. */
void np_roster_drop_others(neap_heap *heap, void (*give_up_work)(neap_mutator *))
    NP_HOLDS(np_world_lock);

#endif
