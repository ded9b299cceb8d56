/* The quiet end of a run: all that is dead must be gone, and the accounts must balance. */
#include "tsan/stress/stress.h"

#include <stdlib.h>

static void audit_all(worker *workers, audit_mode mode, size_t *counts) {
  for (size_t i = 0; i < run.settings.mutators; i++) {
    root_frame frame;
    begin_shift(&workers[i], &frame);
    audit_result result = audit(&workers[i], mode);
    end_shift(&workers[i], true);
    for (size_t kind = 0; counts && kind < KINDS; kind++)
      counts[kind] += result.counts[kind];
  }
}

/* The second collection frees what the finalizer queue was holding. */
static void settle(void) {
  worker self = {0};
  root_frame frame;
  begin_shift(&self, &frame);
  neap_collect(self.mutator, NEAP_FULL);
  drain_finalizers(&self);
  neap_collect(self.mutator, NEAP_FULL);
  end_shift(&self, true);
}

static void check_that_the_dead_are_gone(worker *workers) {
  size_t reachable[KINDS] = {0};
  audit_all(workers, AUDIT_SCRUB, NULL);
  settle();
  audit_all(workers, run.settings.precise ? AUDIT_EXACT : AUDIT_ROUTINE, reachable);
  check_board();
  if (!run.settings.precise)
    return;
  EXPECT_EQUAL(PEEK(run.owners_destroyed) + reachable[OWNER], PEEK(run.owners_made));
  EXPECT_EQUAL(PEEK(run.finalizers_run) + PEEK(run.finalizers_cancelled) + reachable[FINALIZABLE],
               PEEK(run.finalizers_added));
}

static void drop_everything(worker *workers) {
  for (size_t i = 0; i < run.settings.mutators; i++) {
    worker *self = &workers[i];
    root_frame frame;
    begin_shift(self, &frame);
    drop_roots(self, 1);
    audit(self, AUDIT_ROUTINE); /* frees the model */
    if (i + 1 == run.settings.mutators) {
      neap_handle_free(self->mutator, run.board);
      POKE(run.queued_all, true);
      neap_finalizer_queue_all(self->mutator);
      drain_finalizers(self);
      neap_handle_free(self->mutator, run.symbols);
    }
    end_shift(self, true);
  }
  EXPECT_EQUAL(PEEK(run.finalizers_run) + PEEK(run.finalizers_cancelled),
               PEEK(run.finalizers_added));
}

static void check_accounts(void) {
  neap_stats stats;
  neap_stats_read(run.heap, &stats);
  EXPECT_EQUAL(stats.live_bytes + stats.freed_bytes, stats.allocated_bytes);
  EXPECT_EQUAL(stats.live_bytes, 0);
  EXPECT_EQUAL(stats.external_bytes, 0);
  EXPECT_EQUAL(stats.unswept_bytes, 0);
  EXPECT_EQUAL(stats.retained_bytes, 0);
  EXPECT_EQUAL(stats.pooled_bytes, 0);
  EXPECT_EQUAL(stats.committed_bytes, 0);
  EXPECT_EQUAL(PEEK(run.owners_destroyed), PEEK(run.owners_made));
}

/* A thread that has only ever run this has no stale word on its stack, so the heap must empty even
 * if stacks are scanned. */
static void *empty_the_heap(void *unused) {
  neap_mutator *mutator = neap_attach(run.heap);
  EXPECT(mutator, "cannot attach");
  neap_collect(mutator, NEAP_REDUCE);
  neap_detach(mutator);
  return unused;
}

static void on_clean_stack(void *(*body)(void *)) {
  enum { STACK_BYTES = 4 << 20 };
  void *stack = zeroed_memory(STACK_BYTES); /* glibc would reuse a worker's */
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, STACK_BYTES);
  EXPECT(pthread_create(&thread, &attributes, body, NULL) == 0, "cannot start a thread");
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  free(stack);
}

void end_run(worker *workers) {
  detach_left_mutators();
  check_that_the_dead_are_gone(workers);
  drop_everything(workers);
  on_clean_stack(empty_the_heap);
  check_accounts();
  neap_heap_destroy(run.heap);
  close_side_heaps();
  EXPECT_EQUAL(PEEK(run.owners_destroyed), PEEK(run.owners_made));
  for (size_t i = 0; i < run.settings.mutators; i++)
    free_fibers(&workers[i]);
}
