/* Nodes, edges, names and shapes go by 32-bit indexes, which halves the memory for a large heap. */
#ifndef NEAP_BENCH_INDEXES_H
#define NEAP_BENCH_INDEXES_H

#include "audit/bench/driver/io.h"

#include <stdint.h>
#include <string.h>

#define NO_INDEX UINT32_MAX

/* From malloc, and each NO_INDEX. */
static inline uint32_t *new_indexes(size_t count) {
  return memset(resize(NULL, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

#endif
