#include "sweeper/sweeper.h"

#include "runtime/os/report.h"
#include "sweeper/destructors.h"
#include "sweeper/retire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool np_sweeper_create(neap_heap *heap, void (*on_emptied)(neap_heap *), neap_error *error) {
  np_sweeper *sweeper = aligned_alloc(_Alignof(np_sweeper), sizeof *sweeper);
  if (!sweeper)
    return np_fail(error, ENOMEM, "no memory for the heap's sweeper");
  memset(sweeper, 0, sizeof *sweeper);
  heap->sweeper = sweeper;
  sweeper->on_emptied = on_emptied;
  np_mutex_init(&sweeper->lock);
  np_worker_init(&sweeper->releaser, "neap-sweeper", np_releaser_step, heap);
  np_worker_init(&sweeper->destroyer, "neap-destroyer", np_destroyer_step, heap);
  if (!np_pool_init(heap, &sweeper->pool))
    return np_fail_system(error, errno, "cannot map memory for the heap");
  return !heap->options.concurrent || np_worker_start(&sweeper->releaser, error);
}

void np_sweeper_destroy(neap_heap *heap) {
  np_sweeper *sweeper = heap->sweeper;
  if (!sweeper)
    return;
  np_worker_poke(&sweeper->destroyer);
  np_worker_stop(&sweeper->destroyer);
  np_worker_stop(&sweeper->releaser);
  free(sweeper);
}

bool np_sweeper_expect_destructors(neap_heap *heap, neap_error *error) {
  return !heap->options.concurrent || np_worker_start(&heap->sweeper->destroyer, error);
}

void np_sweeper_pause(neap_heap *heap) {
  np_worker_pause(&heap->sweeper->destroyer);
  np_worker_pause(&heap->sweeper->releaser);
}

void np_sweeper_lock_for_fork(neap_heap *heap) {
  np_lock(&heap->sweeper->destroyer.lock);
  np_lock(&heap->sweeper->releaser.lock);
}

void np_sweeper_unlock_after_fork(neap_heap *heap, bool in_child) {
  if (in_child)
    np_readers_forget_others(heap);
  np_worker_unlock_after_fork(&heap->sweeper->releaser, in_child);
  np_worker_unlock_after_fork(&heap->sweeper->destroyer, in_child);
}

void np_sweeper_resume(neap_heap *heap) {
  np_worker_resume(&heap->sweeper->destroyer);
  np_worker_resume(&heap->sweeper->releaser);
}
