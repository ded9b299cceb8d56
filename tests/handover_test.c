/* Roots that are taken after the pause, or not at all, are still those of the snapshot. */
#include "runtime/heap/heap.h"
#include "tests/support/held_cycle.h"
#include "tests/support/sleepers.h"

#include <string.h>

/* The callback's roots were read in the pause, so only the thread's own copy can save the mortal.
 */
static void hide_after_pause(fixture *f, neap_collection collection) {
  neap_stack *stack = f->roots[0] = neap_stack_new(f->mutator, 1);
  neap_stack_resume(f->mutator, stack);
  uint64_t word = (uintptr_t)new_mortal(f, 0);
  *stack->top++ = word;
  held_cycle cycle;
  cycle_hold(&cycle, f, collection);
  f->roots[1] = (void *)(uintptr_t) * --stack->top;
  cycle_finish(&cycle);
  assert_int_equal(f->deaths, 0);
}

static void a_thread_that_wakes_first_copies_its_own_roots(void **state) {
  hide_after_pause(*state, NEAP_EDEN);
  hide_after_pause(*state, NEAP_FULL);
}

static void sleepers_keep_their_objects_through_any_cycles(void **state) {
  fixture *f = *state;
  sleepers *all = sleepers_start(f, 300);
  for (size_t round = 0; round < 3; round++) {
    churn_through(f, 3);
    collect_both(f);
  }
  collect(f, NEAP_REDUCE);
  assert_int_equal(f->deaths, 0);
  sleepers_wake(all);
}

static void hand_results_to_sleepers(fixture *f, size_t count) {
  sleepers *all = sleepers_start(f, count);
  collect_both(f);
  for (size_t id = 0; id < count; id++) {
    node **slot = sleeper_slot(all, id);
    assert_non_null(neap_handle_new(f->mutator, *slot));
    *slot = new_mortal(f, id);
  }
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  sleepers_wake(all);
}

static void small_stacks_may_be_shared_unasked(void **state) {
  hand_results_to_sleepers(*state, 2);
}

static void any_stacks_may_be_shared_with_the_option(void **state) {
  hand_results_to_sleepers(*state, 50);
}

static void statistics_count_all_that_blocked_threads_have_allocated(void **state) {
  fixture *f = *state;
  uint64_t before = stats_of(f).allocated_bytes;
  sleepers *all = sleepers_start(f, 20);
  assert_int_equal(stats_of(f).allocated_bytes - before, 20 * sizeof(node));
  collect_both(f);
  sleepers_wake(all);
  assert_int_equal(stats_of(f).allocated_bytes - before, 20 * sizeof(node));
}

static void *count_call(void *calls) {
  ++*(size_t *)calls;
  return NULL;
}

static void blocking_takes_no_lock(void **state) {
  fixture *f = *state;
  size_t calls = 0;
  new_node(f, 0);
  np_lock_world(&f->heap->world);
  neap_blocking(f->mutator, count_call, &calls);
  np_unlock_world(&f->heap->world);
  assert_int_equal(calls, 1);
}

static void count_stall_for_roots(const neap_event *event, void *count) {
  *(_Atomic size_t *)count += event->kind == NEAP_EVENT_STALL && !strcmp(event->detail, "roots");
}

static void poll_through_a_collection(fixture *f) {
  uint64_t ended = collections(f);
  request_collection(f, NEAP_EDEN);
  UNTIL(collections(f) > ended) neap_safepoint(f->mutator);
}

static void copying_large_roots_is_reported_as_a_stall(void **state) {
  fixture *f = *state;
  static _Atomic size_t stalls;
  neap_stack *stack = neap_stack_new(f->mutator, MIB / 8);
  neap_stack_resume(f->mutator, stack);
  collect(f, NEAP_FULL);
  assert_true(neap_subscribe(f->heap, count_stall_for_roots, &stalls));
  poll_through_a_collection(f);
  assert_int_equal(stalls, 0);
  stack->top = stack->end;
  poll_through_a_collection(f);
  assert_int_equal(stalls, 1);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_thread_that_wakes_first_copies_its_own_roots, "reducer=off"),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, ""),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, "continuous=on"),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, "concurrent=off"),
      SCANNED(sleepers_keep_their_objects_through_any_cycles, "mark-stack-limit=1"),
      SCANNED(small_stacks_may_be_shared_unasked, ""),
      SCANNED(any_stacks_may_be_shared_with_the_option, "shared-stacks=on"),
      SCANNED(statistics_count_all_that_blocked_threads_have_allocated, ""),
      WITH(blocking_takes_no_lock, "reducer=off"),
      WITH(copying_large_roots_is_reported_as_a_stall, "reducer=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
