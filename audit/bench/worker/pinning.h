#ifndef NEAP_BENCH_PINNING_H
#define NEAP_BENCH_PINNING_H

#include "audit/bench/worker/result.h"

#include <sched.h>

/* Keeps the last CPUs, because the first tends to take the interrupts. */
static inline void pin_to(int count) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
    result_fail("cannot read the CPU affinity");
  for (size_t cpu = 0; CPU_COUNT(&cpus) > count; cpu++)
    CPU_CLR(cpu, &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
    result_fail("cannot set the CPU affinity");
}

#endif
