/* What blocked threads cost the others, and what blocking costs the thread itself. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/ring.h"
#include "audit/bench/workloads/stamp.h"

#include <pthread.h>
#include <stdlib.h>

enum { OBJECT_BYTES = 64, FRAME_WORDS = 2048, STACK_BYTES = 256 * 1024, TRIPS = 20000000 };

static pthread_barrier_t bedtime, morning;

static void *meet(void *barrier) {
  pthread_barrier_wait(barrier);
  return NULL;
}

static void *sleep_through(void *unused) {
  meet(&bedtime);
  meet(&morning);
  return unused;
}

static void *run_sleeper(void *unused) {
  gc_thread *gc = gc_attach();
  const uint64_t *frames[FRAME_WORDS] = {stamped_new(gc, OBJECT_BYTES, 1)};
  gc_blocking(gc, sleep_through, frames);
  stamped_check(frames[0], OBJECT_BYTES, 1);
  gc_detach(gc);
  return unused;
}

/* Churn beside `size` threads that are asleep, each 16 KiB deep and with an object of its own. */
static void run_sleepers(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  pthread_t *sleepers = allocated(calloc(count, sizeof *sleepers));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_barrier_init(&bedtime, NULL, (unsigned)count + 1);
  pthread_barrier_init(&morning, NULL, (unsigned)count + 1);
  for (size_t i = 0; i < count; i++, gc_poll(thread->gc))
    if (pthread_create(&sleepers[i], &attributes, run_sleeper, NULL) != 0)
      result_fail("cannot start thread %zu", i + 1);
  pthread_attr_destroy(&attributes);
  gc_blocking(thread->gc, meet, &bedtime);
  bench_restart(thread);
  ring_churn(thread);
  bench_stop(thread);
  thread->peak_live_bytes = 0; /* the bound would have to count the sleepers */
  gc_blocking(thread->gc, meet, &morning);
  gc_detach(thread->gc);
  for (size_t i = 0; i < count; i++)
    pthread_join(sleepers[i], NULL);
  thread->gc = gc_attach();
  free(sleepers);
}

static void *count_trip(void *trips) {
  ++*(uint64_t *)trips;
  return NULL;
}

/* Round trips of neap_blocking, by a thread that has allocated from `size` types. */
static void run_blocking(bench_thread *thread) {
  for (size_t left = bench_share(thread, thread->request->size); left > 0; left--)
    gc_keep(gc_alloc(thread->gc, gc_register("one of many", OBJECT_BYTES, 0)));
  size_t trips = bench_share(thread, (double)TRIPS * thread->request->scale);
  bench_restart(thread);
  while (thread->items < trips) {
    neap_blocking(thread->gc, count_trip, &thread->items);
    bench_steps(thread, 1);
  }
}

const bench_program sleepers_program = {.name = "sleepers", .run = run_sleepers};
const bench_program blocking_program = {.name = "blocking", .run = run_blocking};
