#include "collector/running.h"

#include "collector/collector.h"
#include "collector/idle.h"
#include "runtime/os/clock.h"

#define LONGEST_AMENDS (10 * NP_MILLISECOND)

enum { CONTINUOUS_CYCLES_PER_FULL = 8 };

static const char squeezing[] = "other heaps";

/* What the pacer and the options ask for, apart from any request. */
static np_plan due_plan(neap_heap *heap, bool nested) NP_HOLDS(np_collector_lock) {
  const np_collector *collector = heap->collector;
  np_verdict verdict = np_ledger_judge(heap);
  if (verdict.due != NP_NOTHING_DUE)
    return np_plan_for(verdict.due == NP_FULL_DUE ? NP_FULL : NP_EDEN, NP_GIVE_SURPLUS,
                       verdict.cause);
  bool may_start = NP_GET(collector->automatic) && !nested;
  if (may_start && NP_GET(collector->stake.squeezed))
    return np_reducing_plan(squeezing);
  bool continues = may_start && heap->options.continuous && collector->staffing == NP_THREADED;
  return np_plan_for(NP_EDEN, NP_GIVE_SURPLUS, continues ? "continuous" : NULL);
}

np_plan np_choose_plan(neap_heap *heap, bool nested) {
  const np_collector *collector = heap->collector;
  const np_plan *wanted = collector->wanted;
  np_plan plan = due_plan(heap, nested);
  if (wanted[NP_EDEN].cause && plan.scope == NP_EDEN)
    plan = wanted[NP_EDEN];
  if (wanted[NP_FULL].cause && !nested)
    plan = wanted[NP_FULL];
  /* Tidying goes alone if it gives back more, or an ordinary cycle would pass for a reduction. */
  if (wanted[NP_NO_SCOPE].cause && !nested &&
      (!plan.cause || wanted[NP_NO_SCOPE].give_back > plan.give_back))
    plan = wanted[NP_NO_SCOPE];
  if (plan.scope == NP_EDEN &&
      (!heap->options.generational || (heap->options.continuous && !nested &&
                                       collector->started % CONTINUOUS_CYCLES_PER_FULL == 0)))
    plan.scope = NP_FULL;
  if (collector->stopping || NP_GET(collector->forbidden) || (nested && plan.scope != NP_EDEN))
    plan.cause = NULL;
  return plan;
}

bool np_accept_plan(neap_heap *heap, bool nested, np_cycle *cycle) {
  np_collector *collector = heap->collector;
  NP_SET(collector->eden_may_be_wanted, false);
  np_plan plan = np_choose_plan(heap, nested);
  if (!plan.cause)
    return false;
  for (np_scope scope = 0; scope <= NP_NO_SCOPE; scope++)
    if (np_plan_covers(plan, scope, collector->wanted[scope].give_back))
      collector->wanted[scope] = (np_plan){0};
  if (plan.scope != NP_NO_SCOPE)
    collector->last_give_back = plan.give_back;
  if (np_plan_reduces(plan))
    NP_SET(collector->stake.squeezed, false);
  *cycle = (np_cycle){.heap = heap, .plan = plan, .ticket = ++collector->started};
  return true;
}

void np_conclude(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  np_cycle_step(cycle);
  if (np_plan_reduces(cycle->plan) && cycle->plan.cause != squeezing)
    np_commons_withdraw(&collector->stake);
  np_lock_collector(collector);
  for (np_scope scope = 0; scope <= NP_NO_SCOPE; scope++)
    for (np_give_back level = 0; np_plan_covers(cycle->plan, scope, level); level++)
      collector->finished[scope][level] = np_max(collector->finished[scope][level], cycle->ticket);
  np_idle_note_cycle(cycle);
  NP_ADD(collector->cycles_ended, 1);
  np_unlock_collector(collector);
  np_wake_all(&collector->progress);
}

static void step_until(np_cycle *cycle, np_phase phase) {
  while (np_cycle_phase(cycle) != phase)
    np_cycle_step(cycle);
}

void np_run_stopped(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  np_collector *collector = stopped->heap->collector;
  NP_SET(collector->owes_pause, NP_GET(collector->forbidden) && cycle->plan.scope == NP_FULL);
  if (NP_GET(collector->owes_pause))
    return;
  cycle->stopped = stopped;
  step_until(cycle, NP_PHASE_RETIRE);
}

/* Between two steps of a full collection's marking, which then gets half as long again to itself.
 * So edens cannot starve it. */
static void serve_nested_eden(np_cycle *full) {
  np_collector *collector = full->heap->collector;
  if (!NP_GET(collector->eden_may_be_wanted))
    return;
  uint64_t start_ns = np_now();
  np_cycle eden;
  np_lock_collector(collector);
  bool wanted = np_accept_plan(full->heap, true, &eden);
  np_unlock_collector(collector);
  if (!wanted)
    return;
  step_until(&eden, NP_PHASE_RETIRE);
  np_conclude(&eden);
  uint64_t end_ns = np_now();
  full->interruptible_ns = end_ns + (end_ns - start_ns) / 2;
}

np_outcome np_run_cycle(np_cycle *cycle) {
  if (cycle->suspended_ns) /* it gets as long again, so forks cannot starve it */
    cycle->suspendable_ns = np_now() + np_min(np_now() - cycle->suspended_ns, LONGEST_AMENDS);
  cycle->suspended_ns = 0;
  if (np_cycle_phase(cycle) == NP_PHASE_IDLE)
    np_cycle_step(cycle);
  if (cycle->heap->no_barriers && !cycle->heap->options.track_writes) {
    np_cycle_count_pause(
        cycle,
        np_world_pause(cycle->heap, &(np_pause){"collection", np_run_stopped, NULL, cycle, false}));
    if (np_cycle_phase(cycle) != NP_PHASE_RETIRE) /* it was forbidden */
      return NP_SUSPENDED;
  }
  while (np_cycle_phase(cycle) != NP_PHASE_RETIRE) {
    if (cycle->plan.scope == NP_FULL && np_cycle_phase(cycle) == NP_PHASE_MARK)
      serve_nested_eden(cycle);
    np_cycle_step(cycle);
    if (np_cycle_should_suspend(cycle)) {
      cycle->suspended_ns = np_now();
      return NP_SUSPENDED;
    }
    if (np_cycle_should_make_way(cycle))
      return NP_MADE_WAY;
  }
  np_conclude(cycle);
  return NP_ENDED;
}

void np_finish_open_cycle(neap_heap *heap) {
  np_cycle *cycle = &heap->collector->cycle;
  cycle->deadline_ns = cycle->slice_end_ns = 0;
  if (np_heap_phase(heap, NP_FULL) != NP_PHASE_IDLE)
    np_run_cycle(cycle);
}
