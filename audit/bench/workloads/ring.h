/* A ring of messages, in which each new one pushes out the oldest. */
#ifndef NEAP_BENCH_RING_H
#define NEAP_BENCH_RING_H

#include "audit/bench/worker/bench.h"

/* Steady work that causes both eden and full collections, for measuring pauses beside something
 * else. Adds its own live data to the thread's. */
void ring_churn(bench_thread *thread);

#endif
