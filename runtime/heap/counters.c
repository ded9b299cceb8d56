#include "runtime/heap/counters.h"

#include "runtime/heap/bits.h"

#include <stdlib.h>

void np_count_duration(np_durations *durations, uint64_t ns) {
  NP_ADD(durations->total_ns, ns);
  uint64_t longest = NP_GET(durations->max_ns);
  while (ns > longest && !atomic_compare_exchange_weak(&durations->max_ns, &longest, ns))
    continue;
  NP_ADD(durations->count, 1);
}

static size_t bucket_of(uint64_t ns) {
  unsigned shift = np_highest_bit(ns / NP_BUCKETS_PER_DOUBLING | 1);
  return np_min((uint64_t)shift * NP_BUCKETS_PER_DOUBLING + (ns >> shift), NP_PAUSE_BUCKETS - 1);
}

static uint64_t top_of_bucket(size_t bucket) {
  uint64_t shift = np_excess(bucket / NP_BUCKETS_PER_DOUBLING, 1);
  return ((bucket - shift * NP_BUCKETS_PER_DOUBLING + 1) << shift) - 1;
}

void np_expect_pause(np_counters *counters) {
  if (!counters->pause_histogram)
    counters->pause_histogram = calloc(NP_PAUSE_BUCKETS, sizeof(_Atomic uint64_t));
}

void np_count_pause(np_counters *counters, uint64_t ns) {
  _Atomic uint64_t *histogram = counters->pause_histogram;
  if (histogram)
    NP_ADD(histogram[bucket_of(ns)], 1);
  np_count_duration(&counters->pauses, ns);
}

uint64_t np_pause_percentile(const np_counters *counters, double percent) {
  double wanted = (double)NP_GET(counters->pauses.count) * percent / 100;
  uint64_t longest = NP_GET(counters->pauses.max_ns);
  uint64_t seen = 0;
  const _Atomic uint64_t *histogram = counters->pause_histogram;
  for (size_t bucket = 0; histogram && bucket + 1 < NP_PAUSE_BUCKETS; bucket++) {
    seen += NP_GET(histogram[bucket]);
    if (seen > 0 && (double)seen >= wanted)
      return np_min(top_of_bucket(bucket), longest);
  }
  return longest;
}
