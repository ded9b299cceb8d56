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
/* The same for a document from a file. Ends the program if it is not one that run printed. */
void results_restore(json_t *document, const char *path);
/* NULL if that pair was not measured. */
json_t *results_find(const json_t *document, const char *workload_name, const char *collector_name);
void results_print_tables(FILE *out, const json_t *document);

#endif
