/* A log-linear histogram of durations, precise to 1 part in 32. */
#ifndef NEAP_BENCH_HISTOGRAM_H
#define NEAP_BENCH_HISTOGRAM_H

#include <jansson.h>
#include <stdint.h>

enum { HISTOGRAM_PRECISION_BITS = 5, HISTOGRAM_BUCKETS = 60 << HISTOGRAM_PRECISION_BITS };

typedef struct {
  uint64_t count, total_ns, max_ns;
  uint64_t slow_total_ns; /* the sum of the durations above a millisecond */
  uint64_t buckets[HISTOGRAM_BUCKETS];
} histogram;

void histogram_add(histogram *into, uint64_t ns);
void histogram_merge(histogram *into, const histogram *from);
/* Rounds up to the end of a bucket, but not past the maximum. */
uint64_t histogram_percentile(const histogram *from, unsigned percent);
/* [[the longest duration that the bucket takes, count], ...] without the empty buckets. */
json_t *histogram_json(const histogram *from);

#endif
