/* The fixed costs of a type and of a heap. */
#include "audit/bench/workloads/programs.h"

#include <stdio.h>

/* `size` types of assorted sizes, with one object each. */
static void run_types(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  uint64_t start_rss = rss_bytes();
  size_t count = bench_share(thread, thread->request->size);
  uint64_t **objects = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "type %zu", i);
    size_t size = 16 * (1 + bench_below(thread, 16));
    uint64_t *object = gc_alloc(gc, gc_register(name, size, 1));
    object[1] = i;
    gc_store(gc, &objects[i], object);
    thread->peak_live_bytes += size + sizeof object;
    bench_steps(thread, STEPS_PER_OPERATION / 8);
  }
  uint64_t growth = rss_growth_bytes(start_rss);
  bench_stop(thread);
  neap_collect(gc, NEAP_FULL);
  uint64_t collected_growth = rss_growth_bytes(start_rss);
  result_metric("rss_growth_bytes", growth > collected_growth ? growth : collected_growth);
  for (size_t i = 0; i < count; i++, gc_poll(gc))
    bench_check(objects[i][1] == i, "a live object was overwritten");
  thread->checksum = thread->peak_live_bytes;
}

enum { OBJECT_BYTES = 32 };

/* Stores RSS at its highest in `rss`, unless that is NULL. */
static void *use_a_heap(void *rss) {
  neap_heap *heap = gc_create_heap();
  gc_type type = gc_register_info(heap, &(neap_type_info){.name = "only", .size = OBJECT_BYTES});
  neap_mutator *mutator = allocated(neap_attach(heap));
  uint64_t *object = gc_alloc(mutator, type);
  bench_check(object[0] == 0, "a new object is not zeroed");
  object[0] = 1;
  gc_keep(object);
  if (rss)
    *(uint64_t *)rss = rss_bytes();
  neap_detach(mutator);
  neap_heap_destroy(heap);
  return NULL;
}

/* `size` times over: creates a heap, allocates once, and destroys it. */
static void run_heaps(bench_thread *thread) {
  uint64_t start_rss = rss_bytes();
  uint64_t rss_with_heap;
  gc_blocking(thread->gc, use_a_heap, &rss_with_heap);
  result_metric("rss_per_heap_bytes", rss_with_heap > start_rss ? rss_with_heap - start_rss : 0);

  bench_restart(thread);
  for (size_t count = bench_share(thread, thread->request->size); thread->items < count;) {
    gc_blocking(thread->gc, use_a_heap, NULL);
    thread->items++;
    bench_end_operation(thread);
  }
  result_metric("rss_growth_bytes", rss_growth_bytes(start_rss));
  thread->peak_live_bytes = OBJECT_BYTES;
  thread->checksum = thread->items;
}

const bench_program types_program = {.name = "types", .run = run_types};
const bench_program heaps_program = {.name = "heaps", .run = run_heaps};
