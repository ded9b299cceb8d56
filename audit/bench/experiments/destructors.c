/* Wrappers that own malloc memory, which their destructors free. */
#include "audit/bench/workloads/programs.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
  char *memory;
  size_t bytes;
  uint64_t id; /* counts from 1 */
} wrapper;

static gc_type wrapper_type;
static uint64_t created_count, created_sum;
/* Sums of hashed ids balance only if each destructor ran exactly once. Any thread adds to them. */
static _Atomic uint64_t destroyed_count, destroyed_sum;

static void destroy(void *object, void *heap) {
  wrapper *dead = object;
  free(dead->memory);
  neap_external_remove(heap, dead->bytes);
  atomic_fetch_add_explicit(&destroyed_count, 1, memory_order_relaxed);
  atomic_fetch_add_explicit(&destroyed_sum, bench_hash(dead->id), memory_order_relaxed);
}

static void prepare(void) {
  neap_type_info info = {
      .name = "wrapper", .size = sizeof(wrapper), .destroy = destroy, .data = gc_heap};
  wrapper_type = gc_register_info(gc_heap, &info);
}

static void conclude(void) {
  bench_check(destroyed_count == created_count && destroyed_sum == created_sum,
              "not every destructor ran exactly once");
  result_metric("objects_created", created_count);
  result_metric("destructors_run", destroyed_count);
}

static void make_wrapper(bench_thread *thread, size_t bytes) {
  neap_external_add(thread->gc, bytes);
  wrapper *fresh = gc_alloc(thread->gc, wrapper_type);
  *fresh = (wrapper){allocated(malloc(bytes)), bytes, ++created_count};
  memset(fresh->memory, 1, bytes);
  gc_keep(fresh);
  created_sum += bench_hash(created_count);
  thread->checksum = created_sum;
  thread->peak_live_bytes = sizeof(wrapper) + bytes;
}

static void *link_module(void *argument) {
  bench_thread *thread = argument;
  neap_defer_begin(thread->gc);
  make_wrapper(thread, 4 * MIB);
  neap_defer_end(thread->gc);
  return NULL;
}

/* The size is the number of modules. The loop has no safepoint but the entry and the deferral. */
static void run_modules(bench_thread *thread) {
  for (size_t left = bench_share(thread, thread->request->size); left; left--) {
    neap_enter(thread->gc, link_module, thread);
    bench_end_operation(thread);
  }
}

/* The size is the number of small wrappers. A backlog that is bounded peaks no higher in the second
 * half of the run than in the first. */
static void run_unswept(bench_thread *thread) {
  enum { BATCH = 256 };
  static const char *const peaks[] = {"unswept_first_half_bytes", "unswept_second_half_bytes"};
  for (size_t half = 0; half < 2; half++) {
    uint64_t peak = 0;
    for (size_t left = bench_share(thread, thread->request->size / 2 / (double)BATCH); left;
         left--) {
      for (size_t i = 0; i < BATCH; i++)
        make_wrapper(thread, 32);
      neap_stats stats;
      neap_stats_read(gc_heap, &stats);
      peak = stats.unswept_bytes > peak ? stats.unswept_bytes : peak;
      bench_end_operation(thread);
    }
    result_metric(peaks[half], peak);
  }
}

const bench_program modules_program = {
    .name = "modules", .prepare = prepare, .run = run_modules, .conclude = conclude};
const bench_program unswept_program = {
    .name = "unswept", .prepare = prepare, .run = run_unswept, .conclude = conclude};
