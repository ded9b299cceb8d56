/* Asking for collections, and telling the heap of memory outside it. */
#include "collector/control.h"

#include "collector/collector.h"
#include "collector/idle.h"
#include "collector/pacing.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"

#include <limits.h>

void neap_collect(neap_mutator *mutator, neap_collection collection) {
  static const np_level levels[] = {
      [NEAP_EDEN] = NP_LEVEL_EDEN, [NEAP_FULL] = NP_LEVEL_FULL, [NEAP_REDUCE] = NP_LEVEL_REDUCE};
  np_require_running(mutator, "neap_collect");
  NP_REQUIRE((size_t)collection < sizeof levels / sizeof *levels,
             "neap_collect was given %d, which is no neap_collection", (int)collection);
  np_collect(mutator, levels[collection], "requested");
}

void neap_memory_pressure(neap_heap *heap) {
  np_request(heap, NP_LEVEL_REDUCE, "memory pressure");
}

int neap_idle(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_require_running(mutator, "neap_idle");
  neap_safepoint(mutator);
  if (heap->options.concurrent || !heap->options.reducer)
    return -1;
  np_mutator_count_runs(mutator);
  np_lock(&heap->collector->lock);
  np_reducer_decision decision = np_idle_look(heap);
  np_unlock(&heap->collector->lock);
  bool reduces = decision.action == NP_REDUCE_NOW;
  if (decision.action != NP_LEAVE_ALONE)
    np_collect(mutator, reduces ? NP_LEVEL_REDUCE : NP_LEVEL_FULL, decision.reason);
  /* After a reduction nothing can die until the program runs, and then it calls again. */
  if (reduces || decision.next_look_ns == NP_NEVER)
    return -1;
  return (int)np_min(np_divide_up(np_excess(decision.next_look_ns, np_now()), NP_MILLISECOND),
                     INT_MAX);
}

void neap_external_add(neap_mutator *mutator, size_t bytes) {
  np_counters *counters = &mutator->heap->counters;
  np_require_running(mutator, "neap_external_add");
  NP_ADD(counters->external_bytes, bytes);
  NP_ADD(counters->external_added_bytes, bytes);
  NP_ADD(counters->charged_bytes, bytes);
  neap_safepoint(mutator);
  /* Small amounts are paced in batches, like cells. */
  mutator->unpaced_external_bytes += bytes;
  if (mutator->unpaced_external_bytes < NP_BLOCK_SIZE)
    return;
  bytes = mutator->unpaced_external_bytes;
  mutator->unpaced_external_bytes = 0;
  np_pace(mutator, bytes);
  np_pace_destructors(mutator, bytes);
}

void neap_external_remove(neap_heap *heap, size_t bytes) {
  uint64_t before = NP_SUB(heap->counters.external_bytes, bytes);
  NP_REQUIRE(before >= bytes, "neap_external_remove was given %zu bytes, but only %zu were added",
             bytes, (size_t)before);
}
