#include "sweeper/retire.h"

#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "sweeper/reclaimer.h"
#include "sweeper/sparse.h"

#define LEAST_SHRINKING (32 * NP_MIB)

enum { BLOCKS_PER_LOCKING = 64, SECONDS_TO_DEADLOCK = 5 };

/* Leaves alone the counts that are zero already, which the collector reads for any block. */
static void reset_descriptors(neap_heap *heap, np_block_index first, size_t count) {
  np_block *blocks = heap->space.blocks + first;
  np_block_recommit(heap, blocks);
  blocks->state = NP_BLOCK_FREE;
  NP_SET(blocks->cell_size, 0);
  blocks->reciprocal = 0;
  for (size_t i = 0; i < count; i++)
    blocks[i].dirty = true;
}

static void pool_blocks(neap_heap *heap, np_block_list *list, bool were_pinned) {
  np_pool *pool = &heap->reclaimer->pool;
  np_block *blocks = heap->space.blocks;
  while (list->first) {
    np_step(NP_STEP_POOL);
    size_t before = list->blocks;
    np_lock_pool(pool);
    for (size_t done = 0; list->first && done < BLOCKS_PER_LOCKING; done++) {
      np_block_index index = np_list_pop(blocks, list);
      size_t count = np_block_span(&blocks[index]);
      if (!np_fault(NP_FAULT_NO_GRACE_PERIOD) && np_await_unpinning(heap, index)) {
        np_list_push(blocks, &heap->reclaimer->pinned, index);
        continue;
      }
      np_pool_give(heap, index, count);
      if (np_fault(NP_FAULT_PUBLISH_BEFORE_CLEAR)) {
        np_unlock_pool(pool);
        np_step(NP_STEP_POOL);
        np_lock_pool(pool);
      }
      reset_descriptors(heap, index, count);
    }
    np_unlock_pool(pool);
    if (!were_pinned) /* a reader may be the very thread that would wait for its block */
      NP_SUB(heap->reclaimer->unpooled_bytes, (before - list->blocks) * NP_BLOCK_SIZE);
  }
}

/* Pools what has been retired, unless another thread is at it. Without `may_wait` it also gives up
 * if the grace period is not over at once. */
static void pool_retiring_blocks(neap_heap *heap, bool may_wait) {
  np_reclaimer *reclaimer = heap->reclaimer;
  np_block_list list = {0};
  np_lock(&reclaimer->lock);
  uint64_t batches = NP_GET(reclaimer->batches_queued);
  bool refrains = reclaimer->pooling || (!may_wait && np_has_lookups(heap));
  if (!refrains) {
    reclaimer->pooling = true;
    np_list_splice(heap->space.blocks, &list, &reclaimer->retiring);
  }
  np_unlock(&reclaimer->lock);
  if (refrains)
    return;

  np_block_list pinned = reclaimer->pinned;
  reclaimer->pinned = (np_block_list){0};
  pool_blocks(heap, &pinned, true);
  if (list.first) {
    np_step(NP_STEP_GRACE_PERIOD);
    uint64_t start_ns = np_now();
    if (may_wait && !np_fault(NP_FAULT_NO_GRACE_PERIOD))
      np_grace_period(heap);
    np_emit_span(heap, NEAP_EVENT_GRACE_PERIOD, "", start_ns, list.blocks * NP_BLOCK_SIZE);
    pool_blocks(heap, &list, false);
  }
  np_lock(&reclaimer->lock);
  reclaimer->pooling = false;
  atomic_store(&reclaimer->batches_pooled, batches);
  np_unlock(&reclaimer->lock);
}

void np_retire(neap_heap *heap, np_block_list *unlinked, np_release_order order) {
  np_reclaimer *reclaimer = heap->reclaimer;
  np_block *blocks = heap->space.blocks;
  np_step(NP_STEP_UNPUBLISH);
  for (np_block_index index = unlinked->first; index; index = blocks[index].next)
    for (size_t i = 0; i < np_block_span(&blocks[index]); i++)
      NP_SET(blocks[index + i].directory, NULL);
  NP_ADD(heap->counters.retired_blocks, unlinked->blocks);
  np_pool_set_keep(heap, order.give_back == NP_GIVE_EVERYTHING ? 0 : order.keep_bytes);
  np_lock(&reclaimer->lock);
  np_list_splice(blocks, &reclaimer->retiring, unlinked);
  reclaimer->order.give_back = (np_give_back)np_max(reclaimer->order.give_back, order.give_back);
  reclaimer->order.cold_before = np_max(reclaimer->order.cold_before, order.cold_before);
  NP_ADD(reclaimer->batches_queued, 1);
  np_unlock(&reclaimer->lock);
  pool_retiring_blocks(heap, false);
  np_worker_poke(&reclaimer->releaser);
}

