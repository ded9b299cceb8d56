#include "collector/rounds.h"

#include "collector/collector.h"
#include "collector/condemn.h"
#include "collector/handover.h"
#include "collector/pauses.h"
#include "collector/rescan.h"
#include "runtime/heap/probes.h"

enum { SLICE = 8 * 1024 }; /* bytes of marking between looks at the clock */

static np_mark_queue *queue_of(const np_cycle *cycle) {
  return &cycle->heap->collector->queues[NP_FULL];
}

/* In a pause. True if the caller has run out of work before the deadline. */
static bool mark_until(const np_cycle *cycle, uint64_t deadline_ns) {
  np_marker marker;
  np_marker_join(&marker, queue_of(cycle), false);
  bool more;
  do
    more = np_marker_work(&marker, SLICE) || np_rescan(&marker) || np_tracking_rescan(&marker);
  while (more && np_now() < deadline_ns);
  np_marker_leave(&marker);
  return !more;
}

void np_round_condemn(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  if (cycle->rounds.count == 1) {
    cycle->young_bytes = np_condemn(heap, NP_FULL, &cycle->young);
  } else {
    uint64_t bytes = np_condemn_more(heap, &cycle->young);
    cycle->young_bytes += bytes;
    NP_ADD(queue_of(cycle)->late_bytes, bytes);
  }
  np_phase_enter(heap->phases, NP_FULL, NP_PHASE_SEED, NULL);
}

void np_round_seed(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_mark_queue *queue = queue_of(cycle);
  bool is_first = cycle->rounds.count == 1;
  np_marker marker;
  np_marker_join(&marker, queue, false);
  np_handles_visit(heap, is_first ? 0 : heap->epoch - 1, &marker.visitor);
  np_marker_leave(&marker);
  if (is_first) {
    size_t bytes = np_ranges_read(&heap->collector->ranges, NULL, queue);
    np_count_roots(queue, marker.visitor.words + bytes / 8, 0);
  }
  np_phase_enter(heap->phases, NP_FULL, NP_PHASE_MARK, NULL);
  np_mark_queue_tell(queue); /* a mustered crew is waiting for that */
}

static void revive_in_pause(const np_cycle *cycle) {
  const np_guest *guest = cycle->heap->collector->guest;
  for (size_t i = 0; i < sizeof guest->revive / sizeof *guest->revive; i++) {
    np_marker marker;
    np_marker_join(&marker, queue_of(cycle), false);
    guest->revive[i](&marker.visitor);
    np_marker_leave(&marker);
    do
      mark_until(cycle, NP_NEVER);
    while (NP_GET(queue_of(cycle)->overflowed));
  }
}

/* Taking the roots costs the same in every attempt, and so does looking at what was taken. */
static void try_to_finish(const np_stopped_world *stopped, np_cycle *cycle, uint64_t began_ns) {
  np_mark_queue *queue = queue_of(cycle);
  const np_tracking *tracking = &stopped->heap->collector->tracking;
  np_rounds *rounds = &cycle->rounds;
  np_round_seed(cycle);
  uint64_t now_ns = np_now();
  uint64_t deadline_ns =
      tracking->watch.is_open
          ? now_ns + np_last_round_allowance(&rounds->convergence, now_ns - began_ns)
          : NP_NEVER;
  bool idle;
  do
    idle = mark_until(cycle, deadline_ns);
  while (idle && (np_mark_queue_await_work(queue) || NP_GET(queue->overflowed)));
  if (idle && np_mark_queue_close(stopped, queue)) {
    NP_ADD(stopped->heap->counters.untracked_collections, !tracking->watch.is_open);
    if (np_pause_after_marking(stopped, cycle))
      revive_in_pause(cycle);
    return;
  }
  rounds->convergence.given_up++;
  np_mark_queue_set_access(queue, NP_BESIDE_PROGRAM);
}

