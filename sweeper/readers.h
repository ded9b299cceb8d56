/* The threads that a pause does not stop: those in neap_inspect.
 *
 * A reader finds a block inside an RCU read section, which is called a *lookup* here, and *pins*
 * the block before it leaves. The program's callback runs outside the section. So after a grace
 * period every reader of a hidden block has pinned it, and the releaser sets just those blocks
 * aside. The simpler way, with the callback inside, holds up all reuse of memory for as long as it
 * runs, and deadlocks if it allocates until it has to wait for memory.
 *
 * liburcu's grace periods are process-wide: they also wait for the host's own read sections, in
 * which a thread may be waiting for the releaser. So lookups are counted too. With none under way
 * there is nobody to wait for. And once the host has been seen to use a heap inside a read section,
 * or has taken over liburcu's fork hooks, the releaser waits for the count and not for liburcu. */
#ifndef NP_SWEEPER_READERS_H
#define NP_SWEEPER_READERS_H

#include "runtime/heap/block.h"

typedef struct {
  /* New lookups count under `phase`, so the other count drains even if lookups always overlap. */
  _Alignas(NP_CACHE_LINE) _Atomic uint64_t lookups[2];
  _Atomic unsigned phase;
  _Atomic bool awaiting_liburcu;
  bool has_orphaned_pins; /* a fork has left their threads behind. Written in that fork */
} np_readers;

/* ---- For a reader ---- */

/* Returns what np_lookup_end needs. */
unsigned np_lookup_begin(neap_heap *heap);
void np_lookup_end(neap_heap *heap, unsigned phase);
/* The first is called inside a lookup, for the head of a block that has a directory. */
void np_block_pin(neap_heap *heap, np_block_index index);
void np_block_unpin(neap_heap *heap, np_block_index index);

/* ---- For a mutator that may have to wait for the releaser ---- */

/* False if waiting for pins could never end: they may be the caller's own. */
bool np_pins_will_go(const neap_heap *heap);
/* Returns whether the caller is known to be in one of the host's read sections. */
bool np_note_read_section(const neap_heap *heap);

/* ---- For whoever pools blocks, one thread at a time ---- */

/* If not, a grace period has passed for every block that was hidden before the call. */
bool np_has_lookups(neap_heap *heap);
/* Returns once every lookup that might have found a block before this call has ended. */
void np_grace_period(neap_heap *heap);
/* After a grace period. */
bool np_block_is_pinned(neap_heap *heap, np_block_index index);
/* The same, for a block that is hidden. If it is pinned, the last reader will poke the releaser. */
bool np_await_unpinning(neap_heap *heap, np_block_index index);

/* In a forked child. The blocks that other threads had pinned stay pinned unless this one had none.
 */
void np_readers_forget_others(neap_heap *heap);

#endif
