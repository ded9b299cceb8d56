#include "audit/bench/worker/histogram.h"

#include "audit/bench/clock.h"

static size_t bucket_of(uint64_t ns) {
  unsigned top_bit = 63 - (unsigned)__builtin_clzll(ns | 1 << HISTOGRAM_PRECISION_BITS);
  size_t shift = top_bit - HISTOGRAM_PRECISION_BITS;
  return (shift << HISTOGRAM_PRECISION_BITS) + (ns >> shift);
}

static uint64_t bucket_end(size_t bucket) {
  size_t octave = bucket >> HISTOGRAM_PRECISION_BITS;
  size_t shift = octave ? octave - 1 : 0;
  return ((bucket - (shift << HISTOGRAM_PRECISION_BITS) + 1) << shift) - 1;
}

static uint64_t larger(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

void histogram_add(histogram *into, uint64_t ns) {
  into->count++;
  into->total_ns += ns;
  into->max_ns = larger(into->max_ns, ns);
  into->slow_total_ns += ns > MILLISECOND ? ns : 0;
  into->buckets[bucket_of(ns)]++;
}

void histogram_merge(histogram *into, const histogram *from) {
  into->count += from->count;
  into->total_ns += from->total_ns;
  into->max_ns = larger(into->max_ns, from->max_ns);
  into->slow_total_ns += from->slow_total_ns;
  for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
    into->buckets[i] += from->buckets[i];
}

uint64_t histogram_percentile(const histogram *from, unsigned percent) {
  uint64_t rank = (from->count * percent + 99) / 100;
  size_t bucket = 0;
  for (uint64_t seen = from->buckets[0]; seen < rank; seen += from->buckets[bucket])
    bucket++;
  return bucket_end(bucket) < from->max_ns ? bucket_end(bucket) : from->max_ns;
}

json_t *histogram_json(const histogram *from) {
  json_t *buckets = json_array();
  for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
    if (from->buckets[i])
      json_array_append_new(
          buckets, json_pack("[II]", (json_int_t)bucket_end(i), (json_int_t)from->buckets[i]));
  return buckets;
}
