#include "audit/bench/worker/bench.h"

#include "audit/bench/clock.h"

#include <pthread.h>
#include <stdlib.h>

static const bench_program *running;
static pthread_barrier_t all_threads;
/* These belong to the main thread. */
static gc_collections collections_at_start;
static recorded measured;

static void begin_operation(bench_thread *thread, uint64_t now) {
  thread->operation_start_ns = now;
  thread->steps_left = STEPS_PER_OPERATION;
}

void bench_end_operation(bench_thread *thread) {
  uint64_t now = now_ns();
  histogram_add(&thread->operations, now - thread->operation_start_ns);
  begin_operation(thread, now);
  if (thread->request->enter)
    gc_enter(thread->gc);
}

void bench_drop_operation(bench_thread *thread) {
  begin_operation(thread, now_ns());
}

void bench_wait(bench_thread *thread, void *(*call)(void *), void *arg) {
  bench_end_operation(thread);
  gc_blocking(thread->gc, call, arg);
  bench_drop_operation(thread);
}

static void *meet(void *unused) {
  pthread_barrier_wait(&all_threads);
  return unused;
}

void bench_restart(bench_thread *thread) {
  gc_blocking(thread->gc, meet, NULL);
  if (thread->index == 0) {
    collections_at_start = gc_count_collections();
    recorder_start();
  }
  gc_blocking(thread->gc, meet, NULL);
  thread->operations = (histogram){0};
  begin_operation(thread, now_ns());
}

static void report_collections(void) {
  gc_collections total = gc_count_collections();
  uint64_t eden = total.eden - collections_at_start.eden;
  uint64_t full = total.full - collections_at_start.full;
  result_metric("collections", eden + full);
  result_metric("eden_collections", eden);
  result_metric("full_collections", full);
  result_metric("reducing_collections", total.reducing - collections_at_start.reducing);
}

void bench_stop(bench_thread *thread) {
  if (thread->stopped)
    return;
  thread->stopped = true;
  bench_end_operation(thread);
  recorder_add_operations(&thread->operations);
  gc_blocking(thread->gc, meet, NULL);
  if (thread->index == 0) {
    measured = recorder_stop();
    report_collections();
    gc_report();
  }
}

static void *run_thread(void *argument) {
  bench_thread *thread = argument;
  thread->gc = gc_attach();
  bench_restart(thread);
  running->run(thread);
  bench_stop(thread);
  gc_detach(thread->gc);
  return NULL;
}

/* The most RSS that Neap promises to need. */
static double rss_bound_bytes(uint64_t live_bytes, size_t threads) {
  return 1.6 * (double)live_bytes + 24e6 + 0.25e6 * (double)threads;
}

static uint64_t report_totals(const bench_thread *threads, size_t count) {
  uint64_t checksum = 0;
  uint64_t live_bytes = 0;
  uint64_t items = 0;
  for (size_t i = 0; i < count; i++) {
    checksum += threads[i].checksum;
    live_bytes += threads[i].peak_live_bytes;
    items += threads[i].items;
  }
  result_real("worst_10ms_share", recorder_worst_share(10 * MILLISECOND));
  if (live_bytes) {
    result_metric("peak_live_bytes", live_bytes);
    result_real("rss_bound_ratio",
                (double)measured.peak_rss_bytes / rss_bound_bytes(live_bytes, count));
  }
  if (items)
    result_metric("item_ns", measured.wall_ns / items);
  return checksum;
}

uint64_t bench_run(const bench_program *program, const bench_request *request) {
  size_t count = request->threads;
  bench_thread *threads = allocated(calloc(count, sizeof *threads));
  pthread_t *handles = allocated(calloc(count, sizeof *handles));
  running = program;
  pthread_barrier_init(&all_threads, NULL, (unsigned)count);
  for (size_t i = 0; i < count; i++) {
    threads[i].request = request;
    threads[i].index = i;
    threads[i].random_state = bench_hash(bench_hash(request->seed) + i);
    if (i > 0 && pthread_create(&handles[i], NULL, run_thread, &threads[i]) != 0)
      result_fail("cannot start thread %zu", i + 1);
  }
  run_thread(&threads[0]);
  for (size_t i = 1; i < count; i++)
    pthread_join(handles[i], NULL);
  uint64_t checksum = report_totals(threads, count);
  free(handles);
  free(threads);
  return checksum;
}
