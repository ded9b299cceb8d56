/* What to measure and how, from the command line. */
#ifndef NEAP_BENCH_SETTINGS_H
#define NEAP_BENCH_SETTINGS_H

#include "audit/bench/driver/catalog.h"

enum { EXIT_USAGE = 2 };

typedef struct {
  char *const *names; /* of workloads and suites; none means the core suite */
  int name_count;
  bool collectors[COLLECTOR_COUNT];
  bool collectors_named; /* rather than all that are installed */
  const char *options, *variant;
  int runs, threads, seed, timeout_seconds;
  int cpus; /* 0: not pinned */
  double scale;
  bool json;
} settings;

/* Ends the program on --help, and on anything wrong. argv[0] is skipped. */
settings settings_parse(int argc, char **argv);
bool settings_select(const settings *chosen, const workload *candidate);
bool settings_pair(const settings *chosen, const workload *candidate, collector_id id);
int settings_threads(const settings *chosen, const workload *candidate);
int available_cpus(void);

void print_help(void);
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
