#include "collector/job.h"

#include "collector/idle.h"
#include "collector/running.h"
#include "collector/schedule.h"
#include "sweeper/reclaimer.h"

#define SLICE NP_MILLISECOND

static bool accept(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (!np_accept_plan(heap, false, &collector->cycle))
    return false;
  if (heap->options.continuous && heap->options.generational && NP_GET(collector->automatic) &&
      collector->cycle.plan.scope == NP_FULL &&
      collector->cycle.plan.give_back == NP_GIVE_SURPLUS) {
    np_plan_request(collector->wanted, np_plan_for(NP_EDEN, NP_GIVE_SURPLUS, "continuous"));
    NP_SET(collector->eden_may_be_wanted, true);
  }
  return true;
}

/* Lets go of the lock during the cycle. False if it still needs the turn. */
static bool serve(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (np_heap_phase(heap, NP_FULL) == NP_PHASE_IDLE && !accept(heap))
    return true;
  collector->suspended = false;
  np_unlock_collector(collector);
  collector->cycle.slice_end_ns = np_now() + SLICE;
  np_outcome outcome = np_run_cycle(&collector->cycle);
  collector->cycle.slice_end_ns = 0;
  np_lock_collector(collector);
  collector->suspended = outcome == NP_SUSPENDED;
  return outcome != NP_MADE_WAY;
}

/* Lets go of the lock meanwhile. */
static void survey(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  np_unlock_collector(collector);
  np_change_set changes = np_changes_survey(heap, &collector->changes);
  np_lock_collector(collector);
  collector->survey = np_idle_surveyed(heap, collector->survey, changes);
}

static bool wants_turn(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (collector->suspended)
    return true;
  if (np_now() >= collector->reducer_due_ns)
    collector->survey = np_idle_look(heap);
  return collector->survey.action == NP_SURVEY || np_choose_plan(heap, false).cause;
}

/* If it has to wait for the turn, whoever ends the one before calls it again. */
static bool take_step(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (!collector->in_line) {
    if (collector->suspended && NP_GET(collector->owes_pause) && NP_GET(collector->forbidden))
      return false;
    if (!wants_turn(heap)) {
      np_worker_call_at(&collector->worker, collector->reducer_due_ns);
      return false;
    }
    collector->in_line = true;
    collector->place = collector->next_turn++;
  }
  if (collector->turn != collector->place)
    return false;
  if (collector->survey.action == NP_SURVEY)
    survey(heap);
  else if (!serve(heap))
    return true;
  collector->in_line = false;
  np_pass_turn(heap);
  return true;
}

bool np_collector_step(neap_heap *heap) {
  np_collector *collector = heap->collector;
  if (heap->sharing.fork_depth > 0) {
    np_worker_rouse(&heap->reclaimer->destroyer);
    np_worker_rouse(&heap->reclaimer->releaser);
  }
  np_lock_collector(collector);
  bool more = collector->staffing != NP_THREADLESS && !collector->stopping;
  if (more) {
    collector->staffing = NP_THREADED; /* an alarm or another heap may have called it first */
    more = take_step(heap);
  }
  np_unlock_collector(collector);
  return more;
}
