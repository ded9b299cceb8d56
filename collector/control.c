#include "collector/control.h"

#include "collector/collector.h"
#include "collector/idle.h"
#include "collector/pacing.h"
#include "runtime/os/clock.h"
#include "sweeper/retire.h"
#include "sweeper/sweeper.h"

enum { CONTINUOUS_CYCLES_PER_FULL = 8, MOST_NESTED_CYCLES = 3 };

/* With the lock held. Sets the level, up to `most`, and the cause; false if nothing is wanted. */
static bool find_wanted(neap_heap *heap, np_level most, np_cycle *cycle) {
  const np_collector *collector = heap->collector;
  *cycle = (np_cycle){.heap = heap};
  for (np_level level = 0; level <= most; level++)
    if (collector->wanted[level]) {
      cycle->level = level;
      cycle->cause = collector->wanted[level];
    }
  np_verdict verdict = np_pacing_judge(heap);
  np_level due = verdict.due == NP_FULL_DUE ? NP_LEVEL_FULL : NP_LEVEL_EDEN;
  if (verdict.due != NP_NOTHING_DUE && due > cycle->level) {
    cycle->level = due;
    cycle->cause = verdict.cause;
  }
  if (heap->options.continuous && collector->thread.started && most > NP_LEVEL_EDEN &&
      cycle->level == NP_LEVEL_TIDY) {
    cycle->level = NP_LEVEL_EDEN;
    cycle->cause = "continuous";
  }
  if (cycle->level == NP_LEVEL_EDEN &&
      (!heap->options.generational ||
       (heap->options.continuous && collector->started % CONTINUOUS_CYCLES_PER_FULL == 0 &&
        most > NP_LEVEL_EDEN)))
    cycle->level = NP_LEVEL_FULL;
  return cycle->cause && cycle->level <= most && !collector->stopping;
}

/* With the lock and the turn held. */
static bool accept_wanted(neap_heap *heap, np_level most, np_cycle *cycle) {
  np_collector *collector = heap->collector;
  NP_SET(collector->eden_may_be_wanted, false);
  if (!find_wanted(heap, most, cycle))
    return false;
  for (np_level level = 0; level <= cycle->level; level++)
    collector->wanted[level] = NULL;
  cycle->ticket = ++collector->started;
  cycle->ends_reduction = collector->finished[NP_LEVEL_TIDY] < collector->reduction_end;
  if (cycle->level >= NP_LEVEL_FULL) {
    cycle->queue_all = collector->queue_all_wanted;
    collector->queue_all_wanted = false;
  }
  return true;
}

static void conclude(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  np_cycle_conclude(cycle);
  np_lock(&collector->lock);
  for (np_level level = 0; level <= cycle->level; level++)
    collector->finished[level] = np_max(collector->finished[level], cycle->ticket);
  np_idle_note_cycle(cycle);
  np_unlock(&collector->lock);
  np_wake_all(&collector->progress);
}

/* With the lock held. */
static void pass_turn(np_collector *collector) {
  collector->turn++;
  np_wake_all(&collector->progress);
}

static void run_stopped(const np_stopped_world *stopped, void *cycle) {
  np_cycle_run(cycle, stopped);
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
    np_lock(&heap->collector->lock);
    pass_turn(heap->collector);
    NP_SET(heap->collector->look_at, 0);
    np_unlock(&heap->collector->lock);
    return;
  }
  nesting++;
  np_end_turn(heap);
  nesting--;
}

static void run_on_this_thread(np_cycle *cycle) {
  np_cycle_prepare(cycle);
  if (cycle->heap->no_barriers)
    np_cycle_count_pause(
        cycle, np_world_pause(cycle->heap, &(np_pause){"collection", run_stopped, NULL, cycle}));
  else
    np_cycle_run(cycle, NULL);
  conclude(cycle);
}

void np_summon(neap_heap *heap) {
  np_collector *collector = heap->collector;
  NP_SET(collector->eden_may_be_wanted, true);
  if (collector->dormant && !collector->stopping)
    (void)np_collector_start(heap, NULL); /* without the thread, cycles stop the world */
  if (collector->stopping || collector->thread.started) {
    np_unlock(&collector->lock);
    np_wake_all(&collector->summons);
    return;
  }
  bool launch = collector->turn == collector->next_turn &&
                accept_wanted(heap, NP_LEVEL_REDUCE, &collector->cycle);
  collector->next_turn += launch;
  np_unlock(&collector->lock);
  if (launch) {
    np_cycle_prepare(&collector->cycle);
    np_world_post(heap,
                  &(np_pause){"collection", run_stopped, conclude_stopped, &collector->cycle});
  }
}

uint64_t np_request(neap_heap *heap, np_level level, const char *cause) {
  np_collector *collector = heap->collector;
  np_lock(&collector->lock);
  collector->wanted[level] = cause;
  uint64_t ticket = collector->started + 1;
  np_summon(heap);
  return ticket;
}

