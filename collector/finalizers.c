#include "collector/finalizers.h"

#include "runtime/heap/heap.h"
#include "runtime/os/beacon.h"

enum { HANDLES_PER_STEP = 256 };

void np_finalizers_init(np_finalizers *finalizers) {
  np_mutex_init(&finalizers->lock);
  finalizers->beacon = -1;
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
  for (neap_handle *handle; (handle = np_handle_pop(watched));) {
    if (watched->count % HANDLES_PER_STEP == 0)
      np_share_processor(queue->heap);
    bool due = all || np_is_white(&queue->heap->space, queue->scope, NP_GET(handle->word));
    np_handle_append(due ? &dead : &finalizers->old, handle, NP_HANDLE_WATCHED);
  }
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
  if (handle) {
    uint64_t bytes = NP_GET(finalizers->queued_bytes);
    NP_SET(finalizers->queued_bytes, bytes - bytes / count);
    NP_SET(finalizers->taken, NP_GET(finalizers->taken) + 1);
  }
  if (count == 1)
    np_beacon_set(finalizers->beacon, false);
  np_unlock(&finalizers->lock);
  return handle;
}
