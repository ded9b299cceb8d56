/* Handles and finalizers. Dropping the word in either deletes a reference, so it is logged. */
#include "collector/barrier.h"
#include "collector/payment.h"
#include "collector/schedule.h"
#include "collector/side_tables.h"
#include "runtime/os/beacon.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"
#include "sweeper/pool.h"

neap_handle *neap_handle_new(neap_mutator *mutator, void *object) {
  np_require_running(mutator, "neap_handle_new");
  return np_handle_take(mutator, (uintptr_t)object, NP_HANDLE_STRONG);
}

void *neap_handle_get(const neap_handle *handle) {
  void *object = (void *)(uintptr_t)atomic_load_explicit(&handle->word, memory_order_acquire);
  np_tsan_acquire((void *)(uintptr_t)handle);
  return object;
}

static void require_live(const neap_mutator *mutator, const neap_handle *handle,
                         const char *function) {
  np_require_running(mutator, function);
  NP_REQUIRE(np_handle_kind_of(handle) == NP_HANDLE_STRONG,
             "%s was given a handle that has been freed already", function);
}

void neap_handle_set(neap_mutator *mutator, neap_handle *handle, void *object) {
  require_live(mutator, handle, "neap_handle_set");
  np_changes_note(&mutator->heap->collector->changes, NP_CHANGE_HANDLE);
  np_tsan_release(handle);
  np_log_word(mutator, np_handle_exchange(mutator->heap, handle, (uintptr_t)object));
}

void neap_handle_free(neap_mutator *mutator, neap_handle *handle) {
  if (!handle)
    return;
  require_live(mutator, handle, "neap_handle_free");
  np_changes_note(&mutator->heap->collector->changes, NP_CHANGE_HANDLE);
  np_log_word(mutator, NP_GET(handle->word));
  np_handle_give(mutator, handle);
}

bool neap_finalizer_add(neap_mutator *mutator, void *object) {
  np_require_running(mutator, "neap_finalizer_add");
  if (!np_side_tables_open(mutator->heap) || !np_pool_want_tables(mutator->heap, NP_FOR_FINALIZERS))
    return false;
  np_watch_the_clock(mutator->heap);
  return np_finalizers_add(&mutator->heap->collector->finalizers, mutator, (uintptr_t)object);
}

bool neap_finalizer_cancel(neap_mutator *mutator, void *object) {
  np_require_running(mutator, "neap_finalizer_cancel");
  np_collector *collector = mutator->heap->collector;
  bool any = false;
  for (; np_finalizers_cancel_one(&collector->finalizers, mutator, (uintptr_t)object); any = true)
    np_charge(mutator, 2 * sizeof(neap_handle)); /* only a cycle frees the registration */
  if (any) {                                     /* one that was queued was a root */
    np_changes_note(&collector->changes, NP_CHANGE_HANDLE);
    np_log_word(mutator, (uintptr_t)object);
  }
  return any;
}

void *neap_finalizer_next(neap_mutator *mutator) {
  np_require_running(mutator, "neap_finalizer_next");
  np_finalizers *finalizers = &mutator->heap->collector->finalizers;
  void *object = NULL;
  /* One that was cancelled must not look like the end. */
  for (neap_handle *handle; !object && (handle = np_finalizers_dequeue(finalizers, mutator));) {
    object = neap_handle_get(handle);
    neap_handle_free(mutator, handle);
  }
  return object;
}

int neap_finalizer_fd(neap_heap *heap) {
  np_finalizers *finalizers = &heap->collector->finalizers;
  np_lock(&finalizers->lock);
  if (finalizers->beacon < 0) {
    finalizers->beacon = np_beacon_open();
    if (finalizers->queue.count > 0)
      np_beacon_set(finalizers->beacon, true);
  }
  int beacon = finalizers->beacon;
  np_unlock(&finalizers->lock);
  return beacon;
}

static void *queue_all_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_finalizer_queue_all");
  np_collect(mutator, (np_plan){NP_FULL, NP_GIVE_SURPLUS, "queue all finalizers", true});
  return NULL;
}

void neap_finalizer_queue_all(neap_mutator *mutator) {
  np_capture(mutator, 0, 0, 0, 0, queue_all_body);
}
