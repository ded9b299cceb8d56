/* What happens to cells and blocks once they are dead. Two workers do it, so that a slow reader
 * does not hold up destructors, nor a slow destructor the reuse of memory. */
#ifndef NP_SWEEPER_RECLAIMER_H
#define NP_SWEEPER_RECLAIMER_H

#include "runtime/heap/heap.h"
#include "sweeper/pool.h"
#include "sweeper/readers.h"
#include "sweeper/retire.h"
#include "sweeper/worker.h"

typedef struct np_reclaimer {
  np_pool pool;
  np_readers readers;

  _Alignas(NP_CACHE_LINE) np_mutex lock; /* guards the two queues and what is wanted */

  np_worker releaser;
  np_block_list retiring;          /* unlinked, and waiting for a grace period */
  _Atomic uint64_t unpooled_bytes; /* unlinked, and neither pooled nor set aside as pinned */
  bool pooling; /* a thread has taken blocks from `retiring`. The next list is that thread's */
  np_block_list pinned;   /* past their grace period, but a reader has them */
  np_release_order order; /* all that has been asked since the releaser last looked */
  /* Calls of np_retire: made (under the lock), pooled, and followed by all the release due. */
  _Atomic uint64_t batches_queued, batches_pooled, batches_released;
  _Atomic uint64_t batches_unpinned; /* released, with no block set aside for a reader */
  uint64_t batches_ordered;          /* the releaser's: it has taken the orders of this many */
  uint64_t released_at_table_pass;   /* the releaser's: released_bytes when one last began */
  np_block_index sparse_cursor, table_cursor; /* the releaser's; 0 between passes */
  uint64_t cold_before;                       /* the releaser's: for the pass of sparse_cursor */
  bool draining;                              /* the releaser's: it is emptying the pool */

  np_worker destroyer;
  np_block_index first_doomed, last_doomed; /* linked by next_doomed */
  /* Blocks that have joined that queue (under the lock), and whose destructors have then run. */
  _Atomic uint64_t doomed_queued, doomed_done;
  bool emptied_blocks;                 /* the destroyer's: since it last called on_emptied */
  void (*on_emptied)(neap_heap *heap); /* destructors have left blocks to unlink; constant */
} np_reclaimer;

/* On failure, np_reclaimer_destroy is still due. */
bool np_reclaimer_create(neap_heap *heap, void (*on_emptied)(neap_heap *), neap_error *error);
/* Runs the destructors that are queued first, on the calling thread. */
void np_reclaimer_destroy(neap_heap *heap);
/* Before a type with a destructor is registered. */
bool np_reclaimer_expect_destructors(neap_heap *heap, neap_error *error);

/* Around a fork, in this order, with no cycle under way. The second is only for the child, before
 * its mutators run. */
void np_reclaimer_pause(neap_heap *heap);
void np_reclaimer_leave_parent(neap_heap *heap);
void np_reclaimer_resume(neap_heap *heap);

#endif
