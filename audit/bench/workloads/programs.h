/* The programs behind the workloads in driver/catalog.c. */
#ifndef NEAP_BENCH_PROGRAMS_H
#define NEAP_BENCH_PROGRAMS_H

#include "audit/bench/worker/bench.h"

/* For every backend and any number of threads. */
extern const bench_program trees_program, window_program, cache_program, phases_program,
    splay_program, buffers_program, graph_program, bigheap_program, pipeline_program, aging_program,
    persistent_program, sessions_program, queue_program;

/* Experiments: for Neap alone, on one thread. */
extern const bench_program modules_program, unswept_program, weak_program, ephemerons_program,
    idle_program, limit_program, coroutines_program, types_program, heaps_program,
    interpreter_program, snapshot_program, deep_roots_program, handles_program, sleepers_program,
    blocking_program, calls_program, switches_program, doubling_program, machines_program,
    startup_program, copying_program, scattered_program;

#endif
