#include "collector/schedule.h"

#include "collector/collector.h"
#include "collector/idle.h"
#include "collector/ledger.h"
#include "runtime/heap/holdouts.h"
#include "runtime/os/clock.h"
#include "sweeper/reclaimer.h"
#include "sweeper/retire.h"

#define LONGEST_AMENDS (10 * NP_MILLISECOND)

enum { CONTINUOUS_CYCLES_PER_FULL = 8, MOST_NESTED_CYCLES = 3 };

/* What the pacer and the options ask for, apart from any request. */
static np_plan due_plan(neap_heap *heap, bool nested) NP_HOLDS(np_collector_lock) {
  const np_collector *collector = heap->collector;
  np_verdict verdict = np_ledger_judge(heap);
  if (verdict.due != NP_NOTHING_DUE)
    return np_plan_for(verdict.due == NP_FULL_DUE ? NP_FULL : NP_EDEN, NP_GIVE_SURPLUS,
                       verdict.cause);
  bool continues = heap->options.continuous && collector->thread.started && !nested;
  return np_plan_for(NP_EDEN, NP_GIVE_SURPLUS, continues ? "continuous" : NULL);
}

/* The plan for the next cycle, whose cause is NULL if none is wanted. Only an
 * eden can be `nested` in a full collection. */
static np_plan choose_plan(neap_heap *heap, bool nested) NP_HOLDS(np_collector_lock) {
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
  if (collector->stopping || (nested && plan.scope != NP_EDEN))
    plan.cause = NULL;
  return plan;
}

/* With the turn held. False if no cycle is wanted. */
static bool accept_plan(neap_heap *heap, bool nested, np_cycle *cycle) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  NP_SET(collector->eden_may_be_wanted, false);
  np_plan plan = choose_plan(heap, nested);
  if (!plan.cause)
    return false;
  for (np_scope scope = 0; scope <= NP_NO_SCOPE; scope++)
    if (np_plan_covers(plan, scope, collector->wanted[scope].give_back))
      collector->wanted[scope] = (np_plan){0};
  if (plan.scope != NP_NO_SCOPE)
    collector->last_give_back = plan.give_back;
  *cycle = (np_cycle){.heap = heap, .plan = plan, .ticket = ++collector->started};
  return true;
}

/* Takes the last step, and honours the tickets. */
static void conclude(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  np_cycle_step(cycle);
  np_lock_collector(collector);
  for (np_scope scope = 0; scope <= NP_NO_SCOPE; scope++)
    for (np_give_back level = 0; np_plan_covers(cycle->plan, scope, level); level++)
      collector->finished[scope][level] = np_max(collector->finished[scope][level], cycle->ticket);
  np_idle_note_cycle(cycle);
  NP_ADD(collector->cycles_ended, 1);
  np_unlock_collector(collector);
  np_wake_all(&collector->progress);
}

static void pass_turn(np_collector *collector) NP_HOLDS(np_collector_lock) {
  collector->turn++;
  np_wake_all(&collector->progress);
}

static void step_until(np_cycle *cycle, np_phase phase) {
  while (np_cycle_phase(cycle) != phase)
    np_cycle_step(cycle);
}

static void run_stopped(const np_stopped_world *stopped, void *context) {
  np_cycle *cycle = context;
  cycle->stopped = stopped;
  step_until(cycle, NP_PHASE_RETIRE);
}

static void conclude_stopped(void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = cycle->heap;
  np_cycle_count_pause(cycle, heap->world.last_pause_ns);
  conclude(cycle);
  /* With no mutator running, the next cycle would be conducted from in here, and so would the one
   * after that. A thread serves a few; a stream of requests is left to whoever makes the next. */
  static _Thread_local unsigned nesting;
  if (nesting == MOST_NESTED_CYCLES) {
    np_lock_collector(heap->collector);
    pass_turn(heap->collector);
    NP_SET(heap->collector->look_at, 0);
    np_unlock_collector(heap->collector);
    return;
  }
  nesting++;
  np_end_turn(heap);
  nesting--;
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
  bool wanted = accept_plan(full->heap, true, &eden);
  np_unlock_collector(collector);
  if (!wanted)
    return;
  step_until(&eden, NP_PHASE_RETIRE);
  conclude(&eden);
  uint64_t end_ns = np_now();
  full->interruptible_ns = end_ns + (end_ns - start_ns) / 2;
}

