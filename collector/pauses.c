#include "collector/pauses.h"

#include "collector/barrier.h"
#include "collector/condemn.h"
#include "sweeper/sweeper.h"

enum { END_BUDGET = 2048 }; /* bytes of marking */

/* Nothing is condemned yet, so roots are copied raw. */
typedef struct {
  neap_visitor visitor;
  np_copier copier;
  const np_auditor *verifier;
} root_copier;

static void copy_root(neap_visitor *visitor, size_t offset) {
  root_copier *roots = (root_copier *)visitor;
  if (roots->verifier)
    roots->verifier->at_root(roots->copier.tracer->heap, offset);
  roots->copier.visitor.found(&roots->copier.visitor, offset);
}

static void flush_logs(const neap_heap *heap) {
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    np_log_flush(mutator);
}

static void set_marking(neap_heap *heap, np_scope scope, bool marking) {
  heap->marking[scope] = marking;
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    np_mutator_set_barrier(mutator);
}

void np_pause_start(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_tracer *tracer = &collector->tracers[cycle->scope];

  flush_logs(heap); /* what a full collection logged must not keep young garbage alive */
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    np_mutator_close_runs(mutator, &cycle->young);
  np_list_splice(heap->space.blocks, &cycle->young, &heap->world.orphaned_young);
  cycle->charged_bytes = NP_GET(heap->counters.charged_bytes);
  cycle->external_added_bytes = NP_GET(heap->counters.external_added_bytes);
  cycle->watched = np_finalizers_take(stopped, &collector->finalizers, cycle->scope);
  NP_SET(collector->overdue_doomed, NP_GET(heap->sweeper->doomed_queued));
  if (cycle->level == NP_LEVEL_REDUCE)
    heap->world.stirred = false;

  tracer->epoch = ++heap->epoch;
  tracer->oldest_epoch = collector->tracers[heap->marking[NP_FULL] ? NP_FULL : cycle->scope].epoch;
  NP_SET(tracer->marked_bytes, 0);
  set_marking(heap, cycle->scope, true);

  root_copier roots = {{.decoder = &heap->space.decoder, .found = copy_root},
                       np_copier_for(tracer),
                       np_auditor_in(heap, NP_VERIFIER)};
  np_roots_visit(stopped, &roots.visitor);
  np_copier_finish(&roots.copier);
  if (roots.verifier) {
    cycle->young_bytes = np_condemn(heap, cycle->scope, &cycle->young);
    cycle->condemned = true;
    roots.verifier->at_snapshot(stopped, cycle->scope);
  }
}

void np_pause_end_marking(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_tracer *tracer = &collector->tracers[cycle->scope];

  flush_logs(heap);
  np_marker marker;
  if (np_marker_join(&marker, tracer, true)) {
    np_marker_work(&marker, END_BUDGET);
    np_marker_leave(&marker);
  }
  cycle->marked = np_tracer_close(tracer);
  if (!cycle->marked)
    return;

  set_marking(heap, cycle->scope, false);
  NP_SET(collector->weak.clearing[cycle->scope], true);
  NP_SET(collector->weak.resolving_epoch, tracer->epoch);
  collector->weak.may_revive = cycle->watched.count > 0;
  const np_auditor *verifier = np_auditor_in(heap, NP_VERIFIER);
  if (verifier)
    verifier->at_marked(stopped, cycle->scope);
}

void np_pause_unlink(const np_stopped_world *stopped, void *context) {
  np_unlink_empty_blocks(stopped, &((np_cycle *)context)->unlinking);
}
