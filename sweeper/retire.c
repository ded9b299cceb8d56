#include "sweeper/retire.h"

#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"
#include "sweeper/sparse.h"
#include "sweeper/sweeper.h"

enum { BLOCKS_PER_LOCKING = 64, SECONDS_TO_DEADLOCK = 5 };

void np_retire(neap_heap *heap, np_block_list *unlinked, np_release_order order) {
  np_sweeper *sweeper = heap->sweeper;
  np_block *blocks = heap->space.blocks;
  np_step(NP_STEP_UNPUBLISH);
  for (np_block_index index = unlinked->first; index; index = blocks[index].next)
    for (size_t i = 0; i < np_block_span(&blocks[index]); i++)
      NP_SET(blocks[index + i].directory, NULL);
  NP_ADD(heap->counters.retired_blocks, unlinked->blocks);
  NP_ADD(sweeper->unpooled_bytes, unlinked->blocks * NP_BLOCK_SIZE);
  np_pool_set_keep(heap, order.keep_bytes);
  np_lock(&sweeper->lock);
  np_list_splice(blocks, &sweeper->retiring, unlinked);
  sweeper->squeeze_wanted |= order.squeeze;
  sweeper->cold_wanted =
      np_max(sweeper->cold_wanted, order.squeeze ? UINT64_MAX : order.cold_before);
  NP_ADD(sweeper->batches_queued, 1);
  np_unlock(&sweeper->lock);
  np_worker_poke(&sweeper->releaser);
}

/* Leaves alone the counts that are zero already, which the collector reads for any block. */
static void reset_descriptors(neap_heap *heap, np_block_index first, size_t count) {
  np_block *blocks = heap->space.blocks + first;
  np_block_recommit(heap, blocks);
  blocks->state = NP_BLOCK_FREE;
  blocks->cell_size = 0;
  blocks->reciprocal = 0;
  for (size_t i = 0; i < count; i++)
    blocks[i].dirty = true;
}

static void pool_blocks(neap_heap *heap, np_block_list *list) {
  np_pool *pool = &heap->sweeper->pool;
  np_block *blocks = heap->space.blocks;
  while (list->first) {
    np_step(NP_STEP_POOL);
    np_lock(&pool->lock);
    for (size_t done = 0; list->first && done < BLOCKS_PER_LOCKING; done++) {
      np_block_index index = np_list_pop(blocks, list);
      size_t count = np_block_span(&blocks[index]);
      if (!np_fault(NP_FAULT_NO_GRACE_PERIOD) && np_await_unpinning(heap, index)) {
        np_list_push(blocks, &heap->sweeper->pinned, index);
        continue;
      }
      np_pool_give(heap, index, count);
      if (np_fault(NP_FAULT_PUBLISH_BEFORE_CLEAR)) {
        np_unlock(&pool->lock);
        np_step(NP_STEP_POOL);
        np_lock(&pool->lock);
      }
      reset_descriptors(heap, index, count);
    }
    np_unlock(&pool->lock);
  }
}

