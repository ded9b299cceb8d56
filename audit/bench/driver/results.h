/* The results document, whose keys docs/bench.md lists. Every form of output is made from it. */
#ifndef NEAP_BENCH_RESULTS_H
#define NEAP_BENCH_RESULTS_H

#include "audit/bench/driver/settings.h"

#include <jansson.h>

enum { RESULTS_VERSION = 1 };

/* Does all the runs, and returns the whole document. */
json_t *results_measure(const settings *chosen);
/* Adds the medians, ratios and comparisons to a document that has its runs. */
void results_summarise(json_t *document);
/* NULL if that pair was not measured, or lacks that metric. */
json_t *results_median(const json_t *document, const char *workload_name,
                       const char *collector_name, const char *metric);
void results_print_tables(const json_t *document);

static inline const char *text_at(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static inline double number_at(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

#endif
