#include "collector/side_tables.h"

#include "collector/collector.h"
#include "collector/rescan.h"

void np_side_tables_shrink(neap_heap *heap, np_plan plan) {
  if (plan.scope != NP_FULL)
    return;
  np_handles_shrink(&heap->handles, np_plan_reduces(plan));
  np_chunks_release(&heap->collector->chunks, np_plan_reduces(plan));
  np_rescan_release_notes(heap, heap->collector->queues);
}