/* With the lock held. A cycle that does not end may be waiting for a thread that never stops. */
static void wait_for_progress(neap_heap *heap) {
  np_collector *collector = heap->collector;
  if (np_wait(&collector->progress, &collector->lock, np_now() + NP_SECOND))
    return;
  np_unlock(&collector->lock);
  np_world_complain(heap);
  np_lock(&collector->lock);
}

/* With the lock held. */
static void wait_for_turn(neap_heap *heap) {
  for (uint64_t mine = heap->collector->next_turn++; heap->collector->turn != mine;)
    wait_for_progress(heap);
}

void np_take_turn(neap_heap *heap) {
  np_lock(&heap->collector->lock);
  wait_for_turn(heap);
  np_unlock(&heap->collector->lock);
}

void np_end_turn(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_lock(&collector->lock);
  pass_turn(collector);
  if (collector->dormant)
    np_unlock(&collector->lock);
  else
    np_summon(heap);
}

void np_serve_nested_eden(neap_heap *heap) {
  np_collector *collector = heap->collector;
  if (!NP_GET(collector->eden_may_be_wanted))
    return;
  np_cycle eden;
  np_lock(&collector->lock);
  bool wanted = accept_wanted(heap, NP_LEVEL_EDEN, &eden);
  np_unlock(&collector->lock);
  if (wanted)
    run_on_this_thread(&eden);
}

/* With the lock held, apart from during the cycle. */
static void serve(neap_heap *heap) {
  np_collector *collector = heap->collector;
  wait_for_turn(heap);
  if (accept_wanted(heap, NP_LEVEL_REDUCE, &collector->cycle)) {
    if (heap->options.continuous && heap->options.generational &&
        collector->cycle.level == NP_LEVEL_FULL) {
      collector->wanted[NP_LEVEL_EDEN] = "continuous";
      NP_SET(collector->eden_may_be_wanted, true);
    }
    np_unlock(&collector->lock);
    run_on_this_thread(&collector->cycle);
    np_lock(&collector->lock);
  }
  pass_turn(collector);
}

static void *collector_main(void *context) {
  neap_heap *heap = context;
  np_collector *collector = heap->collector;
  np_worker_rouse(&heap->sweeper->destroyer);
  np_worker_rouse(&heap->sweeper->releaser);
  np_lock(&collector->lock);
  while (!collector->stopping) {
    np_cycle wanted;
    if (np_now() >= collector->reducer_due_ns)
      np_idle_look(heap);
    else if (find_wanted(heap, NP_LEVEL_REDUCE, &wanted))
      serve(heap);
    else
      np_wait(&collector->summons, &collector->lock, collector->reducer_due_ns);
  }
  np_unlock(&collector->lock);
  return NULL;
}

bool np_collector_start(neap_heap *heap, neap_error *error) {
  heap->collector->dormant = false;
  return np_thread_start(&heap->collector->thread, "neap-collector", collector_main, heap, error);
}

static void await_ticket(neap_heap *heap, np_level level, uint64_t ticket) {
  np_collector *collector = heap->collector;
  np_lock(&collector->lock);
  while (collector->finished[level] < ticket)
    if (!collector->thread.started && collector->turn == collector->next_turn) {
      np_summon(heap);
      np_lock(&collector->lock);
    } else {
      wait_for_progress(heap);
    }
  np_unlock(&collector->lock);
}

typedef struct {
  neap_heap *heap;
  np_level level;
  const char *cause;
} collection;

/* An ordinary cycle may have run since the reducing one, and asked for a pool again. */
static void end_reduction_at_next_cycle(np_collector *collector) {
  np_lock(&collector->lock);
  collector->reduction_end = collector->started + 1;
  np_unlock(&collector->lock);
}

static void *collect_blocked(void *context) {
  const collection *wanted = context;
  neap_heap *heap = wanted->heap;
  np_sweeper *sweeper = heap->sweeper;
  await_ticket(heap, wanted->level, np_request(heap, wanted->level, wanted->cause));
  np_worker_await(&sweeper->destroyer, &sweeper->doomed_done, NP_GET(sweeper->doomed_queued));
  if (wanted->level < NP_LEVEL_EXHAUSTED)
    return NULL;
  /* The cycle could not unlink blocks that had destructors to run, or that were being trimmed. */
  np_await_released(heap);
  if (wanted->level == NP_LEVEL_REDUCE)
    end_reduction_at_next_cycle(heap->collector);
  await_ticket(heap, NP_LEVEL_TIDY, np_request(heap, NP_LEVEL_TIDY, "late empty blocks"));
  (wanted->level == NP_LEVEL_REDUCE ? np_await_unpinned : np_await_pooled)(heap);
  return NULL;
}

void np_collect(neap_mutator *mutator, np_level level, const char *cause) {
  if (mutator->defer_depth > 0)
    np_request(mutator->heap, level, cause);
  else
    np_world_blocking(mutator, collect_blocked, &(collection){mutator->heap, level, cause});
}
