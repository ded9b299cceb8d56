#include "collector/finalizers.h"

#include "collector/finalizer_index.h"
#include "runtime/heap/heap.h"
#include "runtime/os/beacon.h"

enum { HANDLES_PER_STEP = 256 };

void np_finalizers_init(np_finalizers *finalizers) {
  np_mutex_init(&finalizers->lock);
  finalizers->beacon = -1;
}

bool np_finalizers_add(np_finalizers *finalizers, neap_mutator *mutator, uint64_t word) {
  neap_handle *registration = np_handle_take(mutator, word, NP_HANDLE_WATCHED);
  neap_handle *entry = registration ? np_handle_take(mutator, 0, NP_HANDLE_WATCHED) : NULL;
  neap_handle *unused = registration;
  if (entry) {
    np_lock(&finalizers->lock);
    np_handle_append(&finalizers->added, registration, NP_HANDLE_WATCHED);
    unused = np_index_add(&mutator->heap->space, entry, registration) ? NULL : entry;
    np_unlock(&finalizers->lock);
  }
  if (unused)
    np_handle_give(mutator, unused);
  return entry != NULL;
}

bool np_finalizers_cancel_one(np_finalizers *finalizers, neap_mutator *mutator, uint64_t word) {
  np_lock(&finalizers->lock);
  neap_handle *entry = np_index_take(&mutator->heap->space, word, NULL);
  if (entry) /* pairs with np_finalizers_choose, which then frees the registration */
    atomic_store_explicit(&np_registration_of(entry)->word, 0, memory_order_release);
  np_unlock(&finalizers->lock);
  if (entry)
    np_handle_give(mutator, entry);
  return entry != NULL;
}

np_handle_list np_finalizers_take(const np_stopped_world *stopped, np_finalizers *finalizers,
                                  np_scope scope) {
  (void)stopped; /* only running mutators add, so the lock is not needed */
  np_handle_list watched = {0};
  if (scope == NP_FULL)
    np_handle_splice(&watched, &finalizers->old);
  np_handle_splice(&watched, &finalizers->added);
  return watched;
}

np_handle_list np_finalizers_choose(np_finalizers *finalizers, np_handle_list *watched, bool all,
                                    np_marker *marker) {
  const np_mark_queue *queue = marker->queue;
  np_handle_list dead = {0};
  np_handle_list alive = {0};
  np_handle_list cancelled = {0};
  for (neap_handle *handle; (handle = np_handle_pop(watched));) {
    if (watched->count % HANDLES_PER_STEP == 0)
      np_share_processor(queue->heap);
    uint64_t word = atomic_load_explicit(&handle->word, memory_order_acquire);
    if (word == 0)
      np_handle_append(&cancelled, handle, NP_HANDLE_FREE);
    else if (all || np_is_white(&queue->heap->space, queue->scope, word))
      np_handle_append(&dead, handle, NP_HANDLE_WATCHED);
    else
      np_handle_append(&alive, handle, NP_HANDLE_WATCHED);
  }
  np_handle_pages_take_back(&queue->heap->handles.pages, &cancelled);
  /* Those that edens have left during a full collection were added after the full one's. */
  if (queue->scope == NP_FULL)
    np_handle_splice(&alive, &finalizers->old);
  np_handle_splice(&finalizers->old, &alive);

  np_handle_list chosen = {0};
  for (neap_handle *handle; (handle = np_handle_pop(&dead));) {
    if (dead.count % HANDLES_PER_STEP == 0)
      np_share_processor(queue->heap);
    np_visit_word(&marker->visitor, NP_GET(handle->word));
    np_handle_append(&chosen, handle, NP_HANDLE_STRONG);
  }
  return chosen;
}

void np_finalizers_enqueue(np_finalizers *finalizers, np_handle_list *chosen, uint64_t bytes) {
  if (chosen->count == 0)
    return;
  np_lock(&finalizers->lock);
  NP_ADD(finalizers->queued_bytes, bytes);
  NP_ADD(finalizers->enqueued, chosen->count);
  np_handle_splice(&finalizers->queue, chosen);
  __atomic_store_n(&finalizers->pending, finalizers->queue.count, __ATOMIC_RELAXED);
  np_beacon_set(finalizers->beacon, true);
  np_unlock(&finalizers->lock);
}

neap_handle *np_finalizers_dequeue(np_finalizers *finalizers, neap_mutator *mutator) {
  mutator->drains_finalizers = true;
  np_lock(&finalizers->lock);
  NP_SET(finalizers->visits, NP_GET(finalizers->visits) + 1);
  NP_SET(finalizers->last_visitor, mutator->thread_id);
  size_t count = finalizers->queue.count;
  neap_handle *handle = np_handle_pop(&finalizers->queue);
  neap_handle *entry = NULL;
  if (handle) {
    entry = np_index_take(&mutator->heap->space, NP_GET(handle->word), handle);
    __atomic_store_n(&finalizers->pending, count - 1, __ATOMIC_RELAXED);
    uint64_t bytes = NP_GET(finalizers->queued_bytes);
    NP_SET(finalizers->queued_bytes, bytes - bytes / count);
    NP_SET(finalizers->taken, NP_GET(finalizers->taken) + 1);
  }
  if (count == 1)
    np_beacon_set(finalizers->beacon, false);
  np_unlock(&finalizers->lock);
  if (entry)
    np_handle_give(mutator, entry);
  return handle;
}
