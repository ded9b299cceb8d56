#include "audit/bench/backends/gc.h"

#include "audit/bench/worker/recorder.h"

neap_heap *gc_heap;
gc_type gc_bytes_type, gc_slots_type;
neap_config gc_config = {.no_barriers = BENCH_PLAIN_STORES};

static void observe(const neap_event *event, void *data) {
  (void)data;
  bool pause = event->kind == NEAP_EVENT_PAUSE;
  if (pause || event->kind == NEAP_EVENT_ASSIST || event->kind == NEAP_EVENT_STALL)
    recorder_add_interruption(pause ? INTERRUPTION_PAUSE : INTERRUPTION_STALL, event->start_ns,
                              event->end_ns, event->thread);
}

neap_heap *gc_create_heap(void) {
  neap_error error;
  neap_heap *heap = neap_heap_create(&gc_config, &error);
  if (!heap)
    result_fail("%s", error.message);
  return heap;
}

gc_type gc_register_info(neap_heap *heap, const neap_type_info *info) {
  neap_error error;
  gc_type type = neap_type_register(heap, info, &error);
  if (!type)
    result_fail("%s", error.message);
  return type;
}

void gc_start(const char *neap_options) {
  gc_config.options = neap_options;
  gc_heap = gc_create_heap();
  if (!neap_subscribe(gc_heap, observe, NULL))
    result_fail("cannot subscribe to the heap's events");
  /* Neither peer zeroes pointer-free objects. */
  gc_bytes_type = gc_register_info(
      gc_heap, &(neap_type_info){.name = "bytes", .element_size = 1, .no_zeroing = true});
  gc_slots_type = gc_register_info(
      gc_heap,
      &(neap_type_info){.name = "slots", .element_size = sizeof(void *), .element_refs = 1});
}

void gc_finish(void) {
  neap_heap_destroy(gc_heap);
}

gc_thread *gc_attach(void) {
  return allocated(neap_attach(gc_heap));
}

void gc_detach(gc_thread *gc) {
  neap_detach(gc);
}

gc_type gc_register(const char *name, size_t size, uint64_t slots) {
  return gc_register_info(gc_heap, &(neap_type_info){.name = name, .size = size, .refs = slots});
}

void gc_blocking(gc_thread *gc, void *(*call)(void *), void *arg) {
  neap_blocking(gc, call, arg);
}

static void *return_at_once(void *arg) {
  return arg;
}

void gc_enter(gc_thread *gc) {
  neap_enter(gc, return_at_once, NULL);
}

gc_collections gc_count_collections(void) {
  neap_stats stats;
  neap_stats_read(gc_heap, &stats);
  return (gc_collections){stats.eden_collections, stats.full_collections,
                          stats.reducing_collections};
}

void gc_report(void) {
  neap_stats stats;
  neap_stats_read(gc_heap, &stats);
  result_metric("committed_bytes", stats.committed_bytes);
  result_metric("allocated_bytes", stats.allocated_bytes);
  result_metric("promoted_bytes", stats.promoted_bytes);
  result_metric("released_bytes", stats.released_bytes);
}