/* False if it suspended the cycle. That then gets as long again, so forks cannot starve it. */
static bool run_on_this_thread(np_cycle *cycle) {
  if (cycle->suspended_ns)
    cycle->suspendable_ns = np_now() + np_min(np_now() - cycle->suspended_ns, LONGEST_AMENDS);
  np_cycle_step(cycle);
  if (cycle->heap->no_barriers)
    np_cycle_count_pause(cycle, np_world_pause(cycle->heap, &(np_pause){"collection", run_stopped,
                                                                        NULL, cycle, false}));
  while (np_cycle_phase(cycle) != NP_PHASE_RETIRE) {
    if (cycle->plan.scope == NP_FULL && np_cycle_phase(cycle) == NP_PHASE_MARK)
      serve_nested_eden(cycle);
    if (np_cycle_should_suspend(cycle)) {
      cycle->suspended_ns = np_now();
      return false;
    }
    np_cycle_step(cycle);
  }
  conclude(cycle);
  return true;
}

void np_finish_suspended_cycle(neap_heap *heap) {
  np_lock_collector(heap->collector);
  bool suspended = heap->collector->suspended;
  np_unlock_collector(heap->collector);
  if (suspended)
    run_on_this_thread(&heap->collector->cycle);
}

void np_summon(neap_heap *heap) {
  np_collector *collector = heap->collector;
  bool is_news = !NP_GET(collector->eden_may_be_wanted);
  NP_SET(collector->eden_may_be_wanted, true);
  if (collector->dormant && !collector->stopping)
    (void)np_collector_start(heap, NULL); /* without the thread, cycles stop the world */
  if (collector->stopping || collector->thread.started) {
    np_unlock_collector(collector);
    np_wake_all(&collector->summons);
    if (is_news) {
      np_note_waking(heap);
      np_recall_collector(heap);
    }
    return;
  }
  bool resumes = collector->suspended;
  bool launch = collector->turn == collector->next_turn &&
                (resumes || accept_plan(heap, false, &collector->cycle));
  collector->next_turn += launch;
  collector->suspended &= !launch;
  np_unlock_collector(collector);
  if (launch) {
    if (!resumes)
      np_cycle_step(&collector->cycle);
    np_world_post(
        heap, &(np_pause){"collection", run_stopped, conclude_stopped, &collector->cycle, false});
  }
}

uint64_t np_request(neap_heap *heap, np_plan request) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  np_plan_request(collector->wanted, request);
  uint64_t ticket = collector->started + 1;
  np_summon(heap);
  return ticket;
}

void np_request_tidying(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  np_plan_request(collector->wanted,
                  np_plan_for(NP_NO_SCOPE, collector->last_give_back, "destructors"));
  np_summon(heap);
}

/* A cycle that does not end may be waiting for a thread that never stops. */
static void wait_for_progress(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (np_wait(&collector->progress, &collector->lock, np_now() + NP_SECOND))
    return;
  np_unlock_collector(collector);
  np_holdouts_complain(heap);
  np_lock_collector(collector);
}

static void wait_for_turn(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  for (uint64_t mine = heap->collector->next_turn++; heap->collector->turn != mine;)
    wait_for_progress(heap);
}

void np_take_turn(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_begin_stall(heap);
  np_lock_collector(collector);
  for (wait_for_turn(heap); collector->suspended; wait_for_turn(heap)) {
    pass_turn(collector);
    np_summon(heap);
    np_lock_collector(collector);
    if (collector->suspended)
      wait_for_progress(heap);
  }
  np_unlock_collector(collector);
  np_end_stall(heap);
}

void np_take_turn_for_fork(neap_heap *heap) {
  np_begin_stall(heap);
  np_lock_collector(heap->collector);
  NP_SET(heap->collector->fork_is_waiting, true);
  wait_for_turn(heap);
  np_unlock_collector(heap->collector);
  np_end_stall(heap);
}

