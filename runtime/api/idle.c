#include "runtime/api/idle.h"

#include "collector/collector.h"
#include "collector/schedule.h"
#include "runtime/os/clock.h"

static void *survey_blocked(void *context) {
  neap_heap *heap = context;
  np_take_turn(heap);
  np_change_set changes = np_changes_survey(heap, &heap->collector->changes);
  np_end_turn(heap);
  return (void *)(uintptr_t)changes;
}

np_reducer_decision np_consult_reducer(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_lock_collector(heap->collector);
  np_reducer_decision decision = np_idle_look(heap);
  np_unlock_collector(heap->collector);
  if (decision.action != NP_SURVEY)
    return decision;
  /* The world cannot stop during a deferral, so then anything may have changed. */
  np_change_set changes =
      mutator->defer_depth > 0
          ? np_change(NP_CHANGE_KINDS) - 1
          : (np_change_set)(uintptr_t)np_world_blocking(mutator, survey_blocked, heap);
  np_lock_collector(heap->collector);
  decision = np_idle_surveyed(heap, decision, changes);
  np_unlock_collector(heap->collector);
  if (!changes) /* nothing can die until the program runs, and then it calls again */
    decision.next_look_ns = NP_NEVER;
  return decision;
}
