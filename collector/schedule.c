#include "collector/schedule.h"

#include "collector/collector.h"
#include "collector/running.h"
#include "runtime/heap/holdouts.h"
#include "runtime/os/clock.h"
#include "sweeper/reclaimer.h"
#include "sweeper/retire.h"

/* Another thread may forbid collection for a moment, or until this one has done something. */
#define BRIEF_BAN (100 * NP_MILLISECOND)

enum { MOST_NESTED_CYCLES = 3 };

void np_pass_turn(neap_heap *heap) {
  heap->collector->turn++;
  np_wake_all(&heap->collector->progress);
}

static void conclude_stopped(void *context) {
  np_cycle *cycle = context;
  neap_heap *heap = cycle->heap;
  np_cycle_count_pause(cycle, heap->world.last_pause_ns);
  if (np_cycle_phase(cycle) != NP_PHASE_RETIRE) { /* it was forbidden */
    np_lock_collector(heap->collector);
    heap->collector->suspended = true;
    np_unlock_collector(heap->collector);
    np_end_turn(heap);
    return;
  }
  np_conclude(cycle);
  /* With no mutator running, the next cycle would be conducted from in here, and so would the one
   * after that. A thread serves a few; a stream of requests is left to whoever makes the next. */
  static _Thread_local unsigned nesting;
  if (nesting == MOST_NESTED_CYCLES) {
    np_lock_collector(heap->collector);
    np_pass_turn(heap);
    NP_SET(heap->collector->look_at, 0);
    np_unlock_collector(heap->collector);
    return;
  }
  nesting++;
  np_end_turn(heap);
  nesting--;
}

/* Without a thread: posts the pause that is the cycle, if one is wanted and the turn is free. */
static void launch(neap_heap *heap) NP_UNLOCKS(np_collector_lock) {
  np_collector *collector = heap->collector;
  bool resumes = collector->suspended;
  bool launches =
      !collector->stopping && !NP_GET(collector->forbidden) && np_turn_is_free(collector) &&
      (resumes ? !collector->awaits_step : np_accept_plan(heap, false, &collector->cycle));
  collector->next_turn += launches;
  collector->suspended &= !launches;
  np_unlock_collector(collector);
  if (!launches)
    return;
  if (!resumes)
    np_cycle_step(&collector->cycle);
  np_world_post(
      heap, &(np_pause){"collection", np_run_stopped, conclude_stopped, &collector->cycle, false});
}

/* May let go of the lock meanwhile. */
static void hire(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  bool was_refused = collector->staffing == NP_THREADLESS;
  collector->staffing = np_worker_call(&collector->worker) ? NP_THREADED : NP_THREADLESS;
  if (collector->staffing == NP_THREADED || was_refused)
    return;
  np_unlock_collector(collector);
  np_warn(heap, "cannot start a thread, so collections stop the world until one can be started");
  np_lock_collector(collector);
}

void np_summon(neap_heap *heap) {
  np_collector *collector = heap->collector;
  bool is_news = !NP_GET(collector->eden_may_be_wanted);
  NP_SET(collector->eden_may_be_wanted, true);
  if (collector->stopping) {
    np_unlock_collector(collector);
    return;
  }
  /* A lane that has had a thread keeps one, so a call can fail only until the first succeeds. */
  bool is_called = collector->staffing == NP_THREADLESS
                       ? heap->options.concurrent && np_turn_is_free(collector)
                       : collector->staffing != NP_THREADED;
  if (is_called)
    hire(heap);
  if (collector->staffing == NP_THREADLESS) {
    launch(heap);
    return;
  }
  np_unlock_collector(collector);
  if (!is_called)
    (void)np_worker_call(&collector->worker);
  if (is_news) {
    np_note_waking(heap);
    np_recall_collector(heap);
  }
}

void np_lock_and_summon(neap_heap *heap) {
  np_lock_collector(heap->collector);
  np_summon(heap);
}

void np_start_watching_the_clock(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  NP_SET(collector->watches_clock, true);
  if (collector->staffing == NP_UNSTAFFED && heap->options.reducer)
    np_worker_call_at(&collector->worker, np_now());
  np_unlock_collector(collector);
}

uint64_t np_request(neap_heap *heap, np_plan request) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  np_plan_request(collector->wanted, request);
  uint64_t ticket = collector->started + 1;
  collector->awaits_step = false;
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

bool np_wait_for_collector(neap_heap *heap, uint64_t deadline_ns) {
  np_collector *collector = heap->collector;
  uint64_t ended = atomic_load(&heap->world.pauses_ended); /* first, so it leaves out that one */
  if (heap->world.halter && atomic_load(&heap->world.wanted)) {
    uint64_t turn = collector->turn;
    np_unlock_collector(collector);
    np_world_hurry(heap);
    np_lock_collector(collector);
    if (ended != NP_GET(heap->world.pauses_ended) || turn != collector->turn)
      return true;
  }
  return np_wait(&collector->progress, &collector->lock, deadline_ns);
}

/* A cycle that does not end may be waiting for a thread that never stops. */
static void wait_for_progress(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (np_wait_for_collector(heap,
                            np_now() + (NP_GET(collector->forbidden) ? BRIEF_BAN : NP_SECOND)))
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
    np_pass_turn(heap);
    collector->awaits_step = false;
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
  np_pass_turn(heap);
  if (collector->staffing == NP_UNSTAFFED || collector->staffing == NP_DORMANT)
    np_unlock_collector(collector);
  else
    np_summon(heap);
}

void np_forbid_collection(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  NP_SET(collector->forbidden, true);
  collector->ban_began_ns = np_now();
  np_unlock_collector(collector);
  np_wake_all(&collector->progress);
}

static uint64_t banned_ns(const np_collector *collector) NP_HOLDS(np_collector_lock) {
  return collector->past_bans_ns + np_now() - collector->ban_began_ns;
}

void np_allow_collection(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  collector->past_bans_ns = banned_ns(collector);
  NP_SET(collector->forbidden, false);
  if (NP_GET(collector->owes_pause) || np_choose_plan(heap, false).cause)
    np_summon(heap);
  else
    np_unlock_collector(collector);
}

static void request_and_await(neap_heap *heap, np_plan request) {
  np_collector *collector = heap->collector;
  uint64_t ticket = np_request(heap, request);
  np_lock_collector(collector);
  uint64_t patience_ns = collector->past_bans_ns + BRIEF_BAN;
  while (collector->finished[request.scope][request.give_back] < ticket &&
         !(NP_GET(collector->forbidden) && banned_ns(collector) >= patience_ns))
    if (collector->staffing == NP_THREADLESS && np_turn_is_free(collector) &&
        !NP_GET(collector->forbidden)) {
      collector->awaits_step = false;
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