static void pause_for_round(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = stopped->heap;
  np_collector *collector = heap->collector;
  np_rounds *rounds = &cycle->rounds;
  uint64_t began_ns = np_now();
  if (NP_GET(collector->forbidden)) {
    NP_SET(collector->owes_pause, true);
    return;
  }
  np_pause_take_snapshot(stopped, cycle, ++rounds->count == 1);
  np_mark_queue_set_access(queue_of(cycle), !rounds->is_last                    ? NP_BESIDE_PROGRAM
                                            : collector->tracking.watch.is_open ? NP_CONDUCTOR_ONLY
                                                                                : NP_ALL_CELLS);
  const np_auditor *verifier = np_auditor_in(heap, NP_VERIFIER);
  if (rounds->is_last && rounds->count > 1)
    np_tracking_survey(stopped);
  if (rounds->is_last || verifier)
    np_round_condemn(cycle);
  if (verifier)
    verifier->at_snapshot(stopped, NP_FULL);
  if (rounds->is_last)
    try_to_finish(stopped, cycle, began_ns);
}

static void protect(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  if (!np_fault(NP_FAULT_LATE_PROTECTION))
    np_tracking_protect(cycle->heap);
  np_convergence_plan(&cycle->rounds.convergence, collector->tracking.written_pages,
                      collector->tracking.protected_pages);
  if (collector->tracking.watch.is_open)
    np_ranges_read(&collector->ranges, &collector->tracking.watch, queue_of(cycle));
}

void np_round_start(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  np_rounds *rounds = &cycle->rounds;
  if (cycle->stopped) { /* a forked child has inherited the cycle, and can start no thread */
    np_writes_close(&collector->tracking.watch);
    rounds->is_last = true;
    pause_for_round(cycle->stopped, cycle);
    return;
  }
  if (np_tracking_open(cycle) && !rounds->is_last)
    protect(cycle);
  bool stops = !collector->tracking.watch.is_open;
  rounds->is_last |= stops;
  if (stops)
    np_crew_muster(&collector->crew, heap);
  const char *purpose = stops               ? "collection"
                        : rounds->is_last   ? "end marking"
                        : rounds->count > 0 ? "round"
                                            : "start";
  np_step(NP_STEP_END_MARKING);
  np_cycle_count_pause(
      cycle, np_world_pause(heap, &(np_pause){purpose, pause_for_round, NULL, cycle, false}));
  if (np_fault(NP_FAULT_LATE_PROTECTION) && !rounds->is_last)
    np_tracking_protect(heap);
  if (stops)
    np_crew_stand_down(&collector->crew, heap);
  rounds->began_ns = rounds->resumed_ns = np_now();
}

bool np_round_should_brake(const np_cycle *cycle) {
  uint64_t run_ns = np_braking_of(&cycle->rounds.convergence).run_ns;
  return run_ns > 0 && !cycle->stopped && np_cycle_phase(cycle) == NP_PHASE_MARK &&
         np_now() >= cycle->rounds.resumed_ns + run_ns;
}

static void pause_to_brake(const np_stopped_world *stopped, void *context) {
  (void)stopped;
  const np_cycle *cycle = context;
  mark_until(cycle, np_now() + np_braking_of(&cycle->rounds.convergence).pause_ns);
}

void np_round_brake(np_cycle *cycle) {
  np_pause pause = {"slow the writers", pause_to_brake, NULL, cycle, false};
  np_cycle_count_pause(cycle, np_world_pause(cycle->heap, &pause));
  cycle->rounds.resumed_ns = np_now();
}

void np_round_end(np_cycle *cycle) {
  const np_collector *collector = cycle->heap->collector;
  const np_guest *guest = collector->guest;
  np_mark_queue *queue = queue_of(cycle);
  np_rounds *rounds = &cycle->rounds;
  NP_SET(queue->proven_bytes, np_live_at_once(queue, NP_GET(queue->marked_bytes)));
  /* After one that gave up, the pages that it found still count as written. And long ranges of
   * roots are protected only from the second on. */
  rounds->is_last = !rounds->is_last &&
                    np_convergence_judge(&rounds->convergence, np_now() - rounds->began_ns) &&
                    (rounds->count > 1 || collector->ranges.count == 0);
  if (guest)
    guest->after_round();
  np_phase_repeat(cycle->heap->phases);
}

void np_rounds_end(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  np_ranges_end(&collector->ranges, &collector->tracking.watch);
  np_tracking_end(cycle->heap);
}
