#include "runtime/heap/heap.h"

#include <string.h>

void neap_stats_read_sized(neap_heap *heap, neap_stats *stats, size_t size) {
  /* A thread's own allocations are exact; those of other running threads lag by under a block for
   * each type that they use. */
  neap_mutator *mutator = neap_current(heap);
  if (mutator && mutator->state == NP_RUNNING)
    np_mutator_count_runs(mutator);
  const np_counters *counters = &heap->counters;
  neap_stats known = {.eden_collections = NP_GET(counters->eden_collections),
                      .reducing_collections = NP_GET(counters->reducing_collections),
                      .full_collections = NP_GET(counters->full_collections),
                      .allocated_bytes = NP_GET(counters->allocated_bytes),
                      .live_bytes = NP_GET(counters->live_bytes),
                      .committed_bytes = NP_GET(counters->committed_bytes),
                      .released_bytes = NP_GET(counters->released_bytes),
                      .external_bytes = NP_GET(counters->external_bytes),
                      .pause_count = NP_GET(counters->pauses.count),
                      .pause_total_ns = NP_GET(counters->pauses.total_ns),
                      .pause_max_ns = NP_GET(counters->pauses.max_ns),
                      .stall_count = NP_GET(counters->stalls.count),
                      .stall_total_ns = NP_GET(counters->stalls.total_ns),
                      .stall_max_ns = NP_GET(counters->stalls.max_ns),
                      .promoted_bytes = NP_GET(counters->promoted_bytes),
                      .freed_bytes = NP_GET(counters->freed_bytes),
                      .pooled_bytes = NP_GET(counters->pooled_bytes),
                      .retained_bytes = NP_GET(counters->retained_bytes),
                      .unswept_bytes = NP_GET(counters->unswept_bytes),
                      .retired_blocks = NP_GET(counters->retired_blocks),
                      .limit_bytes = np_heap_limit(heap)};
  memset(stats, 0, size);
  memcpy(stats, &known, np_min(size, sizeof known));
}

uint64_t neap_pause_percentile(neap_heap *heap, double percent) {
  return np_pause_percentile(&heap->counters, percent);
}
