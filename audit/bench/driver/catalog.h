/* Everything that can be measured, and the names it goes by. */
#ifndef NEAP_BENCH_CATALOG_H
#define NEAP_BENCH_CATALOG_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  COLLECTOR_NEAP,
  COLLECTOR_VARIANT,
  COLLECTOR_PLAIN,
  COLLECTOR_BOEHM,
  COLLECTOR_MIMALLOC,
  COLLECTOR_BOEHM_EQUAL,
  COLLECTOR_MIMALLOC_LARGE,
  COLLECTOR_COUNT
} collector_id;

typedef struct {
  const char *name;
  const char *worker;  /* the executable */
  const char *package; /* what a peer's worker is built from; NULL for Neap */
  const char *description;
} collector;

typedef enum {
  WITH_PEERS,
  WITH_PEERS_AND_PLAIN_STORES,
  NEAP_ONLY,
  EXPERIMENT, /* for Neap only, and always on one thread */
  FOREIGN     /* a program that was linked with Boehm, on that and through neap-run */
} workload_kind;

typedef struct {
  const char *name;
  const char *program; /* in workloads/programs.h */
  double size;         /* in the program's unit, at scale 1 */
  const char *description;
  workload_kind kind;
  int threads;         /* 0: as many as --threads says */
  const char *mode;    /* may be NULL */
  const char *options; /* Neap's; may be NULL */
  bool enter;          /* every operation goes through neap_enter */
} workload;

typedef struct {
  const char *name;
  const char *members; /* workload names, with a space on either side of each */
} suite;

/* The ratio of a metric between two workloads on Neap. */
typedef struct {
  const char *workload, *baseline, *metric;
} comparison;

extern const collector collectors[COLLECTOR_COUNT];
/* Each of these ends with a zeroed entry. */
extern const workload workloads[];
extern const suite suites[];
extern const comparison comparisons[];

/* Whether `name` is the workload's, that of a suite that has it, or "all". */
bool workload_matches(const workload *candidate, const char *name);
bool workload_runs_on(const workload *candidate, collector_id id, bool asked_for);

#endif