/* Starts the passes that cycles have ordered, if their blocks are pooled. If they are not, whoever
 * is retiring them will poke the releaser. Returns whether no block was left pinned. */
static bool take_orders(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  np_lock(&reclaimer->lock);
  bool ready = !reclaimer->pooling && !reclaimer->retiring.first;
  bool unpinned = ready && !reclaimer->pinned.first;
  np_release_order order = {0};
  if (ready) {
    order = reclaimer->order;
    reclaimer->order = (np_release_order){0};
    reclaimer->batches_ordered = NP_GET(reclaimer->batches_queued);
  }
  np_unlock(&reclaimer->lock);

  reclaimer->draining = order.give_back == NP_GIVE_EVERYTHING;
  if (reclaimer->draining || order.cold_before) /* what was locked may be free to go by now */
    reclaimer->pool.trim_below = SIZE_MAX;
  /* An ordinary pass never restarts one that is under way, which might then never end. */
  bool short_of_memory = order.give_back > NP_GIVE_SURPLUS;
  if (short_of_memory || (order.cold_before && !reclaimer->sparse_cursor)) {
    reclaimer->sparse_cursor = 1;
    reclaimer->cold_before = short_of_memory ? UINT64_MAX : order.cold_before;
  }
  /* Side tables go once the heap has shrunk by half. */
  uint64_t released = NP_GET(heap->counters.released_bytes);
  bool shrunk = released - reclaimer->released_at_table_pass >=
                np_max(LEAST_SHRINKING, NP_GET(heap->counters.committed_bytes));
  if (reclaimer->draining || shrunk) {
    reclaimer->table_cursor = 1;
    reclaimer->released_at_table_pass = released;
  }
  return unpinned;
}

static bool cursor_step(neap_heap *heap, bool (*step)(neap_heap *, np_block_index *),
                        np_block_index *cursor) {
  if (*cursor && !step(heap, cursor))
    *cursor = 0;
  return *cursor != 0;
}

bool np_releaser_step(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  if (reclaimer->draining) {
    reclaimer->draining = np_pool_trim(heap, true);
    if (!reclaimer->draining)
      reclaimer->pool.trim_below = SIZE_MAX;
    return true;
  }
  pool_retiring_blocks(heap, true);
  bool unpinned = take_orders(heap);
  if (reclaimer->draining) {
    np_allowance_refresh(heap);
    return true;
  }
  np_allowance_review(heap);
  bool prefaulted = np_pool_prefault(heap);
  bool releasing = np_pool_trim(heap, false) ||
                   cursor_step(heap, np_sparse_trim, &reclaimer->sparse_cursor) ||
                   cursor_step(heap, np_pool_trim_tables, &reclaimer->table_cursor);
  if (!releasing)
    atomic_store(&reclaimer->batches_released, reclaimer->batches_ordered);
  if (!releasing && unpinned)
    atomic_store(&reclaimer->batches_unpinned, reclaimer->batches_ordered);
  return prefaulted || releasing;
}

static void await_batches(neap_heap *heap, const _Atomic uint64_t *counter) {
  np_reclaimer *reclaimer = heap->reclaimer;
  uint64_t queued = NP_GET(reclaimer->batches_queued);
  bool reading = np_note_read_section(heap);
  /* The releaser may have turned to liburcu before this thread's read section was first seen. */
  for (unsigned seconds = 0;
       !np_worker_await_until(&reclaimer->releaser, counter, queued, np_now() + NP_SECOND);) {
    bool in_liburcu = NP_GET(reclaimer->readers.awaiting_liburcu);
    seconds = in_liburcu || NP_GET(reclaimer->batches_released) >= queued ? seconds + 1 : 0;
    if (seconds == SECONDS_TO_DEADLOCK && reading && in_liburcu)
      np_fatal("deadlock: thread %d is waiting for memory inside a liburcu read section, and that "
               "memory is waiting for the section to end",
               np_thread_id());
    if (seconds == SECONDS_TO_DEADLOCK)
      np_warn(heap, "thread %d has waited %u s for memory, because some thread is still inside %s",
              np_thread_id(), seconds, in_liburcu ? "a liburcu read section" : "neap_inspect");
  }
}

void np_await_pooled(neap_heap *heap) {
  await_batches(heap, &heap->reclaimer->batches_pooled);
}

void np_await_released(neap_heap *heap) {
  await_batches(heap, &heap->reclaimer->batches_released);
}

void np_await_unpinned(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  await_batches(heap, np_pins_will_go(heap) ? &reclaimer->batches_unpinned
                                            : &reclaimer->batches_released);
}