/* Returns how many batches have now been pooled. */
static uint64_t pool_retiring_blocks(neap_heap *heap) {
  np_sweeper *sweeper = heap->sweeper;
  np_block_list list = {0};
  np_lock(&sweeper->lock);
  np_list_splice(heap->space.blocks, &list, &sweeper->retiring);
  uint64_t batches = NP_GET(sweeper->batches_queued);
  if (sweeper->squeeze_wanted)
    sweeper->table_cursor = 1;
  if (sweeper->cold_wanted) /* a full collection: what was locked may be free to go by now */
    sweeper->pool.refused_from = SIZE_MAX;
  /* An ordinary pass never restarts one that is under way, which might then never end. */
  if (sweeper->squeeze_wanted || (sweeper->cold_wanted && !sweeper->sparse_cursor)) {
    sweeper->sparse_cursor = 1;
    sweeper->cold_before = sweeper->cold_wanted;
  }
  sweeper->cold_wanted = 0;
  sweeper->draining = sweeper->squeeze_wanted;
  sweeper->squeeze_wanted = false;
  np_unlock(&sweeper->lock);

  if (sweeper->draining)
    np_allowance_read(heap);
  np_block_list pinned = sweeper->pinned;
  sweeper->pinned = (np_block_list){0};
  pool_blocks(heap, &pinned);
  if (list.first) {
    np_step(NP_STEP_GRACE_PERIOD);
    uint64_t start_ns = np_now();
    uint64_t bytes = list.blocks * NP_BLOCK_SIZE;
    if (!np_fault(NP_FAULT_NO_GRACE_PERIOD))
      np_grace_period(heap);
    np_emit_span(heap, NEAP_EVENT_GRACE_PERIOD, "", start_ns, bytes);
    pool_blocks(heap, &list);
    NP_SUB(sweeper->unpooled_bytes, bytes);
  }
  atomic_store(&sweeper->batches_pooled, batches);
  return batches;
}

static bool squeeze_step(neap_heap *heap, bool (*step)(neap_heap *, np_block_index *),
                         np_block_index *cursor) {
  if (*cursor && !step(heap, cursor))
    *cursor = 0;
  return *cursor != 0;
}

bool np_releaser_step(neap_heap *heap) {
  np_sweeper *sweeper = heap->sweeper;
  /* Later cycles may have asked for a pool again. Their blocks wait, so that the draining ends. */
  if (sweeper->draining) {
    sweeper->draining = np_pool_trim(heap, true);
    return true;
  }
  uint64_t batches = pool_retiring_blocks(heap);
  if (sweeper->draining)
    return true;
  np_allowance_review(heap, np_pool_used_bytes(heap));
  bool prefaulted = np_pool_prefault(heap);
  bool releasing = np_pool_trim(heap, false) ||
                   squeeze_step(heap, np_sparse_trim, &sweeper->sparse_cursor) ||
                   squeeze_step(heap, np_pool_trim_tables, &sweeper->table_cursor);
  if (!releasing)
    atomic_store(&sweeper->batches_released, batches);
  if (!releasing && !sweeper->pinned.first)
    atomic_store(&sweeper->batches_unpinned, batches);
  return prefaulted || releasing;
}

static void await_batches(neap_heap *heap, const _Atomic uint64_t *counter) {
  np_sweeper *sweeper = heap->sweeper;
  uint64_t queued = NP_GET(sweeper->batches_queued);
  bool reading = np_note_read_section(heap);
  /* The releaser may have turned to liburcu before this thread's read section was first seen. */
  for (unsigned seconds = 0;
       !np_worker_await_until(&sweeper->releaser, counter, queued, np_now() + NP_SECOND);) {
    bool in_liburcu = NP_GET(sweeper->readers.awaiting_liburcu);
    seconds = in_liburcu || NP_GET(sweeper->batches_released) >= queued ? seconds + 1 : 0;
    if (seconds == SECONDS_TO_DEADLOCK && reading && in_liburcu)
      np_fatal("deadlock: thread %d is waiting for memory inside a liburcu read section, and that "
               "memory is waiting for the section to end",
               np_thread_id());
    if (seconds == SECONDS_TO_DEADLOCK)
      np_log("thread %d has waited %u s for memory, because some thread is still inside %s",
             np_thread_id(), seconds, in_liburcu ? "a liburcu read section" : "neap_inspect");
  }
}

void np_await_pooled(neap_heap *heap) {
  await_batches(heap, &heap->sweeper->batches_pooled);
}

void np_await_released(neap_heap *heap) {
  await_batches(heap, &heap->sweeper->batches_released);
}

void np_await_unpinned(neap_heap *heap) {
  np_sweeper *sweeper = heap->sweeper;
  await_batches(heap,
                np_pins_will_go(heap) ? &sweeper->batches_unpinned : &sweeper->batches_released);
}
