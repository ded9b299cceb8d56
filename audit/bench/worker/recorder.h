/* Records the measured part of a run: its time, memory, operations, pauses and stalls. */
#ifndef NEAP_BENCH_RECORDER_H
#define NEAP_BENCH_RECORDER_H

#include "audit/bench/worker/histogram.h"
#include "audit/bench/worker/interruptions.h"

typedef struct {
  uint64_t wall_ns, peak_rss_bytes;
} recorded;

/* Forgets whatever was recorded before. */
void recorder_start(void);
/* Any thread. Both are ignored after the stop. An interruption that began before the start counts
 * from there. */
void recorder_add_operations(const histogram *operations);
void recorder_add_interruption(interruption_kind kind, uint64_t start_ns, uint64_t end_ns,
                               int32_t thread);
/* Writes the metrics. */
recorded recorder_stop(void);
recorded recorder_stop_at(uint64_t end_ns);
/* After the stop: the least share of any window of that length, or of the whole if it is shorter,
 * in which the worst-off thread was not interrupted. */
double recorder_worst_share(uint64_t window_ns);
/* The histograms and the lists of pauses and stalls. */
json_t *recorder_detail(void);

/* As the kernel reports them. */
uint64_t rss_bytes(void);
uint64_t peak_rss_bytes(void);
uint64_t rss_growth_bytes(uint64_t earlier_rss);

#endif
