/* Asking for collections, changing when they come, and telling the heap of memory outside it. */
#include "runtime/api/control.h"

#include "collector/schedule.h"

#include "collector/collector.h"
#include "collector/idle.h"
#include "collector/payment.h"
#include "collector/running.h"
#include "collector/stepping.h"
#include "runtime/api/idle.h"
#include "runtime/api/safepoints.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <limits.h>

static void *collect_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_collect");
  size_t collection = call->words[0];
  NP_REQUIRE(collection <= NEAP_REDUCE, "neap_collect was given %d, which is no neap_collection",
             (int)collection);
  np_collect(mutator, np_plan_for(collection == NEAP_EDEN ? NP_EDEN : NP_FULL,
                                  collection == NEAP_REDUCE ? NP_GIVE_EVERYTHING : NP_GIVE_SURPLUS,
                                  "requested"));
  return NULL;
}

void neap_collect(neap_mutator *mutator, neap_collection collection) {
  np_capture(mutator, collection, 0, 0, 0, collect_body);
}

static void *step_body(const np_call *call) {
  uint64_t now_ns = np_now();
  return (void *)(uintptr_t)np_step_collection(np_begin_call(call, "neap_step"),
                                               now_ns + np_min(call->words[0], NP_NEVER - now_ns));
}

bool neap_step(neap_mutator *mutator, uint64_t nanoseconds) {
  return np_capture(mutator, nanoseconds, 0, 0, 0, step_body);
}

/* It may be off again before the collector wakes, so what is due now is made a request. Programs
 * turn it off around small things, so nobody is woken otherwise. */
static void catch_up(neap_heap *heap) NP_UNLOCKS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (heap->options.reducer && collector->reducer_due_ns == NP_NEVER)
    np_idle_wake(heap);
  np_plan due = np_choose_plan(heap, np_heap_phase(heap, NP_FULL) != NP_PHASE_IDLE);
  if (!due.cause) {
    np_unlock_collector(collector);
    return;
  }
  np_plan_request(collector->wanted, due);
  np_summon(heap);
}

bool np_set_automatic(neap_heap *heap, bool on, bool forgives) {
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  bool was_on = NP_GET(collector->automatic);
  NP_SET(collector->automatic, on);
  collector->ledger.pacer.settings.manual = !on;
  if (!on || was_on) {
    np_unlock_collector(collector);
    return was_on;
  }
  if (forgives)
    np_ledger_settings_changed(heap);
  NP_SET(collector->look_at, 0);
  catch_up(heap);
  return false;
}

bool neap_set_automatic(neap_heap *heap, bool on) {
  return np_set_automatic(heap, on, true);
}

bool neap_configure(neap_heap *heap, const char *options, neap_error *error) {
  np_options changes;
  if (!np_options_parse_changes(&changes, options, error))
    return false;
  if (changes.heap_limit != NP_UNCHANGED && changes.heap_limit > heap->space.size)
    return np_fail(error, ENOMEM,
                   "heap-limit cannot pass the %zuM of address space that this heap has. It would "
                   "have more if it were made with a higher limit, and that were lowered",
                   heap->space.size / NP_MIB);
  np_collector *collector = heap->collector;
  np_lock_collector(collector);
  np_pacer_settings *settings = &collector->ledger.pacer.settings;
  if (changes.heap_limit != NP_UNCHANGED)
    np_allowance_fix(heap, changes.heap_limit);
  if (changes.heap_growth != NP_UNCHANGED)
    settings->growth_percent = changes.heap_growth;
  if (changes.min_heap != NP_UNCHANGED)
    settings->min_heap = changes.min_heap;
  np_ledger_settings_changed(heap);
  np_unlock_collector(collector);
  return true;
}

void neap_memory_pressure(neap_heap *heap) {
  np_request(heap, np_reducing_plan("memory pressure"));
}

static int look_while_idle(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_poll(mutator);
  if (heap->options.concurrent || !heap->options.reducer)
    return -1;
  np_mutator_count_runs(mutator);
  np_reducer_decision decision = np_consult_reducer(mutator);
  bool reduces = decision.action == NP_REDUCE_NOW;
  if (decision.action != NP_LEAVE_ALONE)
    np_collect(mutator, np_idle_plan(&decision));
  /* After a reduction nothing can die until the program runs, and then it calls again. */
  if (reduces || decision.next_look_ns == NP_NEVER)
    return -1;
  return (int)np_min(np_divide_up(np_excess(decision.next_look_ns, np_now()), NP_MILLISECOND),
                     INT_MAX);
}

static void *idle_body(const np_call *call) {
  return (void *)(intptr_t)look_while_idle(np_begin_call(call, "neap_idle"));
}

int neap_idle(neap_mutator *mutator) {
  return (int)(intptr_t)np_capture(mutator, 0, 0, 0, 0, idle_body);
}

void neap_external_add(neap_mutator *mutator, size_t bytes) {
  np_require_running(mutator, "neap_external_add");
  NP_ADD(mutator->heap->counters.external_bytes, bytes);
  np_charge_external(mutator, bytes);
  neap_safepoint(mutator);
}

void neap_external_remove(neap_heap *heap, size_t bytes) {
  uint64_t before = NP_SUB(heap->counters.external_bytes, bytes);
  NP_REQUIRE(before >= bytes, "neap_external_remove was given %zu bytes, but only %zu were added",
             bytes, (size_t)before);
}
