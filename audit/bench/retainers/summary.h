/* What retains a type, as the document that --json prints and the text is made from. */
#ifndef NEAP_BENCH_RETAINERS_SUMMARY_H
#define NEAP_BENCH_RETAINERS_SUMMARY_H

#include "audit/bench/retainers/snapshot.h"

typedef struct {
  uint32_t groups; /* to show */
  uint32_t steps;  /* to show of each path; at least 2 */
} summary_limits;

json_t *summarise_retainers(const snapshot *heap, uint32_t type, summary_limits most);

#endif
