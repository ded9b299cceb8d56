/* Asking for collections, and telling the heap of memory outside it. */
#include "collector/schedule.h"

#include "collector/collector.h"
#include "collector/idle.h"
#include "collector/payment.h"
#include "runtime/api/idle.h"
#include "runtime/api/safepoints.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"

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
