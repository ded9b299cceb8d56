/* What to measure and how, from the command line. */
#ifndef NEAP_BENCH_SETTINGS_H
#define NEAP_BENCH_SETTINGS_H

#include "audit/bench/driver/catalog.h"
#include "audit/bench/driver/io.h"
#include "audit/bench/report/output.h"

enum { DEFAULT_TIMEOUT_SECONDS = 600 };

typedef struct {
  char *const *names; /* of workloads and suites; none means the core suite */
  int name_count;
  bool collectors[COLLECTOR_COUNT];
  bool collectors_named; /* rather than all that are installed */
  const char *options, *variant;
  int runs, threads, seed, timeout_seconds;
  int cpus; /* 0: not pinned */
  double scale;
  output_choice output;
} settings;

/* Ends the program on --help, and on anything wrong. argv[0] is skipped. */
settings settings_parse(int argc, char **argv);
bool settings_select(const settings *chosen, const workload *candidate);
bool settings_pair(const settings *chosen, const workload *candidate, collector_id id);
int settings_threads(const settings *chosen, const workload *candidate);
int available_cpus(void);

#endif
