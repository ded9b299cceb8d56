/* Watches the promise on memory: the most that a heap has held, and whom its threads waited for. */
#ifndef TESTS_SUPPORT_GAUGE_H
#define TESTS_SUPPORT_GAUGE_H

#include "tests/support/waiting.h"

#define LARGE_ARRAY_BYTES (512 * KIB)

typedef enum { COLLECTOR, SWEEPER, DESTRUCTORS, FINALIZERS, HEAP_LIMIT, CREDITORS } creditor;

typedef struct {
  fixture *f;
  _Atomic uint64_t stack_bytes; /* the test's own count of what its coroutines hold */
  _Atomic uint64_t peak_bytes, samples;
  _Atomic uint64_t stalls[CREDITORS];
} gauge;

/* The gauge lasts until the next call, and so outlives the heap even if the test fails. */
gauge *gauge_open(fixture *f);
/* Any thread. Adds up committed, external and stack bytes. */
void gauge_sample(gauge *meter);
/* Allocates and drops nodes, and samples as it goes. False if the heap is full. */
bool gauge_churn(gauge *meter, neap_mutator *mutator, size_t bytes);
/* The same with arrays that have blocks to themselves, and so retire them when they die. */
bool gauge_churn_large(gauge *meter, neap_mutator *mutator, size_t bytes);

uint64_t memory_bound(uint64_t live_bytes, size_t threads);
#define assert_within_bound(meter, live_bytes, threads)                                            \
  assert_in_range((meter)->peak_bytes, live_bytes, memory_bound(live_bytes, threads))

/* Waits until every worker has finished, or is stalled and has stayed so for hundreds of looks. */
void await_standstill(gauge *meter, const worker *workers, size_t count);
/* workers_join, for those that end by themselves: one that never does is reported as a hang. */
void workers_finish(worker *workers, size_t count);

/* Uses the processor, with no safepoint. */
void compute(size_t steps);

#endif
