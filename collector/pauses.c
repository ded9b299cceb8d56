#include "collector/pauses.h"

#include "collector/barrier.h"
#include "collector/condemn.h"
#include "runtime/heap/roster.h"

enum { END_BUDGET = 2048 }; /* bytes of marking */

/* Nothing is condemned yet, so roots are copied raw. */
typedef struct {
  neap_visitor visitor;
  np_copier copier;
  const np_auditor *verifier;
  np_changes *baseline; /* NULL unless the cycle reduces */
} root_copier;

static void copy_root(neap_visitor *visitor, size_t offset) {
  root_copier *roots = (root_copier *)visitor;
  if (roots->verifier)
    roots->verifier->at_root(roots->copier.queue->heap, offset);
  if (roots->baseline)
    np_changes_add_root(roots->baseline, visitor->root_kind, offset);
  roots->copier.visitor.found(&roots->copier.visitor, offset);
}

static void flush_logs(const neap_heap *heap) {
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    np_log_flush(mutator);
}

static void set_barriers(const neap_heap *heap) {
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    np_mutator_set_barrier(mutator);
}

void np_pause_start(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_mark_queue *queue = &collector->queues[cycle->plan.scope];

  flush_logs(heap); /* what a full collection logged must not keep young garbage alive */
  cycle->allocating_threads = np_roster_close_runs(heap, &cycle->young);
  if (cycle->plan.scope == NP_FULL)
    np_handles_recall(stopped);
  cycle->charged_bytes = NP_GET(heap->counters.charged_bytes);
  cycle->external_added_bytes = NP_GET(heap->counters.external_added_bytes);
  cycle->watched = np_finalizers_take(stopped, &collector->finalizers, cycle->plan.scope);
  cycle->queued_bytes = NP_GET(collector->finalizers.queued_bytes);
  if (np_plan_reduces(cycle->plan)) {
    heap->world.stirred = false;
    np_changes_reset(stopped, &collector->changes);
  }

  queue->epoch = ++heap->epoch;
  queue->oldest_epoch =
      collector->queues[np_heap_logs(heap, NP_FULL) ? NP_FULL : cycle->plan.scope].epoch;
  NP_SET(queue->marked_bytes, 0);
  NP_SET(queue->revived_bytes, 0);
  np_phase_enter(heap->phases, cycle->plan.scope, NP_PHASE_CONDEMN, stopped);
  set_barriers(heap);

  root_copier roots = {{.decoder = &heap->space.decoder, .found = copy_root},
                       np_copier_for(queue),
                       np_auditor_in(heap, NP_VERIFIER),
                       np_plan_reduces(cycle->plan) ? &collector->changes : NULL};
  np_roots_visit(stopped, &roots.visitor);
  np_copier_finish(&roots.copier);
  if (roots.verifier) {
    cycle->young_bytes = np_condemn(heap, cycle->plan.scope, &cycle->young);
    roots.verifier->at_snapshot(stopped, cycle->plan.scope);
    np_phase_enter(heap->phases, cycle->plan.scope, NP_PHASE_SEED, stopped);
  }
}

void np_pause_end_marking(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_mark_queue *queue = &collector->queues[cycle->plan.scope];

  flush_logs(heap);
  np_marker marker;
  if (np_marker_join(&marker, queue, true)) {
    np_marker_work(&marker, END_BUDGET);
    np_marker_leave(&marker);
  }
  if (!np_mark_queue_close(stopped, queue))
    return;

  set_barriers(heap);
  collector->weak.may_revive = cycle->watched.count > 0;
  const np_auditor *verifier = np_auditor_in(heap, NP_VERIFIER);
  if (verifier)
    verifier->at_marked(stopped, cycle->plan.scope);
}

void np_pause_unlink(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  np_unlink_empty_blocks(stopped, cycle->plan.give_back, &cycle->unlinking);
}