void np_end_turn(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  pass_turn(collector);
  if (collector->dormant)
    np_unlock_collector(collector);
  else
    np_summon(heap);
}

/* Lets go of the lock during the cycle. */
static void serve(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  wait_for_turn(heap);
  if (collector->suspended || accept_plan(heap, false, &collector->cycle)) {
    if (heap->options.continuous && heap->options.generational &&
        collector->cycle.plan.scope == NP_FULL &&
        collector->cycle.plan.give_back == NP_GIVE_SURPLUS) {
      np_plan_request(collector->wanted, np_plan_for(NP_EDEN, NP_GIVE_SURPLUS, "continuous"));
      NP_SET(collector->eden_may_be_wanted, true);
    }
    np_unlock_collector(collector);
    bool ended = run_on_this_thread(&collector->cycle);
    np_lock_collector(collector);
    collector->suspended = !ended;
  }
  pass_turn(collector);
}

/* Lets go of the lock during a survey. */
static void consult_reducer(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  np_reducer_decision decision = np_idle_look(heap);
  if (decision.action != NP_SURVEY)
    return;
  wait_for_turn(heap);
  np_unlock_collector(collector);
  np_change_set changes = np_changes_survey(heap, &collector->changes);
  np_lock_collector(collector);
  pass_turn(collector);
  np_idle_surveyed(heap, decision, changes);
}

static void *collector_main(void *context) {
  neap_heap *heap = context;
  np_collector *collector = heap->collector;
  np_begin_slice();
  np_worker_rouse(&heap->reclaimer->destroyer);
  np_worker_rouse(&heap->reclaimer->releaser);
  np_lock_collector(collector);
  while (!collector->stopping) {
    if (!collector->suspended && np_now() >= collector->reducer_due_ns)
      consult_reducer(heap);
    else if (collector->suspended || choose_plan(heap, false).cause)
      serve(heap);
    else
      np_wait(&collector->summons, &collector->lock, collector->reducer_due_ns);
  }
  np_unlock_collector(collector);
  return NULL;
}

bool np_collector_start(neap_heap *heap, neap_error *error) {
  heap->collector->dormant = false;
  return np_thread_start(&heap->collector->thread, "neap-collector", collector_main, heap, error);
}

static void request_and_await(neap_heap *heap, np_plan request) {
  np_collector *collector = heap->collector;
  uint64_t ticket = np_request(heap, request);
  np_lock_collector(collector);
  while (collector->finished[request.scope][request.give_back] < ticket)
    if (!collector->thread.started && collector->turn == collector->next_turn) {
      np_summon(heap);
      np_lock_collector(collector);
    } else {
      wait_for_progress(heap);
    }
  np_unlock_collector(collector);
}

typedef struct {
  neap_heap *heap;
  np_plan request;
} collection;

static void *collect_blocked(void *context) {
  const collection *wanted = context;
  neap_heap *heap = wanted->heap;
  np_give_back give_back = wanted->request.give_back;
  np_reclaimer *reclaimer = heap->reclaimer;
  request_and_await(heap, wanted->request);
  np_worker_await(&reclaimer->destroyer, &reclaimer->doomed_done, NP_GET(reclaimer->doomed_queued));
  if (give_back == NP_GIVE_SURPLUS)
    return NULL;
  /* The cycle could not unlink blocks that had destructors to run, or that were being trimmed. */
  np_await_released(heap);
  request_and_await(heap, np_plan_for(NP_NO_SCOPE, give_back, "late empty blocks"));
  (give_back == NP_GIVE_EVERYTHING ? np_await_unpinned : np_await_pooled)(heap);
  return NULL;
}

void np_collect(neap_mutator *mutator, np_plan request) {
  if (mutator->defer_depth > 0) {
    np_request(mutator->heap, request);
  } else {
    np_begin_stall(mutator->heap);
    np_world_blocking(mutator, collect_blocked, &(collection){mutator->heap, request});
    np_end_stall(mutator->heap);
  }
}
