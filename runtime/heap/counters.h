/* The heap's accounts. Any thread may read them; each is changed by one atomic operation. When the
 * heap is quiet after a collection, allocated = live + freed, and committed is the blocks that are
 * taken or pooled, less their released pages. */
#ifndef NP_HEAP_COUNTERS_H
#define NP_HEAP_COUNTERS_H

#include "runtime/os/sync.h"

typedef struct {
  _Atomic uint64_t count, total_ns, max_ns;
} np_durations;

/* 32 buckets to each doubling, so a percentile is at most 3% high. The last takes all over 9 min.
 */
enum { NP_BUCKETS_PER_DOUBLING = 32, NP_PAUSE_BUCKETS = 35 * NP_BUCKETS_PER_DOUBLING };

typedef struct {
  /* Written by mutators. */
  _Alignas(NP_CACHE_LINE) _Atomic uint64_t allocated_bytes;
  _Atomic uint64_t charged_bytes; /* what paces the collector: cells and external bytes, ever */
  _Atomic uint64_t external_bytes;
  _Atomic uint64_t stack_bytes; /* charged for the coroutines' stacks that the heap releases */
  _Atomic uint64_t external_added_bytes; /* to either of those two, ever */
  _Atomic uint64_t allocations;          /* counted only for collect-every */
  np_durations stalls;

  /* Written as blocks change hands. */
  _Alignas(NP_CACHE_LINE) _Atomic uint64_t committed_bytes;
  _Atomic uint64_t released_bytes, pooled_bytes, retained_bytes, unswept_bytes, retired_blocks;
  _Atomic uint64_t used_bytes;    /* blocks that directories have, or that are being retired */
  _Atomic uint64_t trimmed_bytes; /* the pages of those that have been released */

  /* Written by the collector, or in a pause. */
  _Alignas(NP_CACHE_LINE) _Atomic uint64_t live_bytes;
  _Atomic uint64_t promoted_bytes, freed_bytes;
  _Atomic uint64_t marking_cost;        /* in bytes scanned, by any thread */
  _Atomic uint64_t id_words_visited[2]; /* by each scope, of the last heap snapshot's table */
  _Atomic uint64_t eden_collections, full_collections, reducing_collections, untracked_collections;
  np_durations pauses;
  _Atomic(_Atomic uint64_t *) pause_histogram; /* NULL until a pause is posted */
} np_counters;

/* What counts against the heap limit. */
static inline uint64_t np_held_pages(const np_counters *counters) {
  uint64_t trimmed = NP_GET(counters->trimmed_bytes);
  uint64_t used = NP_GET(counters->used_bytes);
  return used > trimmed ? used - trimmed : 0;
}

void np_count_duration(np_durations *durations, uint64_t ns);
/* Before a pause, and one caller at a time. If memory is short, percentiles give the longest. */
void np_expect_pause(np_counters *counters);
void np_count_pause(np_counters *counters, uint64_t ns);
uint64_t np_pause_percentile(const np_counters *counters, double percent);

#endif
