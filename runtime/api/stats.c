#include "runtime/heap/heap.h"

#include <string.h>

/* Those of other running threads lag by under a block for each type that they use. */
static void count_allocations(neap_heap *heap) {
  np_world *world = &heap->world;
  neap_mutator *mutator = neap_current(heap);
  size_t own = mutator && np_is_running(mutator);
  if (own)
    np_mutator_count_runs(mutator);
  if (NP_GET(world->roster.awake_count) > own || NP_GET(world->roster.has_uncounted))
    np_world_count_blocked(heap);
}

void neap_stats_read_sized(neap_heap *heap, neap_stats *stats, size_t size) {
  count_allocations(heap);
  if (atomic_load(&heap->allowance.is_unread))
    np_allowance_refresh(heap);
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
                      .limit_bytes = np_heap_limit(heap),
                      .untracked_collections = NP_GET(counters->untracked_collections)};
  memset(stats, 0, size);
  memcpy(stats, &known, np_min(size, sizeof known));
}

uint64_t neap_pause_percentile(neap_heap *heap, double percent) {
  return np_pause_percentile(&heap->counters, percent);
}
