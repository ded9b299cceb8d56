/* A log of interruptions: pauses, which hold up every thread, and stalls, which hold up one. They
 * are reported late and out of order, so exact figures need all of them. The log is a file in
 * memory that is never mapped, so however long it grows it adds nothing to the RSS under test. */
#ifndef NEAP_BENCH_INTERRUPTIONS_H
#define NEAP_BENCH_INTERRUPTIONS_H

#include "audit/bench/report/timeline.h"

#include <stdint.h>
#include <stdio.h>

typedef enum { INTERRUPTION_PAUSE, INTERRUPTION_STALL, INTERRUPTION_KINDS } interruption_kind;

typedef struct {
  uint64_t start_ns, end_ns; /* from the start of the measured part */
  int32_t thread;
  interruption_kind kind;
} interruption;

/* These end the run if they fail. */
FILE *interruptions_open(void);
void interruptions_add(FILE *log, interruption entry);
/* What the log holds of the first `duration_ns`, in the order of reporting. The caller frees it. */
timeline interruptions_read(FILE *log, uint64_t duration_ns);

#endif
