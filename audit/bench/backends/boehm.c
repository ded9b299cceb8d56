#include "audit/bench/backends/gc.h"

#include "audit/bench/clock.h"
#include "audit/bench/worker/recorder.h"

#include <gc/gc_mark.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Called with the collector's lock held. */
static void observe(GC_EventType event) {
  static uint64_t stop_requested_ns;
  if (event == GC_EVENT_PRE_STOP_WORLD)
    stop_requested_ns = now_ns();
  else if (event == GC_EVENT_POST_START_WORLD)
    recorder_add_interruption(INTERRUPTION_PAUSE, stop_requested_ns, now_ns(), gettid());
}

/* The range has gaps, for which madvise reports an error after advising the rest. */
static void ask_for_huge_pages(void) {
  uintptr_t start = (uintptr_t)GC_least_plausible_heap_addr & -(uintptr_t)sysconf(_SC_PAGESIZE);
  madvise((void *)start, (uintptr_t)GC_greatest_plausible_heap_addr - start, MADV_HUGEPAGE);
}

void gc_start(const char *neap_options) {
  (void)neap_options;
  /* Left alone, it counts the machine's CPUs, and its markers would fight over a pinned one. */
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    GC_set_markers_count((unsigned)CPU_COUNT(&allowed));
  GC_set_all_interior_pointers(0);
  GC_INIT();
  if (getenv("GC_INITIAL_HEAP_SIZE"))
    ask_for_huge_pages();
  GC_allow_register_threads(); /* also starts the mark threads */
  GC_set_on_collection_event(observe);
}

/* GC_INIT registers the main thread, for good. */
static bool on_main_thread(void) {
  return gettid() == getpid();
}

gc_thread *gc_attach(void) {
  struct GC_stack_base base;
  if (!on_main_thread() &&
      (GC_get_stack_base(&base) != GC_SUCCESS || GC_register_my_thread(&base) != GC_SUCCESS))
    result_fail("cannot register a thread");
  return NULL;
}

void gc_detach(gc_thread *gc) {
  (void)gc;
  if (!on_main_thread())
    GC_unregister_my_thread();
}

gc_collections gc_count_collections(void) {
  return (gc_collections){.full = GC_get_gc_no()};
}

void gc_report(void) {
  GC_word heap_bytes;
  GC_word allocated_bytes;
  GC_get_heap_usage_safe(&heap_bytes, NULL, NULL, NULL, &allocated_bytes);
  result_metric("committed_bytes", heap_bytes);
  result_metric("allocated_bytes", allocated_bytes);
}
