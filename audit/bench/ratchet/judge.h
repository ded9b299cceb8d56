/* Measures the probes and holds each cell, one counter of one probe, against the baseline. */
#ifndef NEAP_BENCH_JUDGE_H
#define NEAP_BENCH_JUDGE_H

#include <jansson.h>
#include <stdbool.h>

typedef struct {
  char *const *names; /* of probes and cells; none means all */
  int name_count;
  const char *options;
  int timeout_seconds;
  bool repin; /* a chosen cell may be missing from the baseline */
} ratchet_request;

/* Returns {"cells": [...], "defects": [...]}, as docs/bench.md describes them. A defect never stops
 * the rest from being judged. Ends the program if a name is unknown. */
json_t *ratchet_judge(const ratchet_request *request, json_t *baseline);

#endif
