/* Bulk live data, as many short lists, so that a stale word on the stack can keep only a little. */
#ifndef NEAP_BENCH_CHAINS_H
#define NEAP_BENCH_CHAINS_H

#include "audit/bench/worker/bench.h"

typedef struct chain_link {
  struct chain_link *next;
  uint64_t stamp;
  char payload[112];
} chain_link;

enum { CHAIN_BYTES = 64 * 1024, CHAIN_LINKS = CHAIN_BYTES / sizeof(chain_link) };

void chains_prepare(void);
/* NULL if the heap is at its limit. */
chain_link *chain_link_new(bench_thread *thread, chain_link *next, uint64_t stamp);
/* Fills the empty slots from the first until all are full or allocation fails. Returns the bytes of
 * links that it added. With `garbage`, a link that dies at once goes between any two. */
size_t chains_fill(bench_thread *thread, chain_link **chains, size_t count, bool garbage);
void chains_check(bench_thread *thread, chain_link *const *chains, size_t bytes);
void chains_drop(bench_thread *thread, chain_link **chains, size_t count);

#endif
