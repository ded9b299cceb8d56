/* `size` handles, each the only reference to an object, which are replaced at random. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

#include <stdlib.h>

enum { OBJECT_BYTES = 32, HANDLE_BYTES = 16, GARBAGE_PER_REPLACEMENT = 8, LAPS = 4 };

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t count = bench_share(thread, thread->request->size);
  neap_handle **handles = allocated(calloc(count, sizeof(neap_handle *)));
  for (size_t i = 0; i < count; i++)
    handles[i] = allocated(neap_handle_new(gc, stamped_new(gc, OBJECT_BYTES, i)));
  thread->peak_live_bytes = count * (OBJECT_BYTES + HANDLE_BYTES + sizeof(neap_handle *));
  bench_restart(thread);
  for (size_t left = LAPS * count; left > 0; left--) {
    size_t victim = bench_below(thread, count);
    for (size_t i = 0; i < GARBAGE_PER_REPLACEMENT; i++)
      stamped_new(gc, OBJECT_BYTES, i);
    neap_handle_set(gc, handles[victim], stamped_new(gc, OBJECT_BYTES, victim));
    bench_steps(thread, GARBAGE_PER_REPLACEMENT + 2 * STEPS_PER_CACHE_MISS);
  }
  bench_stop(thread);
  for (size_t i = 0; i < count; i++, gc_poll(gc)) {
    stamped_check(neap_handle_get(handles[i]), OBJECT_BYTES, i);
    neap_handle_free(gc, handles[i]);
  }
  free(handles);
}

const bench_program handles_program = {.name = "handles", .run = run};
