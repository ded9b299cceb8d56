#include "collector/stepping.h"

#include "collector/payment.h"
#include "collector/running.h"
#include "collector/schedule.h"

/* Between looks for marking to help with, which wakes nobody. */
#define TICK (200 * NP_MICROSECOND)

typedef struct {
  neap_heap *heap;
  uint64_t ticket, deadline_ns;
} step;

static bool has_ended(const step *own) NP_HOLDS(np_collector_lock) {
  return own->heap->collector->finished[NP_FULL][NP_GIVE_SURPLUS] >= own->ticket;
}

static void ask_for_cycle(step *own, bool runs_it) {
  np_collector *collector = own->heap->collector;
  np_lock_collector(collector);
  bool is_first = collector->step_ticket == 0;
  if (is_first) {
    np_plan_request(collector->wanted, np_plan_for(NP_FULL, NP_GIVE_SURPLUS, "step"));
    collector->step_ticket = collector->started + 1;
  }
  own->ticket = collector->step_ticket;
  if (collector->staffing == NP_THREADLESS ? is_first && !runs_it : !has_ended(own))
    np_summon(own->heap);
  else
    np_unlock_collector(collector);
}

/* With the turn free. Lets go of the lock. */
static void run_until_deadline(const step *own) NP_UNLOCKS(np_collector_lock) {
  np_collector *collector = own->heap->collector;
  np_cycle *cycle = &collector->cycle;
  collector->next_turn++;
  bool runs = collector->suspended || np_accept_plan(own->heap, false, cycle);
  collector->suspended = false;
  collector->awaits_step = true; /* unless somebody needs the cycle to end meanwhile */
  np_unlock_collector(collector);
  int cancellation = np_cancellation_off();
  cycle->deadline_ns = own->deadline_ns;
  bool suspended = runs && np_run_cycle(cycle) == NP_SUSPENDED;
  cycle->deadline_ns = 0;
  np_cancellation_restore(cancellation);
  np_lock_collector(collector);
  collector->suspended = suspended;
  collector->awaits_step &= suspended;
  np_unlock_collector(collector);
  np_end_turn(own->heap);
}

static void *run_or_wait(void *context) {
  const step *own = context;
  np_collector *collector = own->heap->collector;
  np_lock_collector(collector);
  if (!has_ended(own) && collector->staffing == NP_THREADLESS && np_turn_is_free(collector)) {
    run_until_deadline(own);
    return NULL;
  }
  if (!has_ended(own))
    np_wait(&collector->progress, &collector->lock, np_min(own->deadline_ns, np_now() + TICK));
  np_unlock_collector(collector);
  return NULL;
}

/* True once for each collection, unless several threads are stepping. */
static bool take_result(const step *own) {
  np_collector *collector = own->heap->collector;
  np_lock_collector(collector);
  bool ended = has_ended(own);
  if (ended && collector->step_ticket == own->ticket)
    collector->step_ticket = 0;
  np_unlock_collector(collector);
  return ended;
}

bool np_step_collection(neap_mutator *mutator, uint64_t deadline_ns) {
  neap_heap *heap = mutator->heap;
  step own = {.heap = heap, .deadline_ns = deadline_ns};
  ask_for_cycle(&own, mutator->defer_depth == 0);
  if (mutator->defer_depth > 0)
    return take_result(&own);
  do {
    np_safepoint(mutator);
    if (!heap->options.concurrent ||
        !np_assist(mutator, &heap->collector->queues[NP_FULL], deadline_ns))
      np_world_blocking(mutator, run_or_wait, &own);
    if (take_result(&own))
      return true;
  } while (np_now() < deadline_ns);
  return false;
}
