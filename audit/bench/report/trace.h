/* Reads the trace-event files that the library writes. */
#ifndef NEAP_BENCH_TRACE_H
#define NEAP_BENCH_TRACE_H

#include "audit/bench/report/chart.h"
#include "audit/bench/report/timeline.h"

#include <jansson.h>
#include <stdbool.h>

enum { TRACE_COUNTERS = 3 };
extern const char *const trace_counters[TRACE_COUNTERS];

typedef struct {
  const char *path;
  /* Lists of durations in nanoseconds. An assist is a stall whose detail is "assist". */
  json_t *by_kind;      /* {kind: {detail: [...]}} */
  json_t *by_thread;    /* {id: [...]}, of stalls */
  json_t *thread_names; /* {id: name} */
  timeline held;
  series memory[TRACE_COUNTERS];
  double start_ns, end_ns;
  double process;
  size_t events_read, foreign_events;
  bool is_neap, cut_short;
} trace;

/* Both end the program if it is not a trace of Neap's. The text has "[" as its first token, and may
 * break off anywhere. */
trace trace_from_text(const char *path, const char *text, size_t length);
trace trace_from_events(const char *path, const json_t *events);
void trace_free(trace *read);

/* The figures, with the keys that docs/bench.md lists. */
json_t *trace_summarise(const trace *read);
void trace_print(FILE *out, const json_t *summary);

#endif
