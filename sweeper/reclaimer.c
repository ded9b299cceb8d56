#include "sweeper/reclaimer.h"

#include "runtime/os/report.h"
#include "sweeper/destructors.h"
#include "sweeper/retire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool np_reclaimer_create(neap_heap *heap, void (*on_emptied)(neap_heap *), neap_error *error) {
  np_reclaimer *reclaimer = aligned_alloc(_Alignof(np_reclaimer), sizeof *reclaimer);
  if (!reclaimer)
    return np_fail(error, ENOMEM, "no memory for the heap's sweeper");
  memset(reclaimer, 0, sizeof *reclaimer);
  heap->reclaimer = reclaimer;
  reclaimer->on_emptied = on_emptied;
  np_mutex_init(&reclaimer->lock);
  np_worker_init(&reclaimer->releaser, NP_RELEASERS, np_releaser_step, heap);
  np_worker_init(&reclaimer->destroyer, NP_DESTROYERS, np_destroyer_step, heap);
  if (!np_pool_init(heap, &reclaimer->pool))
    return np_fail_system(error, errno, "cannot map memory for the heap");
  return !np_starts_threads_early(&heap->options) ||
         np_worker_start_thread(&reclaimer->releaser, error);
}

void np_reclaimer_destroy(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  if (!reclaimer)
    return;
  np_worker_stop(&reclaimer->releaser);
  np_worker_stop(&reclaimer->destroyer);
  int cancellation = np_cancellation_off();
  np_worker_poke(&reclaimer->destroyer);
  np_cancellation_restore(cancellation);
  free(reclaimer);
}

bool np_reclaimer_expect_destructors(neap_heap *heap, neap_error *error) {
  return !np_starts_threads_early(&heap->options) ||
         np_worker_start_thread(&heap->reclaimer->destroyer, error);
}

void np_reclaimer_pause(neap_heap *heap) {
  np_worker_pause(&heap->reclaimer->destroyer);
  np_worker_pause(&heap->reclaimer->releaser);
}

void np_reclaimer_leave_parent(neap_heap *heap) {
  np_readers_forget_others(heap);
  np_worker_leave_parent(&heap->reclaimer->releaser);
  np_worker_leave_parent(&heap->reclaimer->destroyer);
}

void np_reclaimer_resume(neap_heap *heap) {
  np_worker_resume(&heap->reclaimer->destroyer);
  np_worker_resume(&heap->reclaimer->releaser);
}
