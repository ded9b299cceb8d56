/* The types that have objects in a snapshot. */
#ifndef NEAP_BENCH_CENSUS_H
#define NEAP_BENCH_CENSUS_H

#include "audit/bench/retainers/snapshot.h"

typedef struct {
  uint64_t bytes;
  uint32_t count, name;
} census_entry;

typedef struct {
  census_entry *types; /* from malloc; most bytes first */
  uint32_t count;
} census;

census census_take(const snapshot *heap);
/* The name of the type that is `wanted`, or else of the only one that is printed so, or NO_INDEX.
 */
uint32_t census_find(const snapshot *heap, const census *present, const char *wanted);
json_t *census_json(const snapshot *heap, const census *present);

#endif
