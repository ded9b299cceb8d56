#include "collector/pauses.h"

#include "collector/collector.h"
#include "collector/condemn.h"
#include "collector/handover.h"

enum { END_BUDGET = 2048 }; /* bytes of marking */

static void begin_counting(const np_stopped_world *stopped, np_cycle *cycle) {
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_mark_queue *queue = &collector->queues[cycle->plan.scope];
  cycle->queued_bytes = NP_GET(collector->finalizers.queued_bytes);
  if (np_plan_reduces(cycle->plan)) {
    heap->world.stirred = false;
    np_changes_reset(stopped, &collector->changes);
  }
  queue->epoch = heap->epoch;
  queue->oldest_epoch =
      collector->queues[np_heap_logs(heap, NP_FULL) ? NP_FULL : cycle->plan.scope].epoch;
  np_mark_queue_reset(queue);
  if (collector->guest)
    collector->guest->at_start();
}

void np_pause_take_snapshot(const np_stopped_world *stopped, np_cycle *cycle, bool is_first) {
  neap_heap *heap = stopped->heap;
  cycle->charged_bytes = NP_GET(heap->counters.charged_bytes);
  cycle->external_added_bytes = NP_GET(heap->counters.external_added_bytes);
  np_handle_list watched =
      np_finalizers_take(stopped, &heap->collector->finalizers, cycle->plan.scope);
  np_handle_splice(&cycle->watched, &watched);
  heap->epoch++;
  NP_SET(heap->collector->owes_pause, false);
  if (is_first)
    begin_counting(stopped, cycle);
  np_phase_enter(heap->phases, cycle->plan.scope, NP_PHASE_CONDEMN, stopped);
  np_handover_begin(stopped, cycle);
}

void np_pause_start(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_mark_queue_set_access(&heap->collector->queues[cycle->plan.scope], NP_BY_SNAPSHOT);
  np_pause_take_snapshot(stopped, cycle, true);
  const np_auditor *verifier = np_auditor_in(heap, NP_VERIFIER);
  if (verifier) {
    cycle->young_bytes = np_condemn(heap, cycle->plan.scope, &cycle->young);
    verifier->at_snapshot(stopped, cycle->plan.scope);
    np_phase_enter(heap->phases, cycle->plan.scope, NP_PHASE_SEED, stopped);
  }
}

void np_pause_end_marking(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_mark_queue *queue = &collector->queues[cycle->plan.scope];

  np_marker marker;
  if (np_marker_join(&marker, queue, true)) {
    np_marker_work(&marker, END_BUDGET);
    np_count_pause_work(stopped, marker.cost / 8);
    np_marker_leave(&marker);
  }
  if (np_mark_queue_close(stopped, queue))
    np_pause_after_marking(stopped, cycle);
}

bool np_pause_after_marking(const np_stopped_world *stopped, np_cycle *cycle) {
  np_collector *collector = stopped->heap->collector;
  collector->weak.revival = np_forecast_outlook(
      &cycle->forecast, &collector->queues[cycle->plan.scope], cycle->watched.count > 0);
  const np_auditor *verifier = np_auditor_in(stopped->heap, NP_VERIFIER);
  if (verifier)
    verifier->at_marked(stopped, cycle->plan.scope);
  return collector->guest && collector->guest->at_marked();
}

void np_pause_unlink(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  np_unlink_empty_blocks(stopped, cycle->plan.give_back, &cycle->unlinking);
}
