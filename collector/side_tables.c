#include "collector/side_tables.h"

#include "collector/collector.h"
#include "collector/rescan.h"
#include "sweeper/pool.h"

bool np_side_tables_open(neap_heap *heap) {
  return atomic_load(&heap->space.is_wanted[NP_FOR_CYCLES]) ||
         (np_chunks_open(&heap->collector->chunks) && np_pool_want_tables(heap, NP_FOR_CYCLES));
}

void np_side_tables_shrink(neap_heap *heap, np_plan plan) {
  if (plan.scope != NP_FULL)
    return;
  np_handles_shrink(&heap->handles, np_plan_reduces(plan));
  np_chunks_release(&heap->collector->chunks, np_plan_reduces(plan));
  np_rescan_release_notes(heap, heap->collector->queues);
}
