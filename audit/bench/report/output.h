/* The forms in which a trace or a benchmark run is shown. */
#ifndef NEAP_BENCH_OUTPUT_H
#define NEAP_BENCH_OUTPUT_H

#include "audit/bench/report/trace.h"

typedef struct {
  bool json;              /* on standard output, in place of text */
  const char *html, *svg; /* paths, or NULL */
} output_choice;

void output_trace(const trace *read, output_choice choice);
void output_results(const json_t *document, output_choice choice);

#endif
