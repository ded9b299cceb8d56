/* The second half of retirement, after resume.
 *
 * Unlinking hid the blocks from mutators. Threads that a pause does not stop find a block through
 * its descriptor's `directory`, inside an RCU read section. So that pointer is cleared, a grace
 * period passes, and only then is the rest of the descriptor reset and the block pooled, from where
 * it may be retyped or released. Without the wait, a reader that had loaded the pointer would go on
 * to read another type's sizes, or pages that are being dropped. See also readers.h.
 *
 * As a rule no reader is looking a block up, so the grace period is over at once and the collector
 * pools the blocks itself. Reuse then never waits behind madvise. Otherwise the releaser does it.
 */
#ifndef NP_SWEEPER_RETIRE_H
#define NP_SWEEPER_RETIRE_H

#include "runtime/heap/block.h"

/* How much free memory a cycle gives back. Each includes those before it. */
typedef enum {
  NP_GIVE_SURPLUS,    /* what the program is not expected to need soon */
  NP_GIVE_FREE_PAGES, /* all that counts against the limit: empty blocks and free pages */
  NP_GIVE_EVERYTHING, /* the pool too, and the side tables and address space that are idle */
  NP_GIVE_BACK_LEVELS
} np_give_back;

/* What the releaser is to do once a batch of blocks is pooled. */
typedef struct {
  np_give_back give_back;
  uint64_t keep_bytes; /* the pool beyond this is surplus */
  /* So are the free pages in the blocks of directories that have taken none since before this
   * epoch. 0 unless the cycle was a full one. */
  uint64_t cold_before;
} np_release_order;

void np_retire(neap_heap *heap, np_block_list *unlinked, np_release_order order);

bool np_releaser_step(neap_heap *heap);

/* For a blocked mutator. These wait until what has been retired so far is pooled; until the release
 * that was ordered is done too; and until that includes the blocks that readers had pinned. */
void np_await_pooled(neap_heap *heap);
void np_await_released(neap_heap *heap);
void np_await_unpinned(neap_heap *heap);

#endif
