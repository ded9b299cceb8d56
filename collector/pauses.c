#include "collector/pauses.h"

#include "collector/barrier.h"
#include "collector/condemn.h"
#include "sweeper/sweeper.h"

/* Bytes of marking. Each mutator's share covers one log of entries that are all marked already. */
enum { END_BUDGET = 4096, END_BUDGET_PER_MUTATOR = 4096 };

/* Nothing is condemned yet, so roots are copied raw. */
typedef struct {
  neap_visitor visitor;
  np_tracer *tracer;
  const np_auditor *verifier;
  np_chunk *chunk;
} root_copier;

static void copy_root(neap_visitor *visitor, size_t offset) {
  root_copier *copier = (root_copier *)visitor;
  if (copier->verifier)
    copier->verifier->at_root(copier->tracer->heap, offset);
  if (!copier->chunk)
    copier->chunk = np_chunk_take(copier->tracer->chunks);
  if (!copier->chunk) {
    np_tracer_overflow(copier->tracer, np_entry_of(offset, NP_ENTRY_RAW));
    return;
  }
  copier->chunk->entries[copier->chunk->count++] = np_entry_of(offset, NP_ENTRY_RAW);
  if (copier->chunk->count == NP_CHUNK_ENTRIES) {
    np_tracer_publish(copier->tracer, copier->chunk);
    copier->chunk = NULL;
  }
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

  root_copier copier = {.visitor = {.decoder = &heap->space.decoder, .found = copy_root},
                        .tracer = tracer,
                        .verifier = np_auditor_in(heap, NP_VERIFIER)};
  np_roots_visit(stopped, &copier.visitor);
  if (copier.chunk)
    np_tracer_publish(tracer, copier.chunk);
  if (copier.verifier) {
    cycle->young_bytes = np_condemn(heap, cycle->scope, &cycle->young);
    cycle->condemned = true;
    copier.verifier->at_snapshot(stopped, cycle->scope);
  }
}

void np_pause_end_marking(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_tracer *tracer = &collector->tracers[cycle->scope];

  size_t budget = END_BUDGET;
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next) {
    budget += mutator->log[cycle->scope] ? END_BUDGET_PER_MUTATOR : 0;
    np_log_flush(mutator, tracer);
  }
  np_marker marker;
  if (np_marker_join(&marker, tracer, true)) {
    np_marker_work(&marker, budget);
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
