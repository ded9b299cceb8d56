#include "collector/mark_queue.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"

void np_mark_queue_init(np_mark_queue *queue, neap_heap *heap, np_chunks *chunks, np_scope scope) {
  queue->heap = heap;
  queue->chunks = chunks;
  queue->scope = scope;
  np_shelves_init(&queue->shelves);
  np_mutex_init(&queue->lock);
  np_condition_init(&queue->changed);
  np_mutex_init(&queue->waiters.lock);
  np_mutex_init(&queue->opaque_lock);
}

static void lock(np_mark_queue *queue) NP_LOCKS(queue->lock) {
  np_lock(&queue->lock);
  NP_ADD(queue->lockings, 1);
}

static void unlock_and_tell(np_mark_queue *queue) NP_UNLOCKS(queue->lock) {
  NP_ADD(queue->changes, 1);
  np_unlock(&queue->lock);
  np_wake_all(&queue->changed);
}

void np_mark_queue_set_access(np_mark_queue *queue, np_mark_access access) {
  lock(queue);
  NP_SET(queue->access, access);
  np_unlock(&queue->lock);
}

void np_mark_queue_reset(np_mark_queue *queue) {
  lock(queue);
  np_shelves_vacate(&queue->shelves);
  np_unlock(&queue->lock);
  NP_SET(queue->marked_bytes, 0);
  NP_SET(queue->revived_bytes, 0);
  NP_SET(queue->proven_bytes, 0);
  NP_SET(queue->late_bytes, 0);
  NP_SET(queue->root_bytes, 0);
  NP_SET(queue->outside_root_bytes, 0);
}

void np_mark_queue_tell(np_mark_queue *queue) {
  lock(queue);
  unlock_and_tell(queue);
}

np_chunk *np_mark_queue_publish(np_mark_queue *queue, size_t shelf, np_chunk *chunk) {
  np_shelving result = np_shelves_put(&queue->shelves, shelf, chunk);
  if (result == NP_SHELVED_FIRST)
    np_mark_queue_tell(queue);
  return result == NP_MERGED ? chunk : NULL;
}

void np_mark_queue_overflow(np_mark_queue *queue, np_entry entry) {
  const np_space *space = &queue->heap->space;
  np_block_index index = np_block_of(np_entry_offset(entry));
  if (index == 0 || index >= NP_GET(queue->heap->high_water))
    return;
  size_t granule = np_entry_offset(entry) % NP_BLOCK_SIZE / NP_GRANULE;
  uint8_t scope_bit = (uint8_t)np_bit(queue->scope);
  /* Sequentially consistent, and in the opposite order to that in which np_rescan clears them. So
   * whichever of them it misses, it has a reason to come back. */
  atomic_fetch_or(&np_overflow_notes(space, queue->scope, index)[granule / 64], np_bit(granule));
  if (!(atomic_load(&space->overflowed[index]) & scope_bit))
    atomic_fetch_or(&space->overflowed[index], scope_bit);
  if (!atomic_load(&queue->overflowed))
    atomic_store(&queue->overflowed, true);
}

void np_copier_finish(np_copier *copier) {
  if (copier->chunk && np_mark_queue_publish(copier->queue, NP_COMMON_SHELF, copier->chunk))
    np_chunk_give(copier->queue->chunks, copier->chunk);
  copier->chunk = NULL;
}

static void copy_several(neap_visitor *visitor, const size_t *offsets, size_t count) {
  np_copier *copier = (np_copier *)visitor;
  while (count > 0) {
    np_chunk *chunk = copier->chunk ? copier->chunk : np_chunk_take(copier->queue->chunks);
    if (!chunk)
      break;
    size_t copied = np_min(count, NP_CHUNK_ENTRIES - chunk->count);
    np_entry *entries = chunk->entries + chunk->count;
    for (size_t i = 0; i < copied; i++)
      entries[i] = np_entry_of(offsets[i], NP_ENTRY_RAW);
    chunk->count += copied;
    offsets += copied;
    count -= copied;
    copier->chunk = chunk;
    if (chunk->count == NP_CHUNK_ENTRIES)
      np_copier_finish(copier);
  }
  for (size_t i = 0; i < count; i++)
    np_mark_queue_overflow(copier->queue, np_entry_of(offsets[i], NP_ENTRY_RAW));
}

np_copier np_copier_for(np_mark_queue *queue) {
  return (np_copier){np_batch_visitor(&queue->heap->space.decoder, copy_several), queue, NULL};
}

bool np_mark_queue_join(np_mark_queue *queue, bool helper, size_t *shelf) {
  if (helper && !np_has_grey(queue))
    return false;
  lock(queue);
  bool joined = !helper || (np_phase_shares_marking(np_heap_phase(queue->heap, queue->scope)) &&
                            np_has_grey(queue) && NP_GET(queue->access) != NP_CONDUCTOR_ONLY);
  queue->markers += joined;
  if (joined)
    *shelf = np_shelf_claim(&queue->shelves);
  np_unlock(&queue->lock);
  return joined;
}

void np_mark_queue_leave(np_mark_queue *queue) {
  lock(queue);
  queue->markers--;
  unlock_and_tell(queue);
}

bool np_mark_queue_await_work(np_mark_queue *queue) {
  lock(queue);
  for (bool spun = false; !np_has_grey(queue) && queue->markers > 0; spun = true) {
    if (spun) {
      np_wait(&queue->changed, &queue->lock, NP_NEVER);
      continue;
    }
    uint64_t seen = NP_GET(queue->changes);
    np_unlock(&queue->lock);
    np_linger(queue->heap, &queue->changes, seen);
    lock(queue);
  }
  bool work = np_has_grey(queue);
  np_unlock(&queue->lock);
  return work;
}

bool np_mark_queue_close(const np_stopped_world *stopped, np_mark_queue *queue) {
  lock(queue);
  bool done = !np_has_grey(queue) && queue->markers == 0 && !NP_GET(queue->overflowed) &&
              queue->rescan.next_word == 0;
  if (done) /* under the lock, or a marker thread could still join */
    np_phase_enter(stopped->heap->phases, queue->scope, NP_PHASE_CLEAR_WEAK, stopped);
  np_unlock(&queue->lock);
  return done;
}
