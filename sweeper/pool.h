/* The blocks that belong to no directory. A free block is pooled if it has pages, and vacant if it
 * has none and reads as zeros. Low addresses are taken first and high ones released first, which
 * keeps the heap dense and the madvise calls few. */
#ifndef NP_SWEEPER_POOL_H
#define NP_SWEEPER_POOL_H

#include "runtime/heap/space.h"

extern np_role np_pool_lock;

/* All in blocks. The lock also guards the space's bit vectors of blocks and its extent, the heap's
 * high_water, and the descriptors of free blocks. The only system calls made under it are those
 * that open address space, a few MiB at a time. */
typedef struct {
  np_mutex lock;
  size_t pooled NP_GUARDED_BY(np_pool_lock);
  size_t keep NP_GUARDED_BY(np_pool_lock); /* how many pooled blocks are worth having */
  size_t lowest_free NP_GUARDED_BY(np_pool_lock);
  size_t lowest_pooled NP_GUARDED_BY(np_pool_lock); /* there is none below */
  bool wants_prefault NP_GUARDED_BY(np_pool_lock);  /* busy directories are about to run out */
  /* The releaser's: blocks from here on are locked, or a drain has passed them. */
  size_t trim_below;
  /* A hint from the ledger. Past this the heap takes no new pages while pooled ones would do. */
  _Atomic uint64_t ceiling_bytes;
  /* The most bytes that were pooled in pieces too short for a span that needed new pages. The
   * ledger reads it, and lets it fade. */
  _Atomic uint64_t stranded_bytes;
} np_pool;

static inline void np_lock_pool(np_pool *pool) NP_LOCKS(np_pool_lock) NP_LOCKING_UNCHECKED {
  np_lock(&pool->lock);
}
static inline void np_unlock_pool(np_pool *pool) NP_UNLOCKS(np_pool_lock) NP_LOCKING_UNCHECKED {
  np_unlock(&pool->lock);
}

/* False, with errno set, if the kernel refuses the first side tables. */
bool np_pool_init(neap_heap *heap, np_pool *pool);

/* For a running mutator, or with the turn. Makes sure that they are open. False, with errno set, if
 * the kernel refuses. */
bool np_pool_want_tables(neap_heap *heap, np_table_group group);
/* The first of `count` adjacent blocks, or 0 at the heap limit. Those that are `dirty` need
 * zeroing. Sets `chores` if the releaser now has work. */
np_block_index np_pool_take(neap_heap *heap, size_t count, bool busy, bool *chores);
/* For just those blocks: whether they are free, as things stand; and the same as np_pool_take. */
bool np_pool_has_at(neap_heap *heap, np_block_index first, size_t count);
bool np_pool_take_at(neap_heap *heap, np_block_index first, size_t count, bool *chores);
/* Takes back blocks whose grace period has passed. */
void np_pool_give(neap_heap *heap, np_block_index first, size_t count) NP_HOLDS(np_pool_lock);
/* Bytes that may still be taken before the limit. */
uint64_t np_pool_room(const neap_heap *heap);
void np_pool_set_keep(neap_heap *heap, uint64_t bytes);

/* ---- The releaser's steps. Each is false if it had nothing to do ---- */

/* Faults in a huge page of blocks, so that no mutator has to. */
bool np_pool_prefault(neap_heap *heap);
/* Releases a run of the pooled blocks that are not worth keeping; with `all`, none is, and
 * each call goes on below the last, so that a drain ends even while blocks are being pooled. */
bool np_pool_trim(neap_heap *heap, bool all);
/* Releases the side tables of the next vacant run from `cursor` on, closes its address space if it
 * is long, and moves the cursor past it. */
bool np_pool_trim_tables(neap_heap *heap, np_block_index *cursor);

/* Every release of heap memory goes through here. */
bool np_release(neap_heap *heap, char *start, size_t bytes);

#endif
