/* What a workload sees: its request, its thread, and the clock on its operations. */
#ifndef NEAP_BENCH_BENCH_H
#define NEAP_BENCH_BENCH_H

#include "audit/bench/backends/gc.h"
#include "audit/bench/hash.h"
#include "audit/bench/worker/recorder.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

typedef struct {
  const char *mode; /* which variation of the program to run, or "" */
  double size;      /* in the program's own unit, with the scale applied */
  double scale;
  size_t threads;
  uint64_t seed;
  bool enter; /* every operation goes through the runtime's entry check */
} bench_request;

typedef struct {
  gc_thread *gc;
  int64_t steps_left; /* until the operation ends */
  uint64_t random_state;
  const bench_request *request;
  size_t index;
  /* The program sets these three, and the threads' values are added up. */
  uint64_t checksum;        /* must not depend on the backend or on timing */
  uint64_t peak_live_bytes; /* as requested from the allocator, before any rounding */
  uint64_t items;           /* what time per item is measured in, if anything */
  uint64_t operation_start_ns;
  bool stopped;
  histogram operations;
} bench_thread;

typedef struct {
  const char *name;
  void (*prepare)(void);             /* optional: registers types, before any thread runs */
  void (*run)(bench_thread *thread); /* on each thread, which does its share of the work */
  void (*conclude)(void);            /* optional: checks, after the heap is destroyed */
  void (*configure)(void);           /* optional: runs before the heap is created */
} bench_program;

/* Runs the program and writes its metrics. Returns the checksum. */
uint64_t bench_run(const bench_program *program, const bench_request *request);

/* A run is measured from start to end, unless all of its threads call these to leave out their
 * set-up or their final check. Safepoints. */
void bench_restart(bench_thread *thread);
void bench_stop(bench_thread *thread);

/* Waits in `call`. The time counts towards no operation. Safepoint. */
void bench_wait(bench_thread *thread, void *(*call)(void *), void *arg);

/* A step is roughly one small allocation, or 64 bytes written. An operation is a batch of steps
 * that lasts tens of microseconds, so that reading the clock costs under 1%. */
enum { STEPS_PER_OPERATION = 4096, STEP_BYTES = 64, STEPS_PER_CACHE_MISS = 8 };

void bench_end_operation(bench_thread *thread);
/* The time since the last operation ended counts towards none. */
void bench_drop_operation(bench_thread *thread);

/* Accounts for work done. Safepoint, so it also serves loops that do not allocate. */
static inline void bench_steps(bench_thread *thread, size_t steps) {
  gc_poll(thread->gc);
  thread->steps_left -= (int64_t)steps;
  if (__builtin_expect(thread->steps_left <= 0, 0))
    bench_end_operation(thread);
}

/* This thread's part of `total`, and at least 1. */
static inline size_t bench_share(const bench_thread *thread, double total) {
  size_t share = (size_t)(total / (double)thread->request->threads);
  return share ? share : 1;
}

static inline bool bench_mode_is(const bench_thread *thread, const char *mode) {
  return strcmp(thread->request->mode, mode) == 0;
}

static inline void bench_check(bool condition, const char *complaint) {
  if (__builtin_expect(!condition, 0))
    result_fail("wrong result: %s", complaint);
}

static inline uint64_t bench_random(bench_thread *thread) {
  thread->random_state += UINT64_C(0x9e3779b97f4a7c15);
  return bench_hash(thread->random_state);
}

/* `bound` is at most 2^32. */
static inline size_t bench_below(bench_thread *thread, size_t bound) {
  return (bench_random(thread) >> 32) * bound >> 32;
}

#endif
