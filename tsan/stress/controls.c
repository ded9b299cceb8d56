/* Changing when the main heap collects. Among many threads little can be said of the effects, so
 * side_heap.c checks those. */
#include "tsan/stress/stress.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_STEP_NS = 200000, LEAST_GROWTH = 5, MOST_MIN_HEAP_KIB = 8192 };

/* With concurrent=off this leaves a cycle open, so that the program runs with the barrier on. */
void take_step(worker *self) {
  if (PEEK(run.may_collect) &&
      neap_step(self->mutator, chance(self, 2) ? 0 : below(self, LONGEST_STEP_NS)))
    BUMP(run.steps_ended, 1);
}

/* One worker at a time, so that it knows what the setting was. */
void run_without_automatic(worker *self) {
  static _Atomic bool is_taken;
  if (!PEEK(run.may_collect) || atomic_exchange_explicit(&is_taken, true, memory_order_relaxed))
    return;
  EXPECT(neap_set_automatic(run.heap, false), "automatic collection had turned itself off");
  for (size_t left = below(self, 8); left > 0; left--)
    run_nested(self);
  EXPECT(!neap_set_automatic(run.heap, true), "automatic collection had turned itself on");
  POKE(is_taken, false);
}

/* If any part of the bad change took effect, its limit would fail the workers' allocations. */
void reconfigure(uint64_t *random) {
  char options[64];
  neap_error error;
  uint64_t growth = LEAST_GROWTH + random_below(random, 100);
  snprintf(options, sizeof options, "heap-growth=%" PRIu64 ",min-heap=%" PRIu64 "K", growth,
           random_below(random, MOST_MIN_HEAP_KIB));
  EXPECT(neap_configure(run.heap, options, &error), "%s", error.message);
  EXPECT(!neap_configure(run.heap, "heap-limit=1M,heap-growth=0", NULL),
         "a growth of 0 was accepted");
}
