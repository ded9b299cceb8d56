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
  np_worker_init(&reclaimer->releaser, "neap-releaser", np_releaser_step, heap);
  np_worker_init(&reclaimer->destroyer, "neap-destroyer", np_destroyer_step, heap);
  if (!np_pool_init(heap, &reclaimer->pool))
    return np_fail_system(error, errno, "cannot map memory for the heap");
  return !heap->options.concurrent || np_worker_start(&reclaimer->releaser, error);
}

void np_reclaimer_destroy(neap_heap *heap) {
  np_reclaimer *reclaimer = heap->reclaimer;
  if (!reclaimer)
    return;
  np_worker_poke(&reclaimer->destroyer);
  np_worker_stop(&reclaimer->destroyer);
  np_worker_stop(&reclaimer->releaser);
  free(reclaimer);
}

bool np_reclaimer_expect_destructors(neap_heap *heap, neap_error *error) {
  return !heap->options.concurrent || np_worker_start(&heap->reclaimer->destroyer, error);
}

void np_reclaimer_pause(neap_heap *heap) {
  np_worker_pause(&heap->reclaimer->destroyer);
  np_worker_pause(&heap->reclaimer->releaser);
}

void np_reclaimer_lock_for_fork(neap_heap *heap) NP_LOCKING_UNCHECKED {
  np_lock(&heap->reclaimer->destroyer.lock);
  np_lock(&heap->reclaimer->releaser.lock);
}

void np_reclaimer_unlock_after_fork(neap_heap *heap, bool in_child) NP_LOCKING_UNCHECKED {
  if (in_child)
    np_readers_forget_others(heap);
  np_worker_unlock_after_fork(&heap->reclaimer->releaser, in_child);
  np_worker_unlock_after_fork(&heap->reclaimer->destroyer, in_child);
}

void np_reclaimer_resume(neap_heap *heap) {
  np_worker_resume(&heap->reclaimer->destroyer);
  np_worker_resume(&heap->reclaimer->releaser);
}
