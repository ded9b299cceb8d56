/* Records the measured part of a run: its time, memory, operations, pauses and stalls. */
#ifndef NEAP_BENCH_RECORDER_H
#define NEAP_BENCH_RECORDER_H

#include "audit/bench/worker/histogram.h"

typedef enum { INTERRUPTION_PAUSE, INTERRUPTION_STALL, INTERRUPTION_KINDS } interruption_kind;

/* Forgets whatever was recorded before. */
void recorder_start(void);
/* Any thread. Both are ignored after the stop. */
void recorder_add_operations(const histogram *operations);
void recorder_add_interruption(interruption_kind kind, uint64_t start_ns, uint64_t end_ns,
                               int32_t thread);
/* Writes the metrics, and returns the wall time. */
uint64_t recorder_stop(void);
/* The histograms and the lists of pauses and stalls. */
json_t *recorder_detail(void);

/* As the kernel reports them. */
uint64_t rss_bytes(void);
uint64_t peak_rss_bytes(void);
uint64_t rss_growth_bytes(uint64_t earlier_rss);

#endif
